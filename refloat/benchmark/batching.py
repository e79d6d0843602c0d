"""The row about recovering many releases in one batch."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from refloat.benchmark.figures import Row, duration, run_peer, verdict
from refloat.benchmark.service import BenchmarkError, Service, say
from refloat.sandbox import objects
from refloat.sandbox.app import App, Helm
from refloat.sandbox.cluster import Cluster

AT_ONCE = 10
NAMESPACES = 10


def measure(cluster: Cluster, folder: Path, count: int) -> Row:
    say(f"Installing and breaking {count} releases, and rolling them back with Helm.")
    namespaces = [cluster.create_namespace(f"batch-{it}") for it in range(min(count, NAMESPACES))]
    apps = [
        App(cluster, namespaces[it % NAMESPACES], Helm(4), folder / f"batch-{it}", name=f"app-{it}")
        for it in range(count)
    ]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(_install, apps))
        list(pool.map(_break, apps))
        theirs = sum(_roll_back(app) for app in apps)
        list(pool.map(_break, apps))
        waiting = sum(_roll_back(app, "--wait") for app in apps)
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
        f"Recovering {count} releases in one batch",
        f"{duration(ours)} (planned after {duration(planned)})",
        f"helm rollback loop: {duration(theirs)} (with `--wait`: {duration(waiting)})",
        "half its time",
        verdict(ours <= theirs / 2, f"{ours / theirs:.0%}"),
    )


def _chart(app: App, version: str) -> None:
    locked = objects.config_map(app.name, version=version) | {"immutable": True}
    app.chart(version, locked, objects.service(app.name), objects.deployment(app.name, version))


def _install(app: App) -> None:
    _chart(app, "1.0.0")
    app.deploy()


def _break(app: App) -> None:
    _chart(app, "2.0.0")
    app.deploy_fails(because="immutable")


def _roll_back(app: App, *flags: str) -> float:
    command = [str(app.helm.path), "rollback", app.name, "1", "-n", app.namespace, *flags]
    return run_peer(command, app.environment).seconds
