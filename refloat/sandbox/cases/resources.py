"""Other objects that the API server refuses: immutable, malformed, forbidden or misplaced."""

from typing import Any

from refloat.sandbox.api import ApiError, Object
from refloat.sandbox.app import App
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.cases.workloads import web_with_env
from refloat.sandbox.cluster import RBAC
from refloat.sandbox.objects import config_map, definition, deployment, named, secret
from refloat.sandbox.waiting import wait_for

ADMISSION = "admissionregistration.k8s.io/v1"
PASSWORD = "not-a-real-password"


def versioned_web(version: str) -> list[Object]:
    return [config_map("settings", release=version), deployment("web", version)]


def admission_denied(app: App) -> None:
    """A new policy refuses the Deployment of both revisions, with an immutable field's status."""
    install(app, *versioned_web("1.0.0"))
    name = f"{app.namespace}-team"
    deployments = {
        "apiGroups": ["apps"],
        "apiVersions": ["v1"],
        "resources": ["deployments"],
        "operations": ["CREATE", "UPDATE"],
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": app.namespace}}
    rule = "has(object.metadata.labels) && 'team' in object.metadata.labels"
    policy = {
        "matchConstraints": {"namespaceSelector": here, "resourceRules": [deployments]},
        "validations": [{"expression": rule, "message": "a team label is required"}],
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    app.create(
        named(ADMISSION, "ValidatingAdmissionPolicy", name, spec=policy),
        named(ADMISSION, "ValidatingAdmissionPolicyBinding", name, spec=binding),
    )

    def enforced() -> bool:
        change = {"metadata": {"annotations": {"probe": "1"}}}
        try:
            app.api.request("PATCH", app.path("deployment", "web"), change, dryRun="All")
        except ApiError as error:
            return "team label" in str(error)
        return False

    wait_for(enforced, what="the policy to be enforced")
    fail_upgrade(app, *versioned_web("2.0.0"), because="team label")


def custom_group(app: App) -> str:
    """Definitions are cluster-wide, so each namespace gets an API group of its own."""
    return f"{app.namespace}.example.com"


def fleet(app: App, size: int) -> Object:
    return named(f"{custom_group(app)}/v1", "Fleet", "edge", spec={"size": size, "endpoint": ""})


def custom_resource_filled_field(app: App) -> None:
    """A controller sets a write-once field, over which a forced upgrade puts the chart's blank."""
    once = {"rule": "oldSelf == '' || self == oldSelf", "message": "cannot be modified once set"}
    endpoint = {"type": "string", "x-kubernetes-validations": [once]}
    app.create(definition("Fleet", custom_group(app), size={"type": "integer"}, endpoint=endpoint))
    install(app, fleet(app, 1), client_side=True)
    filled = {"spec": {"endpoint": "lb.example.com"}}
    app.patch(f"fleets.{custom_group(app)}", "edge", filled, manager="provider")
    app.chart("2.0.0", fleet(app, 3))
    app.deploy_fails(*app.helm.force, because="once set")


def frozen_settings(mode: str, tag: str = "1") -> list[Object]:
    return [
        config_map("settings", mode=mode) | {"immutable": True},
        deployment("web", tag, container={"envFrom": [{"configMapRef": {"name": "settings"}}]}),
    ]


def immutable_configmap(app: App) -> None:
    """New data for a ConfigMap that is marked immutable."""
    install(app, *frozen_settings("slow"))
    fail_upgrade(app, *frozen_settings("quick"), because="immutable")


def dashboards(app: App, version: str, *suffixes: str) -> Object:
    places = [{"namespace": f"{app.namespace}-{suffix}"} for suffix in suffixes]
    items = [
        named("v1", "ConfigMap", "dashboard", metadata=place, data={"release": version})
        for place in places
    ]
    return {"apiVersion": "v1", "kind": "List", "items": items}


def other_namespace_list(app: App) -> None:
    """A List spans two other namespaces, one of them absent. A stranger at home shares the name."""
    app.create(
        named("v1", "Namespace", f"{app.namespace}-a"),
        config_map("dashboard", owner="someone-else"),
    )
    install(app, dashboards(app, "1.0.0", "a"))
    fail_upgrade(app, dashboards(app, "2.0.0", "a", "b"), because="namespaces .* not found")


def worker_with_role(app: App, role: str, verbs: tuple[str, ...] = ("get",)) -> list[Object]:
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": verbs}]
    return [
        named("v1", "ServiceAccount", "worker"),
        named(f"{RBAC}/v1", "Role", role, rules=rules),
        named(
            f"{RBAC}/v1",
            "RoleBinding",
            "worker",
            roleRef={"apiGroup": RBAC, "kind": "Role", "name": role},
            subjects=[{"kind": "ServiceAccount", "name": "worker", "namespace": app.namespace}],
        ),
    ]


def rolebinding_roleref(app: App) -> None:
    """The renamed Role is created, but its binding cannot be pointed at it."""
    install(app, *worker_with_role(app, "reader"))
    fail_upgrade(app, *worker_with_role(app, "pod-reader"), because="roleRef")


def with_pin(pin: Any) -> list[Object]:
    return [secret("login", password=PASSWORD, pin=pin), web_with_env(("PIN", pin))]


def unquoted_number(app: App) -> None:
    """A number where strings belong. Helm 3 then stores the whole Secret in its description."""
    install(app, *with_pin("1234"))
    fail_upgrade(app, *with_pin(5678), because="cannot unmarshal|expected string")
