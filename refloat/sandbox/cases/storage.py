"""Bound claims, which no recovery may delete."""

from refloat.sandbox.api import Object
from refloat.sandbox.app import App
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import claim, deployment, named, secret, service
from refloat.sandbox.waiting import wait_for


def claim_and_config(config: str | Object) -> list[Object]:
    return [
        claim("data", "500Mi"),
        named("v1", "ConfigMap", "settings", data={"config.yaml": config}),
    ]


def start_loop(app: App) -> None:
    """Installs the release, and writes the chart that `turn_loop` keeps trying."""
    install(app, *claim_and_config("level: info"), client_side=True)
    app.chart("2.0.0", *claim_and_config({"level": "debug"}))


def turn_loop(app: App) -> None:
    app.deploy_fails(*app.helm.client_side, because="cannot unmarshal")
    app.rollback_fails(1, *app.helm.force, because="VolumeName")


def forced_rollback_loop(app: App) -> None:
    """Three times a malformed upgrade, and a forced rollback that would blank volumeName."""
    start_loop(app)
    for _ in range(3):
        turn_loop(app)


def tiered_claim(tier: str) -> Object:
    return claim("data", "50Mi", labels={"tier": tier}, storageClassName="standard")


def pvc_forced_replace(app: App) -> None:
    """Only a label changes, but forcing replaces the claim with one that has no volumeName."""
    install(app, tiered_claim("bronze"), client_side=True)
    app.chart("2.0.0", tiered_claim("gold"))
    app.deploy_fails(*app.helm.force, because="VolumeName")


def pvc_malformed_class(app: App) -> None:
    """The class is rendered as a map; then the forced rollback fails as well."""
    install(app, claim("data", "500Mi", storageClassName="standard"), client_side=True)
    app.chart("2.0.0", claim("data", "500Mi", storageClassName={"oops": True}))
    turn_loop(app)


def web_on_disk(storage_class: str, tag: str = "1") -> list[Object]:
    return [
        claim("data", "1Gi", storageClassName=storage_class),
        deployment(
            "web",
            tag,
            container={"volumeMounts": [{"name": "data", "mountPath": "/data"}]},
            pod={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]},
        ),
    ]


def pvc_storage_class(app: App) -> None:
    """A mounted claim is asked to move to another class."""
    install(app, *web_on_disk("standard"))
    fail_upgrade(app, *web_on_disk("fast"), because="immutable")


def database(size: str) -> list[Object]:
    return [
        secret("login", password="{{ randAlpha 16 }}"),
        claim("data", size),
        service("db", 5432),
    ]


def quota_first_install(app: App) -> None:
    """The install makes its Secret, with a random password, and then exceeds the storage quota."""
    app.create(named("v1", "ResourceQuota", "storage", spec={"hard": {"requests.storage": "1Gi"}}))
    wait_for(lambda: app.get("resourcequota", "storage")["status"].get("used"))
    app.chart("1.0.0", *database("5Gi"))
    app.deploy_fails(because="exceeded quota")
