"""Releases whose record is the trouble: left pending, or refused before anything is stored."""

from refloat.sandbox.api import Object
from refloat.sandbox.app import App
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.cases.resources import custom_group
from refloat.sandbox.objects import config_map, definition, deployment, named, secret
from refloat.sandbox.waiting import wait_for

HAND_MADE_PASSWORD = "made-by-hand-7391"
CHART_PASSWORD = "from-the-chart-4826"


def slow_web(tag: str) -> Object:
    """Keeps Helm waiting long enough to be killed."""
    return deployment("web", f"{tag}-slow", minReadySeconds=1)


def pending_install(app: App) -> None:
    """Helm is killed while it waits for the first install, and its lock stays."""
    app.chart("1.0.0", slow_web("1"))
    app.deploy_killed("--wait", when=lambda: app.find("deployment", "web"))
    app.deploy_fails(because="another operation")


def pending_upgrade(app: App) -> None:
    """Helm is killed when it has applied an upgrade, which also adds a ConfigMap."""
    install(app, deployment("web", "1", minReadySeconds=0))
    app.chart("2.0.0", slow_web("2"), config_map("extra"))
    app.deploy_killed("--wait", when=lambda: "2-slow" in str(app.get("deployment", "web")["spec"]))
    app.deploy_fails(because="another operation")


def crd_deleted(app: App) -> None:
    """The record lists an object whose kind is gone, so even a chart without it is refused."""
    group = custom_group(app)
    app.create(definition("Widget", group))
    install(app, config_map("settings"), named(f"{group}/v1", "Widget", "one"))
    app.delete("customresourcedefinition", f"widgets.{group}")
    wait_for(lambda: not app.api.find(f"/apis/{group}/v1"), what="the kind to be forgotten")
    app.forget_discovery()
    fail_upgrade(app, config_map("settings"), because="no matches for kind")


def removed_api_version(app: App) -> None:
    """The record dates from a Kubernetes that served Deployments as extensions/v1beta1."""
    install(app, deployment("wiki", "1"))
    [record] = app.records()
    manifest = record["manifest"].replace("apps/v1", "extensions/v1beta1")
    app.rewrite_record(record | {"manifest": manifest})
    fail_upgrade(app, deployment("wiki", "2"), because="no matches for kind")


def existing_resource_conflict(app: App) -> None:
    """The new chart brings a Secret that someone has already made by hand."""
    settings = config_map("settings", mode="fast")
    install(app, settings)
    app.kubectl(
        "create", "secret", "generic", "cache", f"--from-literal=password={HAND_MADE_PASSWORD}"
    )
    fail_upgrade(app, settings, secret("cache", password=CHART_PASSWORD), because="ownership")
