import os
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand
from django.db import connections

from access.accounts import first_admin_link
from access.addresses import note_own_url
from refloat.database import migrate
from refloat.logs import log_uncaught_errors
from refloat.processes.address import Address
from refloat.processes.supervisor import Supervisor
from releases.clusters import adopt_default_cluster
from releases.models import Cluster

_ADD_AN_ADMIN = "Sign in with your account. `refloat user add NAME --role admin` makes one."


class Command(BaseCommand):
    help = (
        "Run the web server, the mirror and a worker, on the cluster of the kubeconfig's current "
        "context. Creates or updates the database first."
    )
    needs_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--bind",
            default=settings.REFLOAT_BIND,
            metavar="HOST:PORT",
            help="default: %(default)s",
        )
        parser.add_argument(
            "--no-admin-link",
            action="store_true",
            help="make no first admin and print no link, where others can read the output",
        )

    def handle(self, *, bind: str, no_admin_link: bool, **_: Any) -> None:
        bound = Address.parse(bind).claim()
        _answer_at(Address(Address.parse(bind).host, Address.of(bound).port))
        migrate()
        note_own_url()
        adopt_default_cluster()
        self.stdout.write(f"Refloat is at {settings.REFLOAT_PUBLIC_URL}")
        self.stdout.write(_what_it_follows())
        self.stdout.write(f"Its data is in {settings.DATA_DIR}")
        self.stdout.write(_ADD_AN_ADMIN if no_admin_link else _how_to_sign_in())
        self.stdout.flush()
        connections.close_all()
        log_uncaught_errors()
        supervisor = Supervisor()

        # Each imports its own code after the fork: side by side, and into its own memory alone.
        def mirror() -> None:
            from refloat.processes.mirror import run_mirror

            bound.close()
            # A full sync takes all the CPU that it can get, and people's requests come first.
            os.nice(10)
            run_mirror()

        def web() -> None:
            from refloat.processes.web import run_web

            run_web(bound, after_fork=supervisor.die_with_supervisor)

        def worker() -> None:
            from refloat.processes.worker import run_worker

            bound.close()
            run_worker()

        supervisor.run(mirror=mirror, web=web, worker=worker)


def _answer_at(address: Address) -> None:
    """The address that the user chose to bind needs no further setting."""
    settings.ALLOWED_HOSTS.append(address.url.removeprefix("http://").rpartition(":")[0])
    settings.REFLOAT_PUBLIC_URL = settings.REFLOAT_PUBLIC_URL or address.url


def _what_it_follows() -> str:
    if names := ", ".join(Cluster.objects.values_list("name", flat=True)):
        return f"It follows {names}"
    return "It follows no cluster yet; `refloat cluster add` adds one"


def _how_to_sign_in() -> str:
    if first := first_admin_link():
        name, link = first
        return f"To sign in as {name}, choose a password here (the link works once):\n  {link}"
    return "Sign in with your account. `refloat user password NAME` replaces a lost password."
