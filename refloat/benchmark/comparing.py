"""The row about comparing one large release with the cluster."""

import json
import statistics
from pathlib import Path

from refloat.benchmark.figures import Row, duration, median_seconds, run_peer, verdict
from refloat.benchmark.service import BenchmarkError, Service, say
from refloat.sandbox import objects, programs
from refloat.sandbox.api import Object
from refloat.sandbox.app import App, Helm
from refloat.sandbox.cluster import Cluster

RESOURCES = 200
REJECTIONS = 2
NAMESPACE = "large"


def measure(cluster: Cluster, folder: Path, repeat: int) -> Row:
    say(f"Installing and breaking a release of {RESOURCES} resources.")
    app = App(cluster, cluster.create_namespace(NAMESPACE), Helm(4), folder / NAMESPACE)
    app.chart("1.0.0", *resources("1", rejections=0))
    app.deploy()
    app.chart("2.0.0", *resources("2", rejections=REJECTIONS))
    app.deploy_fails(because="immutable")

    accepted = folder / "accepted.json"
    items = resources("2", rejections=0)
    accepted.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    diff = [str(programs.kubectl()), "diff", "--server-side", "--force-conflicts"]
    diff += ["-n", NAMESPACE, "-f", str(accepted)]
    # Each side's first run fills its caches, and is not counted.
    runs = [run_peer(diff, app.environment, worst_status=1) for _ in range(2 * repeat)][1:]
    theirs = statistics.median(each.seconds for each in runs)

    with Service(folder, cluster) as service:
        service.run("cluster", "add", "--namespace", NAMESPACE)
        service.start()
        service.wait_until_synced()
        path = f"releases/{app.id}/diff/"
        verdicts = [each["verdict"] for each in service.api(path)["resources"]]
        if (len(verdicts), verdicts.count("immutable")) != (RESOURCES, REJECTIONS):
            raise BenchmarkError(f"The comparison is wrong: {sorted(set(verdicts))}")
        ours = median_seconds(lambda: service.api(path), 2 * repeat - 1)
    return Row(
        f"Comparing {RESOURCES} resources with {REJECTIONS} rejections",
        duration(ours),
        f"kubectl diff: {duration(theirs)}",
        "half its time",
        verdict(ours <= theirs / 2, f"{ours / theirs:.0%}"),
    )


def resources(
    version: str, *, rejections: int, count: int = RESOURCES, prefix: str = "part"
) -> list[Object]:
    bodies = []
    for index in range(count // 4):
        name, label = f"{prefix}-{index}", "component" if index < rejections else "app"
        bodies += [
            objects.config_map(name, version=version),
            objects.secret(name, password=f"password-{index}-{version}"),
            objects.service(name),
            objects.deployment(name, version, label=label, replicas=0),
        ]
    return bodies
