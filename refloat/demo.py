"""`refloat demo`: all of Refloat on a throwaway control plane whose releases real Helm broke."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import NoReturn

import click
import django
from django.core.management import CommandError

from refloat.processes.address import Address
from refloat.processes.stopping import stop_signals
from refloat.sandbox import programs
from refloat.sandbox.chart_repository import chart_repository
from refloat.sandbox.controlplane import sandbox
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.processes import TETHER, module_command, module_environment
from refloat.sandbox.waiting import wait_for

ROLES = {"operator": "proposes a recovery", "admin": "approves it"}
# Any other setting could lead to the user's own database, keys, clusters or chat channels.
_KEPT_SETTINGS = (
    "REFLOAT_SANDBOX_",
    "REFLOAT_TEST_KUBECONFIG",
    "REFLOAT_LOG_",
    "REFLOAT_PUBLIC_URL",
    "REFLOAT_ALLOWED_HOSTS",
)


@click.command()
@click.option("--bind", default="127.0.0.1:8000", metavar="HOST:PORT", show_default=True)
def demo(bind: str) -> None:
    """Try Refloat on a throwaway cluster. It touches none of your clusters or data."""
    # A busy port is reported now, not after the downloads.
    with Address.parse(bind).claim() as bound:
        address = Address.of(bound)
    for number in stop_signals():
        signal.signal(number, _interrupt)
    try:
        with tempfile.TemporaryDirectory(prefix="refloat-demo-") as folder:
            _run(Path(folder), address)
    except SandboxError as error:
        raise CommandError(str(error)) from error
    except KeyboardInterrupt:
        _say("The demo's cluster and data are gone.")


def _interrupt(*_: object) -> NoReturn:
    # A second Ctrl-C must not cut the clean-up short.
    for number in stop_signals():
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def _run(folder: Path, address: Address) -> NoReturn:
    from refloat.sandbox.demo import FROM_REPOSITORY, populate

    _isolate(folder)
    _say("Starting a throwaway Kubernetes control plane.")
    with (
        sandbox(folder / "cluster", name="demo") as cluster,
        chart_repository(folder / "repository") as repository,
    ):
        os.environ["REFLOAT_HELM"] = str(programs.helm(4))
        os.environ["KUBECONFIG"] = str(cluster.kubeconfig)
        (folder / "charts").mkdir()
        populate(cluster, folder / "charts", progress=_say)
        written = folder / "charts" / FROM_REPOSITORY.namespace / FROM_REPOSITORY.name
        for chart in written.glob("charts/*"):
            repository.publish(chart)
        passwords = _set_up_refloat(folder / "charts", repository.url)
        with _serving(address) as server:
            _say(f"\nThe demo is at {os.environ.get('REFLOAT_PUBLIC_URL') or address.url}\n")
            for role, password in passwords.items():
                _say(f"  user {role:<9} password {password}   {ROLES[role]}")
            _say("\nSign the second one in from a private window. To look from a terminal:")
            _say(f"  export KUBECONFIG={cluster.kubeconfig} REFLOAT_DATA_DIR={folder / 'data'}")
            _say("\nCtrl-C ends the demo and removes all of it.")
            while server.poll() is None:
                time.sleep(0.2)
            raise CommandError("The demo's server has stopped.")


def _isolate(folder: Path) -> None:
    for name in list(os.environ):
        foreign = name.startswith(("REFLOAT_", "HELM_", "KUBERNETES_SERVICE_"))
        if foreign and not name.startswith(_KEPT_SETTINGS):
            del os.environ[name]
    os.environ["KUBECONFIG"] = os.devnull
    os.environ["REFLOAT_DATA_DIR"] = str(folder / "data")
    # So that nobody waits a minute to see what is down.
    os.environ["REFLOAT_TROUBLE_AFTER"] = "5"
    os.environ.setdefault("REFLOAT_LOG_LEVEL", "warning")


def _set_up_refloat(charts: Path, repository: str) -> dict[str, str]:
    """Creates the users and mirrors the cluster, so that the first page is already full."""
    django.setup()
    from django.db import connections

    from access.accounts import demo_accounts
    from audit.trail import SYSTEM
    from refloat.database import migrate
    from refloat.demo_plans import add_plans
    from releases.charts.repositories import add_repository
    from releases.clusters import add_cluster
    from releases.mirror.refresh import sync_cluster

    migrate()
    passwords = dict(demo_accounts())
    sync_cluster(cluster := add_cluster(actor=SYSTEM))
    add_repository(actor=SYSTEM, name="demo", url=repository)
    add_plans(cluster.name, charts)
    connections.close_all()
    return passwords


@contextmanager
def _serving(address: Address) -> Iterator["subprocess.Popen[bytes]"]:
    command = module_command("refloat", "serve", "--bind", str(address))
    # Leaving the block closes the tether's pipe, which ends the server and all its processes.
    with subprocess.Popen(
        ["/bin/sh", "-c", TETHER, "sh", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=module_environment(),
        start_new_session=True,
    ) as server:
        wait_for(lambda: server.poll() is not None or _answers(address), 300, what="the server")
        if server.poll() is not None:
            raise CommandError("The demo's server did not start.")
        yield server


def _answers(address: Address) -> bool:
    connection = HTTPConnection(address.url.removeprefix("http://"), timeout=5)
    try:
        connection.request("GET", "/healthz")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


def _say(text: str) -> None:
    print(text, flush=True)
