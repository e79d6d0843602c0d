"""Local accounts and bots, unchecked. `access.administration` checks a caller's rights."""

import re
import secrets
from contextlib import suppress
from typing import Any

from axes.utils import reset as end_lockout
from django.conf import settings
from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.contrib.sessions.models import Session
from django.db import transaction
from django.urls import reverse

from access.addresses import own_url
from access.grants import clean_group, give_grant
from access.models import Bot, Grant, Membership, PasswordLink, ProviderAccount
from access.refusals import BadInput, Conflict, NotFound
from access.roles import Role
from access.tokens import revoke_tokens_of
from audit.trail import SYSTEM, Actor, record

# ASCII in lower case: no two names in the audit trail look alike.
_NAME = re.compile(r"[a-z0-9][a-z0-9@.+_-]{0,149}")


class _LinkCodes(PasswordResetTokenGenerator):
    """Django's codes end with a new password or a sign-in. These also end with a newer link."""

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        nonces = PasswordLink.objects.filter(user=user).values_list("nonce", flat=True)
        return super()._make_hash_value(user, timestamp) + "".join(nonces)


def clean_name(name: str) -> str:
    name = name.strip().lower()
    if not _NAME.fullmatch(name):
        raise BadInput(
            "A user's name is up to 150 letters, digits and any of `@.+_-`, and starts with a "
            "letter or a digit."
        )
    return name


def find_user(name: str) -> User:
    user = User.objects.filter(username=clean_name(name)).first()
    if user is None:
        raise NotFound(
            f"There is no user {clean_name(name)}. Add them, or let them sign in once first."
        )
    return user


def kind_of(user: User) -> str:
    if hasattr(user, "bot"):
        return "bot"
    return "single sign-on" if hasattr(user, "provider_account") else "local"


@transaction.atomic
def create_user(*, actor: Actor, name: str, bot: bool = False) -> User:
    """The account has no password until its owner follows a password link."""
    user, created = User.objects.get_or_create(username=clean_name(name))
    if not created:
        raise Conflict(f"There is a user {user.username} already. Choose another name.")
    user.set_unusable_password()
    user.save(update_fields=["password"])
    if bot:
        Bot.objects.create(user=user)
    record(actor=actor, action="user.created", detail={"user": user.username, "bot": bot})
    return user


def find_or_create_user(*, actor: Actor, name: str, bot: bool = False) -> User:
    try:
        return create_user(actor=actor, name=name, bot=bot)
    except Conflict:
        return find_user(name)


def create_user_named_like(*, actor: Actor, name: str) -> User:
    """Always a new account: NAME if that is free, else NAME-2, and so on."""
    number = 1
    while True:
        with suppress(Conflict):
            return create_user(actor=actor, name=name if number == 1 else f"{name}-{number}")
        number += 1


@transaction.atomic
def set_enabled(*, actor: Actor, user: User, enabled: bool) -> None:
    """Accounts are never deleted, so a name in the trail always means one person."""
    if User.objects.filter(pk=user.pk, is_active=not enabled).update(is_active=enabled):
        action = "user.enabled" if enabled else "user.disabled"
        record(actor=actor, action=action, detail={"user": user.username})
    user.is_active = enabled
    if not enabled:
        revoke_tokens_of(actor=actor, user=user)
        _end_sessions(user)
        _end_password_links(user)


def _end_sessions(user: User) -> None:
    """Django only ignores an inactive user's sessions: enabling the account would revive them."""
    for session in Session.objects.all():
        if session.get_decoded().get(SESSION_KEY) == str(user.pk):
            session.delete()


def _end_password_links(user: User) -> None:
    PasswordLink.objects.update_or_create(user=user, defaults={"nonce": secrets.token_hex(16)})


def set_password(*, actor: Actor, user: User, password: str) -> None:
    user.set_password(password)
    with transaction.atomic():
        user.save(update_fields=["password"])
        end_lockout(username=user.username)
        record(actor=actor, action="user.password_set", detail={"user": user.username})


