"""Which person a chat account is. `access.administration` checks a caller's right to say so."""

import re

from django.contrib.auth.models import User
from django.db import transaction

from access.caller import Caller
from access.models import Bot, ChatIdentity, Token
from access.refusals import BadInput, Conflict, Forbidden
from audit.trail import Actor, record


@transaction.atomic
def link_identity(*, actor: Actor, user: User, provider: str, external_id: str) -> ChatIdentity:
    provider, external_id = _clean(provider, external_id)
    if Bot.objects.filter(user=user).exists():
        raise BadInput("A chat identity belongs to a person, and this account is a bot.")
    identity, created = ChatIdentity.objects.get_or_create(
        provider=provider, external_id=external_id, defaults={"user": user}
    )
    if identity.user_id != user.pk:
        raise Conflict(f"{identity} is linked to another user. Unlink it there first.")
    if created:
        record(actor=actor, action="identity.linked", detail=_detail(identity))
    return identity


@transaction.atomic
def unlink_identity(*, actor: Actor, identity: ChatIdentity) -> None:
    if ChatIdentity.objects.filter(pk=identity.pk).delete()[0]:
        record(actor=actor, action="identity.unlinked", detail=_detail(identity))


def caller_for_chat(
    *, provider: str, external_id: str, via: str, address: str = "", token: Token | None = None
) -> Caller:
    """The linked person, with their own grants and no more. `via` names who carried the request."""
    provider, external_id = _clean(provider, external_id)
    linked = ChatIdentity.objects.select_related("user").filter(user__is_active=True)
    identity = linked.filter(provider=provider, external_id=external_id).first()
    if identity is None:
        raise Forbidden(
            f"The chat identity {provider}:{external_id} is not linked to an active Refloat user. "
            "Ask an admin to link it on the Users page.",
            code="identity_not_linked",
        )
    return Caller.of(identity.user, via=via or provider, address=address, token=token)


def _clean(provider: str, external_id: str) -> tuple[str, str]:
    provider, external_id = provider.strip().lower(), external_id.strip()
    if not (
        re.fullmatch(r"[a-z0-9_-]{1,32}", provider) and re.fullmatch(r"[!-~]{1,128}", external_id)
    ):
        raise BadInput("A chat identity reads PROVIDER:ID, such as slack:U024BE7LH.")
    return provider, external_id


def _detail(identity: ChatIdentity) -> dict[str, str]:
    return {"user": identity.user.get_username(), "identity": str(identity)}
