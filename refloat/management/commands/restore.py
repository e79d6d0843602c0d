import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from audit.trail import COMMAND_LINE
from refloat.backup.restoring import restore_backup


class Command(BaseCommand):
    help = "Load a backup into an empty database, of either kind. Stop Refloat first."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", help="what `refloat backup` wrote, or - for standard input")

    def handle(self, *, file: str, **_: Any) -> None:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as source:
            rows = restore_backup(actor=COMMAND_LINE, source=source)
        self.stdout.write(f"Restored {rows} rows.")
