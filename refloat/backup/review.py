"""Who has access to a restored Refloat, for the person on the host to check."""

from collections.abc import Iterator

from django.contrib.auth.models import User

from access.accounts import kind_of
from access.caller import Caller
from access.models import Grant, RestoreLock
from notifications.models import Route

_REMEDIES = """\
End what should not be there:
  refloat user disable NAME       refloat user revoke-tokens NAME
  refloat user password NAME      refloat user unlink NAME PROVIDER:ID
  refloat grant revoke ID         refloat user leave NAME GROUP
  refloat notify remove NAME"""


def access_review(lock: RestoreLock) -> Iterator[str]:
    yield f"Access is as it was on {lock.backup_at:%Y-%m-%d at %H:%M} UTC. Accounts, passwords,"
    yield "tokens and grants that were ended or changed since then are back."
    users = User.objects.filter(is_active=True).select_related("bot", "provider_account")
    sections = {
        "Accounts": [line for user in users.order_by("username") for line in _account(user)],
        "Grants": [f"{each.pk}: {each}" for each in Grant.objects.select_related("user")],
        "Notification routes": [
            f"{each.name}: {each.cluster}/{each.namespace} to {each.destination}"
            for each in Route.objects.all()
        ],
    }
    for heading, lines in sections.items():
        yield from ("", f"{heading}:", *(f"  {line}" for line in lines or ["none"]))
    yield from ("", *_REMEDIES.splitlines())


def _account(user: User) -> Iterator[str]:
    yield f"{user.username} ({kind_of(user)}{', has a password' * user.has_usable_password()})"
    yield from (f"  in group {group}" for group in Caller.of(user).groups)
    yield from (f"  chat identity {identity}" for identity in user.chat_identities.all())
    for token in user.tokens.all():
        if token.state == "active":
            right = ", acts for others" * token.may_delegate
            yield f"  token {token.prefix} ({token.name}), until {token.expires_at:%Y-%m-%d}{right}"
