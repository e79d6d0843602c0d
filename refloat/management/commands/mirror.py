from argparse import ArgumentParser
from typing import Any

from django.core.management import BaseCommand

from refloat.database import await_tables
from refloat.logs import log_uncaught_errors
from refloat.processes.mirror import run_mirror


class Command(BaseCommand):
    help = "Follow the clusters' Helm releases. Several mirrors share the clusters between them."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--bind", default="", metavar="HOST:PORT", help="answer /healthz and /readyz here"
        )

    def handle(self, *, bind: str, **_: Any) -> None:
        await_tables()
        log_uncaught_errors()
        run_mirror(health=bind)
