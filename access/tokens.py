"""API tokens: shown once, stored hashed. `access.administration` checks a caller's rights."""

import hashlib
import secrets
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists
from django.utils import timezone

from access.models import Bot, RestoreLock, Token
from access.refusals import BadInput
from access.restore_lock import locked_refusal
from audit.trail import Actor, record

# Lets secret scanners recognise one.
PREFIX = "rft_"
DEFAULT_DAYS = 90
MOST_DAYS = 366
# Noting every use would make each read a write.
_LAST_USED_PRECISION = timedelta(minutes=5)


@transaction.atomic
def issue_token(
    *,
    actor: Actor,
    user: User,
    name: str,
    days: int = DEFAULT_DAYS,
    may_delegate: bool = False,
    not_after: datetime | None = None,
    maker: User | None = None,
) -> tuple[Token, str]:
    name = name.strip()
    if not (0 < len(name) <= 100 and name.isprintable()):
        raise BadInput("Name the token after its use, in 1 to 100 printable characters.")
    if not 1 <= days <= MOST_DAYS:
        raise BadInput(f"A token lasts from 1 to {MOST_DAYS} days.")
    if not user.is_active:
        raise BadInput(f"The account {user.get_username()} is disabled. Enable it first.")
    if may_delegate and not Bot.objects.filter(user=user).exists():
        raise BadInput("Only a bot's token can act for others. Create a bot account for it.")
    plain = PREFIX + secrets.token_hex(24)
    expires_at = timezone.now() + timedelta(days=days)
    token = Token.objects.create(
        user=user,
        name=name,
        prefix=plain[: len(PREFIX) + 6],
        hashed=_hash(plain),
        may_delegate=may_delegate,
        maker=maker,
        expires_at=min(expires_at, not_after or expires_at),
    )
    record(actor=actor, action="token.issued", detail=_detail(token))
    return token, plain


@transaction.atomic
def revoke_token(*, actor: Actor, token: Token) -> None:
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        record(actor=actor, action="token.revoked", detail=_detail(token))
    token.refresh_from_db(fields=["revoked_at"])


def revoke_tokens_of(*, actor: Actor, user: User) -> None:
    for token in Token.objects.filter(user=user, revoked_at=None):
        revoke_token(actor=actor, token=token)


def find_token(plain: str) -> Token | None:
    """Refuses while Refloat is locked after a restore."""
    tokens = Token.objects.select_related("user").annotate(
        is_locked=Exists(RestoreLock.objects.all())
    )
    token = tokens.filter(hashed=_hash(plain)).first()
    if token and token.is_locked:
        raise locked_refusal()
    return token


def note_use(token: Token) -> None:
    now = timezone.now()
    if not token.last_used_at or now - token.last_used_at > _LAST_USED_PRECISION:
        Token.objects.filter(pk=token.pk).update(last_used_at=now)


def _hash(plain: str) -> str:
    # 192 random bits cannot be guessed, so a slow hash would add nothing.
    return hashlib.sha256(plain.encode(errors="replace")).hexdigest()


def _detail(token: Token) -> dict[str, object]:
    return {
        "user": token.user.get_username(),
        "name": token.name,
        "prefix": token.prefix,
        "expires": token.expires_at.isoformat(timespec="seconds"),
        "may_delegate": token.may_delegate,
    }