@transaction.atomic
def set_password_by_link(*, actor: Actor, user: User, password: str) -> None:
    _revoke_tokens_on_reset(actor, user)
    set_password(actor=actor, user=user, password=password)


def _revoke_tokens_on_reset(actor: Actor, user: User) -> None:
    """Whoever had the old password could make tokens: before the link, and until it is used."""
    if user.has_usable_password():
        revoke_tokens_of(actor=actor, user=user)


@transaction.atomic
def password_link(*, actor: Actor, user: User, base_url: str = "") -> str:
    """Lets its holder choose the account's password: once, within a day. Ends older links."""
    if kind_of(user) != "local":
        raise BadInput(f"{user.username} is a {kind_of(user)} account, and has no password here.")
    if not user.is_active:
        raise BadInput(f"The account {user.username} is disabled. Enable it first.")
    _end_password_links(user)
    _revoke_tokens_on_reset(actor, user)
    code = f"{user.pk}.{_LinkCodes().make_token(user)}"
    record(actor=actor, action="user.password_link", detail={"user": user.username})
    return f"{(base_url or own_url()).rstrip('/')}{reverse('choose_password')}?code={code}"


def user_of_password_code(code: str) -> User | None:
    found = re.fullmatch(r"([0-9]{1,9})\.([0-9a-z-]{1,80})", code)
    user = User.objects.filter(pk=found[1], is_active=True).first() if found else None
    return user if found and _LinkCodes().check_token(user, found[2]) else None


@transaction.atomic
def set_membership(*, actor: Actor, user: User, group: str, member: bool) -> None:
    """Leaves alone what the sign-in provider says."""
    where: dict[str, Any] = {"user": user, "group": clean_group(group), "from_provider": False}
    if member:
        changed = Membership.objects.get_or_create(**where)[1]
    else:
        changed = bool(Membership.objects.filter(**where).delete()[0])
    if changed:
        action = "group.joined" if member else "group.left"
        record(actor=actor, action=action, detail={"user": user.username, "group": where["group"]})


@transaction.atomic
def leave_group(*, actor: Actor, user: User, group: str) -> None:
    """Also one from the sign-in provider, until a sign-in renews it."""
    if not Membership.objects.filter(user=user, group=group).delete()[0]:
        raise NotFound(f"{user.username} is not in the group {group}.")
    record(actor=actor, action="group.left", detail={"user": user.username, "group": group})


@transaction.atomic
def first_admin_link(base_url: str = "") -> tuple[str, str] | None:
    """A name and its password link, for as long as no admin is able to sign in."""
    full = Grant.objects.filter(role=Role.ADMIN, cluster="*", namespace="*")
    if settings.REFLOAT_OIDC_ISSUER and full.filter(user=None).exists():
        return None
    in_groups = Membership.objects.filter(group__in=full.values("group")).values("user")
    admins = User.objects.filter(pk__in=full.values("user")) | User.objects.filter(pk__in=in_groups)
    people = admins.filter(is_active=True, bot=None)
    if any(user.has_usable_password() for user in people):
        return None
    if settings.REFLOAT_OIDC_ISSUER and ProviderAccount.objects.filter(user__in=people).exists():
        return None
    # An account made for someone else is never promoted, nor its link printed.
    made_earlier = full.filter(created_by=SYSTEM.name).values("user")
    user = people.filter(pk__in=made_earlier).first()
    if user is None:
        user = create_user_named_like(actor=SYSTEM, name="admin")
        give_grant(actor=SYSTEM, user=user, role=Role.ADMIN)
    return user.username, password_link(actor=SYSTEM, user=user, base_url=base_url)


def demo_accounts() -> list[tuple[str, str]]:
    """Names and new random passwords: one user to propose, and one to approve and administer."""
    accounts = []
    for name, role in (("operator", Role.OPERATOR), ("admin", Role.ADMIN)):
        user = find_or_create_user(actor=SYSTEM, name=name)
        give_grant(actor=SYSTEM, user=user, role=role)
        password = secrets.token_hex(8)
        set_password(actor=SYSTEM, user=user, password=password)
        accounts.append((name, password))
    return accounts
