from argparse import ArgumentParser
from typing import Any

from django.contrib.auth.models import User
from django.core.management.base import BaseCommand
from django.db import transaction

from access.accounts import create_user, find_user, kind_of, leave_group, password_link, set_enabled
from access.grants import give_grant
from access.identities import link_identity, unlink_identity
from access.refusals import NotFound
from access.roles import Role
from access.tokens import revoke_tokens_of
from audit.trail import COMMAND_LINE


class Command(BaseCommand):
    help = "Manage accounts. `user password NAME` is the way back in when nobody can sign in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("list", help="list the accounts")
        named = {
            "add": "add a local account, and print a link to choose its password",
            "password": "revoke its tokens, and print a link to choose a new password",
            "disable": "refuse the account's sign-ins and revoke its tokens",
            "enable": "let a disabled account sign in again",
            "link": "link a chat identity to the account",
            "unlink": "unlink a chat identity",
            "leave": "take the account out of a group",
            "revoke-tokens": "revoke all of the account's tokens",
        }
        parsers = {action: actions.add_parser(action, help=text) for action, text in named.items()}
        for each in parsers.values():
            each.add_argument("name", metavar="NAME")
        parsers["add"].add_argument("--role", choices=Role.values, help="grant it everywhere")
        for action in ("link", "unlink"):
            parsers[action].add_argument("identity", metavar="PROVIDER:ID")
        parsers["leave"].add_argument("group", metavar="GROUP")
        for action in ("add", "password"):
            parsers[action].add_argument("--url", default="", help="where Refloat is served")

    def handle(self, *args: Any, **options: Any) -> None:
        action = options["action"]
        if action == "list":
            for user in User.objects.select_related("bot", "provider_account").order_by("username"):
                state = "active" if user.is_active else "disabled"
                self.stdout.write(f"{user.username:<32} {kind_of(user):<15} {state}")
            return
        with transaction.atomic():
            answer = self._change(action, options)
        self.stdout.write(answer)

    def _change(self, action: str, options: dict[str, Any]) -> str:
        if action == "add":
            user = create_user(actor=COMMAND_LINE, name=options["name"])
            if options["role"]:
                give_grant(actor=COMMAND_LINE, user=user, role=options["role"])
        else:
            user = find_user(options["name"])
        if action in ("add", "password"):
            return password_link(actor=COMMAND_LINE, user=user, base_url=options["url"])
        if action == "link":
            provider, _, external_id = options["identity"].partition(":")
            identity = link_identity(
                actor=COMMAND_LINE, user=user, provider=provider, external_id=external_id
            )
            return f"{identity} is {user.username}."
        if action == "unlink":
            linked = {str(each): each for each in user.chat_identities.all()}
            if options["identity"] not in linked:
                raise NotFound(f"{user.username} has no chat identity {options['identity']}.")
            unlink_identity(actor=COMMAND_LINE, identity=linked[options["identity"]])
            return f"{options['identity']} is unlinked."
        if action == "leave":
            leave_group(actor=COMMAND_LINE, user=user, group=options["group"])
            return f"{user.username} has left {options['group']}."
        if action == "revoke-tokens":
            revoke_tokens_of(actor=COMMAND_LINE, user=user)
            return f"The tokens of {user.username} are revoked."
        set_enabled(actor=COMMAND_LINE, user=user, enabled=action == "enable")
        return f"{user.username} is {action}d."
