"""Bearer tokens for the REST API."""

from dataclasses import replace

from django.contrib.auth.models import User
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from access.addresses import client_address
from access.caller import Caller
from access.identities import caller_for_chat
from access.models import Token
from access.refusals import Forbidden
from access.tokens import find_token, note_use

ON_BEHALF_OF = "X-Refloat-On-Behalf-Of"
VIA = "X-Refloat-Via"


class BearerAuthentication(BaseAuthentication):
    """Leaves the `Caller` in `request.auth`."""

    def authenticate(self, request: Request) -> tuple[User, Caller] | None:
        scheme, _, plain = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return None
        token = _usable_token(plain.strip())
        note_use(token)
        caller = _caller(token, request.headers.get(ON_BEHALF_OF), client_address(request))
        if request.headers.get(VIA) == "mcp":
            via = f"{caller.actor.via} mcp".strip()[-150:]
            caller = replace(caller, actor=replace(caller.actor, via=via), is_agent=True)
        return caller.user, caller

    def authenticate_header(self, request: Request) -> str:
        return 'Bearer realm="Refloat"'


def _usable_token(plain: str) -> Token:
    token = find_token(plain)
    if token is None:
        raise AuthenticationFailed("This token is unknown. Create one on the API tokens page.")
    if token.state != "active":
        raise AuthenticationFailed(f"This token is {token.state}. Create a new one.")
    if not token.user.is_active:
        raise AuthenticationFailed("This token's account is disabled. Ask an admin.")
    return token


def _caller(token: Token, on_behalf_of: str | None, address: str) -> Caller:
    if on_behalf_of is None:
        return Caller.of(token.user, address=address, token=token)
    if not token.may_delegate:
        raise Forbidden(
            "This token may not act for others. Ask an admin for a bot's token with the "
            "delegation right.",
            code="delegation_not_allowed",
        )
    provider, _, external_id = on_behalf_of.partition(":")
    return caller_for_chat(
        provider=provider,
        external_id=external_id,
        via=token.user.get_username(),
        address=address,
        token=token,
    )
