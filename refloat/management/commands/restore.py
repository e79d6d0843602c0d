import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from access.models import RestoreLock
from audit.trail import COMMAND_LINE
from refloat.backup.restoring import restore_backup
from refloat.backup.review import access_review


class Command(BaseCommand):
    help = "Load a backup into an empty database, of either kind. Stop Refloat first."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="what `refloat backup` wrote, or - for standard input")
        parser.add_argument(
            "--keep-access",
            action="store_true",
            help="do not lock Refloat: for a move between databases, with a backup just taken",
        )

    def handle(self, *, file: str, keep_access: bool, **_: Any) -> None:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as source:
            rows = restore_backup(actor=COMMAND_LINE, source=source, keep_access=keep_access)
        self.stdout.write(f"Restored {rows} rows.")
        if lock := RestoreLock.objects.first():
            self.stdout.write("\n".join(["", *access_review(lock), ""]))
            self.stdout.write("\nNobody gets in until you confirm this with `refloat unlock`.")
