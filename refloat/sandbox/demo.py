"""The demo's fleet: healthy releases, and one of each main kind of trouble."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from refloat.sandbox.app import App, Helm
from refloat.sandbox.cases import CASES
from refloat.sandbox.cluster import Cluster
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.objects import definition, named
from refloat.sandbox.webapp import webapp

FLUX = "helm.toolkit.fluxcd.io"
DRY_RUN_FILE = "dry-run.json"


def healthy(*versions: str) -> Callable[[App], None]:
    def deploy(app: App) -> None:
        for version in versions:
            app.deploy(*webapp(app, version))

    return deploy


def relabelled(app: App) -> None:
    """The upgrade moves the Service to a new label, which the Deployment cannot follow."""
    for version in ("3.7.2", "3.8.0"):
        app.deploy(*webapp(app, version, replicas=3))
    app.wait_ready()
    changes = {"nameLabel": "app.kubernetes.io/name", "poolSize": 25, "memory": "512Mi"}
    app.deploy_fails(*webapp(app, "4.0.0", replicas=3, **changes), because="immutable")


def deployed_but_down(app: App) -> None:
    """Without --wait, Helm calls the upgrade to an image that does not exist deployed."""
    app.deploy(*webapp(app, "2.6.0", strategy="Recreate"))
    app.wait_ready()
    app.deploy(*webapp(app, "2.7.0", strategy="Recreate", image={"tag": "2.7.0-broken"}))


def wrong_unit(app: App) -> None:
    """The upgrade is right but for one value."""
    app.deploy(*webapp(app, "3.1.0"))
    app.wait_ready()
    app.deploy_fails(*webapp(app, "3.2.0", memory="512MB"), because="quantit")


def with_dry_run(app: App) -> None:
    """Healthy, with the dry-run of an upgrade that Helm would fail on."""
    app.deploy(*webapp(app, "1.8.0"))
    app.wait_ready()
    flags = webapp(app, "2.0.0", nameLabel="app.kubernetes.io/name")
    (app.folder / DRY_RUN_FILE).write_text(app.deploy(*flags, "--dry-run=server", "-o", "json"))


def with_subchart(app: App) -> None:
    """Healthy. Its record lacks the subchart, and a newer version is there to choose."""
    app.deploy(*webapp(app, "2.4.0", cache={"size": "128mb"}))
    webapp(app, "2.5.0", cache={"size": "128mb"})


def managed_by_flux(app: App) -> None:
    """Flux's marks and its HelmRelease, so that there is something to pause. No Flux runs."""
    if not app.find("customresourcedefinition", f"helmreleases.{FLUX}"):
        text, switch = {"type": "string"}, {"type": "boolean"}
        kind = definition("HelmRelease", FLUX, interval=text, suspend=switch)
        kind["spec"]["versions"][0]["name"] = "v2"
        app.create(kind)
    app.create(named(f"{FLUX}/v2", "HelmRelease", app.name, spec={"interval": "10m"}))
    labels = {f"{FLUX}/name": app.name, f"{FLUX}/namespace": app.namespace}
    app.deploy(*webapp(app, "1.14.0", labels=labels, immutableConfig=True))
    app.wait_ready()
    flags = webapp(app, "1.15.0", labels=labels, immutableConfig=True, timeout="10s")
    app.deploy_fails(*flags, because="immutable")


@dataclass(frozen=True)
class DemoRelease:
    namespace: str
    name: str
    helm: int
    deploy: Callable[[App], None]
    # Its deployed revision is the trouble, and so is not moved into the past.
    just_deployed: bool = False


