"""`refloat benchmark`: builds a fleet on throwaway clusters and measures Refloat beside Helm."""

import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import click

from refloat.benchmark import (
    batching,
    comparing,
    growth,
    live,
    mirroring,
    polling,
    rendering,
    revisions,
    scaling,
    waiting,
)
from refloat.benchmark.figures import Row, markdown
from refloat.benchmark.fleet import REVISIONS, WORKLOADS, Fleet
from refloat.benchmark.service import BenchmarkError, say
from refloat.sandbox import programs
from refloat.sandbox.controlplane import control_plane
from refloat.sandbox.errors import SandboxError

WITHOUT_FLEET = ("compare", "render", "loop", "growth", "waiting", "batch", "scale")
ROWS = (*mirroring.ROWS, "sqlite", "postgres", *WITHOUT_FLEET)
LIVE_ROWS = ("memory", *live.ROWS)
RECORD_BYTES = 22_000


@click.command(epilog=f"The rows are {' '.join(ROWS)}. `live` stands for {' '.join(LIVE_ROWS)}.")
@click.argument("named", nargs=-1, type=click.Choice([*ROWS, "live"]), metavar="[ROW]...")
@click.option(
    "--releases",
    type=click.IntRange(min=3),
    default=1000,
    metavar="N",
    show_default=True,
    help="The fleet's size; `scale` goes from N to 10 times N.",
)
@click.option(
    "--repeat",
    type=click.IntRange(min=1),
    default=3,
    metavar="N",
    show_default=True,
    help="Runs of a peer.",
)
@click.option(
    "--seconds",
    type=click.IntRange(min=1),
    default=60,
    metavar="N",
    show_default=True,
    help="How long `idle` and `churn` each last.",
)
def benchmark(named: tuple[str, ...], releases: int, repeat: int, seconds: int) -> None:
    """Measure Refloat beside Helm and kubectl on throwaway clusters, and print a Markdown table.

    Your own clusters and data are not touched. Without a ROW, it measures all.
    """
    wanted = [row for each in named for row in (LIVE_ROWS if each == "live" else [each])]
    rows: list[Row] = []
    try:
        with tempfile.TemporaryDirectory(prefix="refloat-benchmark-") as folder:
            for row in _measure(wanted or ROWS, releases, repeat, seconds, Path(folder)):
                say(f"  {row.work}: {row.refloat}")
                rows.append(row)
    except SandboxError as error:
        say(f"refloat: {error}")
        sys.exit(1)
    finally:
        if rows:
            print(f"{_conditions(releases)}\n\n{markdown(rows)}")


def _measure(
    rows: list[str] | tuple[str, ...], releases: int, repeat: int, seconds: int, folder: Path
) -> Iterator[Row]:
    if sys.platform != "linux":
        raise BenchmarkError("The benchmark runs on Linux only.")
    if "postgres" in rows and not find_spec("psycopg"):
        raise BenchmarkError("The postgres row needs Refloat's `postgres` extra. Install it.")
    if set(rows) - {"scale"}:
        say("Starting a control plane.")
        with control_plane(folder / "sandbox", api_server_flags=live.audit_flags(folder)) as plane:
            fleet = Fleet(plane, RECORD_BYTES)
            if set(rows) - set(WITHOUT_FLEET):
                say(f"Storing {releases:,} releases of {REVISIONS} revisions, and their workloads.")
                fleet.add(range(releases))
            if set(rows) & set(mirroring.ROWS):
                yield from mirroring.measure(fleet, releases, folder, rows, repeat, seconds)
            if "sqlite" in rows:
                yield polling.measure(plane, folder, "SQLite")
            if "postgres" in rows:
                from refloat.sandbox.postgres import postgres

                with postgres() as server:
                    yield polling.measure(plane, folder, "PostgreSQL", server.new_database())
            if "compare" in rows:
                yield comparing.measure(plane, folder, repeat)
            if "render" in rows:
                yield rendering.measure(plane, folder, repeat)
            if "loop" in rows:
                yield from revisions.measure(plane, folder, max(20, min(releases // 2, 500)))
            if "growth" in rows:
                yield from growth.measure(plane, folder, releases)
            if "waiting" in rows:
                yield waiting.measure(plane, folder, min(releases, 50))
            if "batch" in rows:
                yield from batching.measure(plane, folder, min(releases, 100))
    if "scale" in rows:
        yield from scaling.measure(releases, folder)


def _conditions(releases: int) -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{releases:,} releases of {REVISIONS} revisions, {RECORD_BYTES // 1000} KB each, 2% "
        f"failed, with {WORKLOADS * releases:,} Deployments and as many Services. "
        f"Kubernetes {programs.KUBERNETES}, Helm {programs.HELM[4]}, Python "
        f"{platform.python_version()}; {os.cpu_count()} cores and {memory:.0f} GiB, shared with "
        "the control plane."
    )
