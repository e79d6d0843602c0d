import logging
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand

from refloat.database import await_tables
from refloat.logs import log_uncaught_errors
from refloat.processes.address import Address
from refloat.processes.web import run_web

log = logging.getLogger(__name__)


class Command(BaseCommand):
    help = "Serve the pages and the API. Run as many as you like."
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--bind",
            default=settings.REFLOAT_BIND,
            metavar="HOST:PORT",
            help="default: %(default)s",
        )

    def handle(self, *, bind: str, **_: Any) -> None:
        bound = Address.parse(bind).claim()
        await_tables()
        log_uncaught_errors()
        log.info("Listening on %s.", Address.of(bound))
        run_web(bound)