TO_DEPLOY = DemoRelease("storefront", "wishlist", 4, with_dry_run)
FROM_REPOSITORY = DemoRelease("storefront", "catalogue", 4, with_subchart)
TO_UNDO = DemoRelease("storefront", "reviews", 3, healthy("0.12.1"))
# A troubled release has a namespace to itself: the cases share their objects' names.
RELEASES = (
    DemoRelease("shop", "checkout", 3, relabelled),
    DemoRelease("payments", "payments", 4, deployed_but_down, just_deployed=True),
    DemoRelease("accounts", "profiles", 3, wrong_unit),
    DemoRelease("legacy", "reports", 3, CASES["stuck-uninstalling"]),
    DemoRelease("search", "search-index", 3, CASES["statefulset-bad-image"]),
    DemoRelease("security", "image-scanner", 3, CASES["forced-rollback-loop"]),
    DemoRelease("billing", "invoices", 3, CASES["hook-job-left-behind"]),
    DemoRelease("orders", "postgres", 4, CASES["statefulset-claim-size"]),
    DemoRelease("identity", "login", 4, CASES["pending-upgrade"]),
    DemoRelease("messaging", "notifier", 3, managed_by_flux),
    DemoRelease("monitoring", "metrics-gateway", 4, CASES["service-headless-to-loadbalancer"]),
    DemoRelease("intranet", "wiki", 3, CASES["removed-api-version"]),
    DemoRelease("media", "uploads", 4, CASES["pvc-storage-class"]),
    DemoRelease("recommendations", "ranker", 4, CASES["replicas-conflict"]),
    DemoRelease("analytics", "warehouse", 4, CASES["quota-first-install"]),
    DemoRelease("logging", "log-agent", 3, CASES["daemonset-selector"]),
    FROM_REPOSITORY,
    DemoRelease("storefront", "cart", 4, healthy("1.9.4", "1.10.0")),
    TO_DEPLOY,
    TO_UNDO,
    DemoRelease("storefront", "web", 4, healthy("7.1.0", "7.2.0")),
    DemoRelease("fulfilment", "inventory", 3, healthy("5.0.2", "5.1.0")),
    DemoRelease("fulfilment", "shipping", 4, healthy("2.8.0")),
    DemoRelease("fulfilment", "returns", 3, healthy("1.2.3")),
    DemoRelease("platform", "api-gateway", 4, healthy("4.11.0", "4.11.2")),
    DemoRelease("platform", "feature-flags", 3, healthy("0.6.0")),
    DemoRelease("platform", "status-page", 4, healthy("1.0.5")),
)


def populate(cluster: Cluster, folder: Path, progress: Callable[[str], object] = print) -> None:
    """Installs and breaks the releases, leaving alone those of an earlier demo on this cluster."""
    for major in sorted({release.helm for release in RELEASES}):
        _ = Helm(major).path  # fetch one at a time, each with its progress bar
    progress(f"Installing {len(RELEASES)} releases with Helm 3 and 4, and breaking some.")

    def set_up(number: int, release: DemoRelease) -> None:
        cluster.create_namespace(release.namespace, exist_ok=True)
        charts = folder / release.namespace / release.name
        app = App(cluster, release.namespace, Helm(release.helm), charts, name=release.name)
        if app.records():
            return
        try:
            release.deploy(app)
        except (SandboxError, TimeoutError) as error:
            raise SandboxError(f"Could not set up {app.id}: {error}") from error
        _backdate(
            app, spacing=timedelta(days=2, hours=5 * number), keep_newest=release.just_deployed
        )

    with ThreadPoolExecutor(max_workers=6) as pool:
        list(pool.map(set_up, range(len(RELEASES)), RELEASES))


def _backdate(app: App, *, spacing: timedelta, keep_newest: bool) -> None:
    """Spreads the good revisions over past days, and makes a pending one old enough to be stuck."""
    records = app.records()
    now = datetime.now(UTC)
    good = max(
        (each["version"] for each in records if each["info"]["status"] == "deployed"), default=0
    )
    for record in records:
        if record["version"] == good and keep_newest:
            deployed = now - timedelta(minutes=1)
        elif record["version"] <= good:
            deployed = now - spacing * (good + 1 - record["version"])
        elif record["info"]["status"].startswith("pending"):
            deployed = now - timedelta(minutes=47)
        elif record["info"]["status"] == "uninstalling":
            deployed = now - spacing
            record["info"]["deleted"] = (now - timedelta(minutes=47)).isoformat()
        else:
            continue
        record["info"]["last_deployed"] = deployed.isoformat()
        record["info"]["first_deployed"] = (now - spacing * good).isoformat()
        app.rewrite_record(record, at=deployed)
