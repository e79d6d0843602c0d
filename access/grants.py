"""Giving and revoking grants, unchecked. `access.administration` checks a caller's right to."""

from django.contrib.auth.models import User
from django.db import transaction

from access.models import Grant
from access.patterns import clean_pattern
from access.refusals import BadInput
from access.roles import Role
from audit.trail import Actor, record


@transaction.atomic
def give_grant(
    *,
    actor: Actor,
    user: User | None = None,
    group: str | None = None,
    role: str,
    cluster: str = "*",
    namespace: str = "*",
    reason: str = "",
) -> Grant:
    if bool(user) == bool(group):
        raise BadInput("A grant is for one user or one group. Name exactly one of them.")
    if role not in Role.values:
        raise BadInput(f"The role must be one of: {', '.join(Role.values)}.")
    grant, created = Grant.objects.get_or_create(
        user=user,
        group=clean_group(group) if group else "",
        role=str(role),
        cluster=clean_pattern(cluster, of="cluster"),
        namespace=clean_pattern(namespace, of="namespace"),
        defaults={"created_by": actor.name},
    )
    if created:
        record(actor=actor, action="grant.created", detail=_detail(grant, reason))
    return grant


@transaction.atomic
def revoke_grant(*, actor: Actor, grant: Grant, reason: str = "") -> None:
    if Grant.objects.filter(pk=grant.pk).delete()[0]:
        record(actor=actor, action="grant.revoked", detail=_detail(grant, reason))


def is_group_name(name: str) -> bool:
    return 0 < len(name) <= 255 and name.isprintable()


def clean_group(name: str) -> str:
    if not is_group_name(name.strip()):
        raise BadInput("A group's name is 1 to 255 printable characters.")
    return name.strip()


def _detail(grant: Grant, reason: str) -> dict[str, str]:
    holder = {"user": grant.user.get_username()} if grant.user else {"group": grant.group}
    where = {"role": grant.role, "cluster": grant.cluster, "namespace": grant.namespace}
    return holder | where | ({"reason": reason} if reason else {})
