"""Managing access as a caller, for the pages and the API. Nobody can give more than they have."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet

from access import accounts, grants, identities, tokens
from access.caller import Caller
from access.models import ChatIdentity, Grant, Token
from access.patterns import EVERYTHING, clean_pattern
from access.refusals import BadInput, Forbidden, NotFound
from access.roles import Role


def visible_grants(caller: Caller) -> QuerySet[Grant]:
    """The caller's own, and those that they could have given."""
    administered = caller.scope(Role.ADMIN, cluster_field="cluster", namespace_field="namespace")
    own = Q(pk__in=[grant.pk for grant in caller.grants])
    return Grant.objects.filter(administered | own).select_related("user")


def add_grant(
    *,
    caller: Caller,
    user: str = "",
    group: str = "",
    role: str,
    cluster: str = "*",
    namespace: str = "*",
    reason: str = "",
) -> Grant:
    _require_in_person(caller)
    cluster = clean_pattern(cluster, of="cluster")
    namespace = clean_pattern(namespace, of="namespace")
    _require_admin_of(caller, cluster, namespace)
    return grants.give_grant(
        actor=caller.actor,
        user=accounts.find_user(user) if user else None,
        group=group,
        role=role,
        cluster=cluster,
        namespace=namespace,
        reason=reason,
    )


@transaction.atomic
def remove_grant(*, caller: Caller, grant_id: int, reason: str = "") -> None:
    _require_in_person(caller)
    grant = visible_grants(caller).filter(pk=grant_id).first()
    if grant is None:
        raise NotFound("There is no such grant.")
    _require_admin_of(caller, grant.cluster, grant.namespace)
    grants.revoke_grant(actor=caller.actor, grant=grant, reason=reason)
    _require_still_admin(caller)


def visible_tokens(caller: Caller) -> QuerySet[Token]:
    found = Token.objects.select_related("user")
    return found if caller.is_admin else found.filter(user=caller.user)


def add_token(
    *,
    caller: Caller,
    name: str,
    days: int = tokens.DEFAULT_DAYS,
    user: str = "",
    may_delegate: bool = False,
) -> tuple[Token, str]:
    """For the caller, or by an admin for a bot. One made with a token never outlives that one."""
    _require_in_person(caller)
    owner = caller.user
    if may_delegate or user not in ("", owner.username):
        _require_admin(caller)
        owner = accounts.find_user(user or owner.username)
    if owner.pk != caller.user.pk and accounts.kind_of(owner) != "bot":
        raise Forbidden("People create their own tokens: with theirs, you could approve as them.")
    return tokens.issue_token(
        actor=caller.actor,
        user=owner,
        name=name,
        days=days,
        may_delegate=may_delegate,
        not_after=caller.token.expires_at if caller.token else None,
        maker=caller.user,
    )


def remove_token(*, caller: Caller, token_id: int) -> Token:
    _require_directly(caller)
    token = visible_tokens(caller).filter(pk=token_id).first()
    if token is None:
        raise NotFound("There is no such token.")
    if token.user_id != caller.user.pk:
        _require_in_person(caller)
    tokens.revoke_token(actor=caller.actor, token=token)
    return token


def visible_users(caller: Caller) -> QuerySet[User]:
    caller.require(Role.ADMIN, EVERYTHING, None)
    users = User.objects.select_related("bot", "provider_account").order_by("username")
    return users.prefetch_related("memberships", "chat_identities")


def add_user(*, caller: Caller, name: str, bot: bool = False) -> User:
    _require_admin(caller)
    return accounts.create_user(actor=caller.actor, name=name, bot=bot)


@transaction.atomic
def set_user_enabled(*, caller: Caller, user: str, enabled: bool) -> User:
    _require_admin(caller)
    account = accounts.find_user(user)
    if account.pk == caller.user.pk and not enabled:
        raise BadInput("You cannot disable your own account. Let another admin do it.")
    accounts.set_enabled(actor=caller.actor, user=account, enabled=enabled)
    _require_still_admin(caller)
    return account


def make_password_link(*, caller: Caller, user: str, base_url: str = "") -> str:
    _require_admin(caller)
    return accounts.password_link(
        actor=caller.actor, user=accounts.find_user(user), base_url=base_url
    )


@transaction.atomic
def set_group_member(*, caller: Caller, user: str, group: str, member: bool) -> None:
    _require_admin(caller)
    accounts.set_membership(
        actor=caller.actor, user=accounts.find_user(user), group=group, member=member
    )
    _require_still_admin(caller)


def visible_identities(caller: Caller) -> QuerySet[ChatIdentity]:
    found = ChatIdentity.objects.select_related("user")
    return found if caller.is_admin else found.filter(user=caller.user)


def add_identity(*, caller: Caller, user: str, provider: str, external_id: str) -> ChatIdentity:
    _require_admin(caller)
    return identities.link_identity(
        actor=caller.actor,
        user=accounts.find_user(user),
        provider=provider,
        external_id=external_id,
    )


def remove_identity(*, caller: Caller, identity_id: int) -> None:
    """By an admin, or by the person who is linked."""
    _require_in_person(caller)
    identity = visible_identities(caller).filter(pk=identity_id).first()
    if identity is None:
        raise NotFound("There is no such chat identity.")
    identities.unlink_identity(actor=caller.actor, identity=identity)


def _require_still_admin(caller: Caller) -> None:
    """Rolls a change back, so that one admin always remains.

    The change's audit entry has taken a lock, so of two admins who remove each other, one fails.
    """
    if caller.is_admin and not Caller.of(User.objects.get(pk=caller.user.pk)).is_admin:
        raise BadInput("That would end your own admin role. Let another admin do it.")


def _require_admin_of(caller: Caller, cluster: str, namespace: str) -> None:
    caller.require(Role.ADMIN, cluster, None if namespace == EVERYTHING else namespace)


def _require_admin(caller: Caller) -> None:
    _require_in_person(caller)
    caller.require(Role.ADMIN, EVERYTHING, None)


def _require_directly(caller: Caller) -> None:
    if caller.actor.via:
        raise Forbidden("Access cannot be changed through a bot. Use the pages, or your own token.")


def _require_in_person(caller: Caller) -> None:
    # Otherwise a bot could make itself a person's credentials, and then approve alone.
    _require_directly(caller)
    if not caller.is_person:
        raise Forbidden("A bot cannot change access. Let a person do it.")
