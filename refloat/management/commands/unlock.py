import sys
from argparse import ArgumentParser
from typing import Any

import click
from django.core.management import BaseCommand, CommandError

from access.models import RestoreLock
from access.restore_lock import unlock
from audit.trail import COMMAND_LINE
from refloat.backup.review import access_review


class Command(BaseCommand):
    help = "After a restore: show who has access, ask, and let them in."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("-y", "--yes", action="store_true", help="do not ask")

    def handle(self, *, yes: bool, **_: Any) -> None:
        if (lock := RestoreLock.objects.first()) is None:
            self.stdout.write("Refloat is not locked.")
            return
        self.stdout.write("\n".join(access_review(lock)))
        if not yes and not (sys.stdin.isatty() and click.confirm("\nLet all of these in?")):
            raise CommandError("Refloat stays locked. If this is right, run it again with --yes.")
        unlock(actor=COMMAND_LINE)
        self.stdout.write("Refloat is unlocked.")
