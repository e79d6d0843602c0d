from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from audit.keys import current_keys, key_id, source
from audit.rotation import retire_old_keys, rotate_key
from audit.trail import COMMAND_LINE


class Command(BaseCommand):
    help = "Rotate the key that encrypts stored data."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        actions.add_parser("status", help="say where the keys are, and their ids")
        actions.add_parser("rotate", help="encrypt everything with a new key; safe to interrupt")
        retire = actions.add_parser("retire", help="stop using the old keys, and set them aside")
        retire.add_argument("--now", action="store_true", help="Refloat is stopped: do not wait")

    def handle(self, *args: Any, **options: Any) -> None:
        match options["action"]:
            case "status":
                keys = current_keys()
                newest, *old = map(key_id, keys.encryption)
                self.stdout.write(f"Kept in:    {source()}\nSigning:    {key_id(keys.signing)}")
                self.stdout.write(f"Encryption: {newest}\nOld:        {', '.join(old) or 'none'}")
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

    def _rotate(self) -> None:
        progress = rotate_key(actor=COMMAND_LINE)
        self.stdout.write(
            f"Encrypted {progress.changed} values with the new key. Back up {source()}; "
            "`refloat key retire` then sets the old key aside."
        )
        if progress.unreadable:
            raise CommandError(
                f"{progress.unreadable} values are damaged or need a key that is not here. "
                "They were left as they are."
            )
