from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from access.refusals import Conflict
from audit.keys import current_keys, key_id, source
from audit.rotation import (
    retire_old_keys,
    rotate_key,
    rotate_signing_key,
    signing_rotation_is_unfinished,
)
from audit.trail import COMMAND_LINE
from recovery.models import Plan, State
from recovery.plans.lifecycle import go_stale


class Command(BaseCommand):
    help = "Show and rotate the encryption key and the signing key."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("status", help="say where the keys are, and their ids")
        actions.add_parser("export", help="print the keys themselves, as NAME=VALUE settings")
        rotate = actions.add_parser(
            "rotate", help="encrypt everything with a new key; safe to interrupt"
        )
        rotate.add_argument(
            "--signing",
            action="store_true",
            help="change the signing key instead: signs everyone out, and makes open plans stale",
        )
        retire = actions.add_parser("retire", help="stop using the old encryption keys")
        retire.add_argument("--now", action="store_true", help="Refloat is stopped: do not wait")

    def handle(self, *args: Any, **options: Any) -> None:
        match options["action"]:
            case "status":
                keys = current_keys()
                newest, *old = map(key_id, keys.encryption)
                self.stdout.write(f"Kept in:    {source()}\nSigning:    {key_id(keys.signing)}")
                self.stdout.write(f"Encryption: {newest}\nOld:        {', '.join(old) or 'none'}")
                if keys.old_signing:
                    self.stdout.write(f"Old signing: {', '.join(map(key_id, keys.old_signing))}")
            case "export":
                keys = current_keys()
                self.stdout.write(f"REFLOAT_SIGNING_KEY={keys.signing}")
                self.stdout.write(f"REFLOAT_OLD_SIGNING_KEYS={','.join(keys.old_signing)}")
                self.stdout.write(f"REFLOAT_ENCRYPTION_KEYS={','.join(keys.encryption)}")
            case "rotate" if options["signing"]:
                self._rotate_signing()
            case "rotate":
                self._rotate()
            case "retire":
                self._retire(now=options["now"])

    def _retire(self, *, now: bool) -> None:
        done = retire_old_keys(actor=COMMAND_LINE, now=now)
        self.stdout.write(f"Retired: {', '.join(done.key_ids) or 'none, as there is one key'}.")
        if done.copy:
            self.stdout.write(
                f"Older backups need {done.copy} as their keys.json. Move it to where you keep "
                "their keys, or delete it with them."
            )
        elif done.key_ids:
            self.stdout.write(
                "Leave only the first key in REFLOAT_ENCRYPTION_KEYS. Keep the others for as long "
                "as you keep older backups."
            )

    def _rotate_signing(self) -> None:
        """A plan's digest is made with the signing key, so no open plan would match it again."""
        running = Plan.objects.filter(state=State.RUNNING).first()
        # Until an unfinished rotation is finished, no plan can end.
        if running and not signing_rotation_is_unfinished():
            raise Conflict(f"Plan {running.pk} is running. Let it finish, then run this again.")
        new_id = rotate_signing_key(actor=COMMAND_LINE)
        waiting = Plan.objects.filter(state__in=(State.PROPOSED, State.QUEUED))
        stale = sum(go_stale(plan, ["Refloat's signing key was rotated."]) for plan in waiting)
        self.stdout.write(
            f"The signing key is now {new_id}. Back up {source()}. Everyone has to sign in again. "
            f"Plans that have to be planned again: {stale}."
        )

    def _rotate(self) -> None:
        progress = rotate_key(actor=COMMAND_LINE)
        self.stdout.write(
            f"Encrypted {progress.changed} values with the new key. Back up {source()}; "
            "`refloat key retire` then stops using the old key."
        )
        if progress.unreadable:
            raise CommandError(
                f"{progress.unreadable} values are damaged or need a key that is not here. "
                "They were left as they are."
            )
