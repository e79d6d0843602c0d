"""The rows about recovering many releases in one batch."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from refloat.benchmark.figures import Row, duration, run_peer, verdict
from refloat.benchmark.service import BenchmarkError, Service, say
from refloat.sandbox import objects
from refloat.sandbox.app import App, Helm
from refloat.sandbox.cluster import Cluster

AT_ONCE = 10
NAMESPACES = 10


def measure(cluster: Cluster, folder: Path, count: int) -> Iterator[Row]:
    # With pods that are ready at once, only the work counts. With others, the waiting does too.
    for ready_after in (0, 1):
        yield _measure(cluster, folder, count, ready_after)


def _measure(cluster: Cluster, folder: Path, count: int, ready_after: int) -> Row:
    say(f"Installing and breaking {count} releases, and rolling them back with Helm.")
    names = (f"batch-{ready_after}-{it}" for it in range(min(count, NAMESPACES)))
    namespaces, folder = list(map(cluster.create_namespace, names)), folder / f"batch-{ready_after}"
    apps = [
        App(cluster, namespaces[it % NAMESPACES], Helm(4), folder / str(it), name=f"app-{it}")
        for it in range(count)
    ]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(partial(_install, ready_after=ready_after), apps))
        list(pool.map(_break, apps))
        theirs = sum(map(_roll_back, apps))
        list(pool.map(_break, apps))

    say("Recovering the same releases in a batch.")
    with Service(folder, cluster) as service:
        service.run("cluster", "add", *(f"--namespace={name}" for name in namespaces))
        proposer = service.run("token", "operator", "--role", "operator")
        service.start()
        service.wait_until_synced()
        began = time.perf_counter()
        request = {"releases": [app.id for app in apps], "direction": "back", "at_once": AT_ONCE}
        batch = service.api("batches/", {**request, "reason": "Benchmark"}, token=proposer)
        path = f"batches/{batch['id']}/"

        def after(*states: str) -> dict[str, Any] | None:
            seen: dict[str, Any] = service.api(f"{path}?shapes=false")
            return None if seen["state"] in states else seen

        batch = service.until(lambda: after("planning"), every=0.5)
        planned = time.perf_counter() - began
        service.api(f"{path}approve/", {"digest": batch["digest"]})
        batch = service.until(lambda: after("queued", "running"), every=0.5)
        ours = time.perf_counter() - began
    if [plan["state"] for plan in batch["plans"]] != ["succeeded"] * count:
        raise BenchmarkError(f"The batch is {batch['state']}: {batch['error']} {batch['left_out']}")
    return Row(
        f"Recovering {count} releases in one batch, with pods that are ready "
        + (f"after {ready_after} s" if ready_after else "at once"),
        f"{duration(ours)} (planned after {duration(planned)})",
        f"helm rollback --wait loop: {duration(theirs)}",
        "less than its time",
        verdict(ours < theirs, f"{ours / theirs:.0%}"),
    )


def _install(app: App, ready_after: int = 0) -> None:
    for version in ("1.0.0", "2.0.0"):
        locked = objects.config_map(app.name, version=version) | {"immutable": True}
        deployment = objects.deployment(app.name, version, minReadySeconds=ready_after)
        app.chart(version, locked, objects.service(app.name), deployment)
        if version == "1.0.0":
            app.deploy()


def _break(app: App) -> None:
    app.deploy_fails(because="immutable")


def _roll_back(app: App) -> float:
    command = [str(app.helm.path), "rollback", app.name, "1", "-n", app.namespace, "--wait"]
    return run_peer(command, app.environment).seconds
