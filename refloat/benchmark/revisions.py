"""The rows about comparing a release after an operator's loop of failed upgrades."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from refloat.benchmark.figures import Row, duration, median_seconds, verdict
from refloat.benchmark.service import BenchmarkError, Service, say
from refloat.sandbox import objects
from refloat.sandbox.api import Object
from refloat.sandbox.app import App, Helm
from refloat.sandbox.cluster import Cluster
from releases.helm.manifest import Document, render_manifest
from releases.helm.record import Record
from releases.helm.storage import Storage

USUAL = 10
PARTS = 15
NAMESPACE = "looping"
LATER_RUNS = 5


def measure(cluster: Cluster, folder: Path, revisions: int) -> Iterator[Row]:
    say(f"Storing {USUAL} and {revisions} failed revisions.")
    cluster.create_namespace(NAMESPACE, exist_ok=True)
    # The first only fills the caches that all releases share.
    counts = {"first": USUAL, "short": USUAL, "long": revisions}
    apps = [looping(cluster, folder, name, count) for name, count in counts.items()]
    first, later = [], []
    with Service(folder, cluster) as service:
        service.run("cluster", "add", "--namespace", NAMESPACE)
        service.start()
        service.wait_until_synced()
        for app in apps:
            compare = partial(_compare, service, app)
            first.append(median_seconds(compare, 1))
            later.append(statistics.median(median_seconds(compare, 1) for _ in range(LATER_RUNS)))
    work = f"Comparing {4 * PARTS} resources after {USUAL} → {revisions} failed revisions"
    for title, (_, short, long), goal, allowed in (
        (f"{work}: the first time", first, "linear", revisions / USUAL),
        ("The same: later", later, "3 times", 3),
    ):
        figures = f"{duration(short)} → {duration(long)}"
        yield Row(
            title, figures, "", goal, verdict(long <= allowed * short, f"{long / short:.1f} times")
        )


def looping(cluster: Cluster, folder: Path, name: str, failures: int) -> App:
    """Helm writes the first failure. The others are copies, each with another manifest."""
    app = App(cluster, NAMESPACE, Helm(4), folder / f"{NAMESPACE}-{name}", name=name)
    app.chart("1.0.0", *_resources(name, 1))
    app.deploy()
    app.chart("2.0.0", *_resources(name, 2))
    app.deploy_fails(because="immutable")
    storage, failed = Storage("secret", NAMESPACE), app.records()[-1]
    for number in range(3, failures + 2):
        documents = (Document(body, "app/templates/all.yaml") for body in _resources(name, number))
        record = Record({**failed, "version": number, "manifest": render_manifest(documents)})
        cluster.api.request("POST", storage.collection_path, storage.body(record))
    return app


def _compare(service: Service, app: App) -> None:
    verdicts = [each["verdict"] for each in service.api(f"releases/{app.id}/diff/")["resources"]]
    if (len(verdicts), verdicts.count("immutable")) != (4 * PARTS, 1):
        raise BenchmarkError(f"The comparison is wrong: {sorted(set(verdicts))}")


def _resources(release: str, revision: int) -> list[Object]:
    """Every document differs in every revision, which is the most that a loop can cost."""
    bodies = []
    for index in range(PARTS):
        name = f"{release}-{index}"
        label = "component" if revision > 1 and not index else "app"
        options = {f"OPTION_{it}": f"value {it}" for it in range(20)}
        env = [{"name": key, "value": value} for key, value in options.items()]
        bodies += [
            objects.config_map(name, **options),
            objects.secret(name, password=f"generated-{index}-{revision}"),
            objects.service(name),
            objects.deployment(name, label=label, replicas=0, container={"env": env}),
        ]
    for body in bodies:
        body["metadata"]["annotations"] = {"example.invalid/attempt": str(revision)}
    return bodies
