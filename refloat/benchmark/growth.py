"""The rows about ten times the usual resources, hooks, revisions, plans and incidents."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

from refloat.benchmark.comparing import resources
from refloat.benchmark.figures import Row, duration, median_seconds, verdict
from refloat.benchmark.revisions import NAMESPACE as LOOPING
from refloat.benchmark.revisions import looping
from refloat.benchmark.scaling import GROWTH, LINEAR
from refloat.benchmark.service import BenchmarkError, Service, say
from refloat.sandbox import objects
from refloat.sandbox.app import App, Helm
from refloat.sandbox.cluster import Cluster

# The usual number of each, for a fleet of 1,000 releases.
USUAL = {"resources": 100, "hooks": 10, "revisions": 50, "plans and incidents": 1000}
RUNS = 3

Seconds = dict[str, float]


def measure(cluster: Cluster, folder: Path, releases: int) -> Iterator[Row]:
    usual = {what: max(4, count * min(releases, 1000) // 1000) for what, count in USUAL.items()}
    say("Breaking releases of the usual size, and of ten times that.")
    namespace = cluster.create_namespace(LOOPING, exist_ok=True)
    builders = {"resources": _with_resources, "hooks": _with_hooks, "revisions": looping}
    apps = {
        what: [build(cluster, folder, f"{what}-{it}", it * usual[what]) for it in (1, GROWTH)]
        for what, build in builders.items()
    }
    with Service(folder, cluster) as service:
        service.run("cluster", "add", "--namespace", namespace)
        service.start()
        service.wait_until_synced()
        browser = {"Cookie": service.evaluate("sign_in", 1)[0]["Cookie"]}
        for what, pair in apps.items():
            yield _row(what, usual[what], *(_of_release(service, browser, it) for it in pair))
        count, samples = usual["plans and incidents"], []
        for total in (count, GROWTH * count):
            service.evaluate("copy_plans_and_incidents", total)
            samples.append(_of_lists(service, browser))
        yield _row("plans and incidents", count, *samples)


def _row(what: str, usual: int, small: Seconds, large: Seconds) -> Row:
    worst = max(large[work] / small[work] for work in small)
    return Row(
        f"From {usual:,} to {GROWTH * usual:,} {what}",
        "; ".join(f"{work} {duration(small[work])} → {duration(large[work])}" for work in small),
        "",
        "linear",
        verdict(worst <= LINEAR, f"at most {worst:.1f} times"),
    )


def _of_release(service: Service, browser: Mapping[str, str], app: App) -> Seconds:
    proposal = {"release": app.id, "target": 1, "reason": "Benchmark"}
    return _timed(
        page=partial(_open, service, browser, f"/releases/{app.id}/?live=1"),
        proposal=partial(service.api, "plans/", proposal),
    )


def _of_lists(service: Service, browser: Mapping[str, str]) -> Seconds:
    paths = {"triage": "/", "plans": "/plans/", "incidents": "/incidents/"}
    return _timed(**{name: partial(_open, service, browser, it) for name, it in paths.items()})


def _timed(**works: Callable[[], object]) -> Seconds:
    for work in works.values():
        work()
    return {name: median_seconds(work, RUNS) for name, work in works.items()}


def _open(service: Service, browser: Mapping[str, str], path: str) -> None:
    if (status := service.request(path, headers=browser).status) != 200:
        raise BenchmarkError(f"{path} answered {status}.")


def _with_resources(cluster: Cluster, folder: Path, name: str, count: int) -> App:
    app = App(cluster, LOOPING, Helm(4), folder / name, name=name)
    app.chart("1.0.0", *resources("1", rejections=0, count=count, prefix=name))
    app.deploy()
    app.chart("2.0.0", *resources("2", rejections=1, count=count, prefix=name))
    app.deploy_fails("--set=changed=true", because="immutable")
    return app


def _with_hooks(cluster: Cluster, folder: Path, name: str, count: int) -> App:
    app = App(cluster, LOOPING, Helm(4), folder / name, name=name)
    hooks = [objects.hook(f"{name}-{it}", "1", "post-upgrade,post-rollback") for it in range(count)]
    app.chart("1.0.0", objects.deployment(name, replicas=0), *hooks)
    app.deploy()
    app.chart("2.0.0", objects.deployment(name, label="component", replicas=0), *hooks)
    app.deploy_fails(because="immutable")
    return app
