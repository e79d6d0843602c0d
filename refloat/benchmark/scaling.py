"""The rows about ten times the releases, over two clusters."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from refloat.benchmark.figures import Row, duration, median_seconds, size, verdict
from refloat.benchmark.fleet import Fleet
from refloat.benchmark.service import Service, say
from refloat.sandbox.controlplane import control_plane

CLUSTERS = 2
GROWTH = 10
RECORD_BYTES = 2000
# What "linear" and "nearly flat" are taken to allow.
LINEAR = 1.25 * GROWTH
NEARLY_FLAT = 1.5


@dataclass(frozen=True)
class Sample:
    sync: float
    memory: int
    listing: float
    queries: list[int]


def measure(releases: int, folder: Path) -> Iterator[Row]:
    with ExitStack() as stack:
        fleets = []
        for name in (f"fleet-{number}" for number in range(CLUSTERS)):
            plane = stack.enter_context(control_plane(folder / name, name=name, node=False))
            plane.stop_controllers()
            fleets.append(Fleet(plane, RECORD_BYTES, replicas=0))
        page = f"releases/?limit={min(releases, 100)}"
        small = _sample(fleets, range(releases), folder, page)
        large = _sample(fleets, range(releases, GROWTH * releases), folder, page)

    work = f"From {releases:,} to {GROWTH * releases:,} releases over {CLUSTERS} clusters"
    growth = large.sync / small.sync
    figures = f"{duration(small.sync)} → {duration(large.sync)}"
    yield Row(f"{work}: full sync", figures, "", "linear", _grew(growth, LINEAR))
    growth = large.memory / small.memory
    figures = f"{size(small.memory)} → {size(large.memory)}"
    yield Row("The same: peak memory", figures, "", "nearly flat", _grew(growth, NEARLY_FLAT))
    growth = large.listing / small.listing
    figures = f"{duration(small.listing)} → {duration(large.listing)}"
    yield Row(
        "The same: a page of the list", figures, "", "nearly flat", _grew(growth, NEARLY_FLAT)
    )
    pairs = zip(("API", "triage"), small.queries, large.queries, strict=True)
    figures = ", ".join(f"{page} {before} → {after}" for page, before, after in pairs)
    constant = verdict(small.queries == large.queries)
    yield Row("The same: queries a page", figures, "", "constant", constant)


def _grew(growth: float, allowed: float) -> str:
    return verdict(growth <= allowed, f"{growth:.1f} times")


def _sample(fleets: Sequence[Fleet], added: range, folder: Path, page: str) -> Sample:
    say(f"Bringing {len(fleets)} clusters to {added.stop:,} releases, and mirroring them.")
    for index, fleet in enumerate(fleets):
        fleet.add(added[index :: len(fleets)])
    with Service(folder, fleets[0].cluster) as service:
        for fleet in fleets:
            service.run("cluster", "add", "--kubeconfig", fleet.cluster.kubeconfig)
        began = time.perf_counter()
        service.start()
        service.wait_until_synced()
        return Sample(
            time.perf_counter() - began,
            service.mirror_peak_bytes(),
            median_seconds(lambda: service.api(page), 50),
            service.evaluate("count_queries", service.token),
        )
