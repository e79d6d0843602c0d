"""The row about previewing a change of values."""

import statistics
from itertools import count
from pathlib import Path

from refloat.benchmark.comparing import resources
from refloat.benchmark.figures import Row, duration, median_seconds, run_peer, verdict
from refloat.benchmark.service import BenchmarkError, Service, say
from refloat.sandbox.app import App, Helm
from refloat.sandbox.cluster import Cluster
from refloat.sandbox.objects import config_map

RESOURCES = 40
NAMESPACE = "rendered"


def measure(cluster: Cluster, folder: Path, repeat: int) -> Row:
    say(f"Installing a release of {RESOURCES + 1} resources.")
    app = App(cluster, cluster.create_namespace(NAMESPACE), Helm(4), folder / NAMESPACE)
    settings = config_map("settings", size="size-{{ .Values.size }}")
    chart = app.chart("1.0.0", settings, *resources("1", rejections=0, count=RESOURCES))
    app.deploy("--set", "size=0")

    helm = str(app.helm.path)
    upgrade = [helm, "upgrade", app.name, str(chart), "-n", NAMESPACE, "--dry-run=server"]
    # Each side's first run fills its caches, and is not counted.
    runs = [run_peer([*upgrade, "--set", "size=1"], app.environment) for _ in range(2 * repeat)][1:]
    theirs = statistics.median(each.seconds for each in runs)

    with Service(folder, cluster) as service:
        service.run("cluster", "add", "--namespace", NAMESPACE)
        service.start(REFLOAT_HELM=helm)
        service.wait_until_synced()
        sizes = count(1)

        def preview() -> None:
            asked = {"release": app.id, "values": {"size": next(sizes)}}
            verdicts = [it["verdict"] for it in service.api("plans/preview/", asked)["resources"]]
            if verdicts.count("in_sync") != RESOURCES:
                raise BenchmarkError(f"The preview is wrong: {sorted(set(verdicts))}")

        preview()
        ours = median_seconds(preview, 2 * repeat - 1)
    return Row(
        f"Previewing a new value in a chart of {RESOURCES + 1} resources",
        duration(ours),
        f"helm upgrade --dry-run=server: {duration(theirs)}",
        "twice its time",
        verdict(ours <= 2 * theirs, f"{ours / theirs:.1f} times"),
    )
