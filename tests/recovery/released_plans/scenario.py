"""The failed upgrade for which each release wrote the JSON file of its name.

That file is its `Plan.script`, unsealed, with the plan's step rows, the namespace and the UIDs.
"""

from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import claim_spec, config_map, deployment, hook, service, stateful_set

KINDS = ("configmaps", "services", "deployments", "statefulsets", "jobs")


def manifests(new):
    label = "name" if new else "app"
    template = {"metadata": {"name": "data"}, "spec": claim_spec("2Gi" if new else "1Gi")}
    return [
        config_map("settings", a=str(new)),
        config_map("new" if new else "old"),
        service("web", selector={label: "web"}),
        deployment("web", label=label),
        stateful_set("db", replicas=1, volumeClaimTemplates=[template]),
        hook("check", "fail", "pre-upgrade"),
        hook("notify", "1", "post-upgrade", delete_policy="hook-succeeded"),
    ]


def break_release(app):
    install(app, *manifests(False))
    app.chart("2.0.0", *manifests(True))
    app.deploy_fails()


def uids(app):
    return {f"{kind}/{name}": uid for kind in KINDS for name, uid in app.uids(kind).items()}
