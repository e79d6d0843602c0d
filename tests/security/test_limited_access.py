"""Refloat's own account may hold less than everything. It says so before anyone approves."""

import pytest

from refloat.sandbox import objects
from tests.support.api import Api, resource_in

pytestmark = pytest.mark.cluster


def rules(*verbs):
    return [{"apiGroups": ["*"], "resources": ["*"], "verbs": list(verbs)}]


def break_selector(app, *more):
    app.chart("1.0.0", objects.deployment("web"), *more)
    app.deploy()
    app.chart("2.0.0", objects.deployment("web", "2", label="name"), *more)
    app.deploy_fails()


def serve(new_stack, app, kubeconfig):
    stack = new_stack(namespaces=[app.namespace], kubeconfig=kubeconfig)
    stack.start("serve")
    api = Api(stack.url, stack.token("admin"))
    ref = f"{stack.cluster}/{app.namespace}/app"
    return stack, api, ref, api.release(ref, health="failed")


def test_with_read_access_it_explains_and_refuses_to_plan(app3, sandbox, new_stack, tmp_path):
    break_selector(app3)
    kubeconfig = sandbox.restricted_kubeconfig(
        tmp_path / "kubeconfig", rules=rules("get", "list", "watch")
    )
    _, api, ref, release = serve(new_stack, app3, kubeconfig)
    assert "selector" in str(release["causes"])

    web = resource_in(api.diff(ref), "Deployment")
    assert (web["verdict"], web["actions"], web["recommended"]) == ("unknown", ["abandon"], None)
    assert "patch" in web["reason"]
    assert any("selector" in change["path"] for change in web["changes"])
    refusal = api.propose(ref, actions={web["key"]: "abandon"}, expect=409)
    assert "can only read" in refusal["detail"]
    assert api.get("plans/")["results"] == []


def test_with_some_namespaces_it_recovers_there_and_names_what_it_cannot_see(
    app3, sandbox, new_namespace, new_stack, tmp_path
):
    beyond = objects.config_map("beyond", setting="1")
    beyond["metadata"]["namespace"] = new_namespace()
    break_selector(app3, beyond)
    kubeconfig = sandbox.restricted_kubeconfig(
        tmp_path / "kubeconfig", rules=rules("*"), namespaces=[app3.namespace]
    )
    stack, api, ref, _ = serve(new_stack, app3, kubeconfig)
    operator = Api(stack.url, stack.token("operator"))

    unseen = resource_in(api.diff(ref), "ConfigMap")
    assert (unseen["verdict"], unseen["recommended"]) == ("unknown", None)
    assert "beyond" in operator.propose(ref, expect=400)["detail"]
    plan = operator.propose(ref, actions={unseen["key"]: "abandon"})
    assert "beyond" in str(plan["impact"]["unchecked"])
    api.run(plan)
    assert app3.get("deployment", "web")["spec"]["selector"]["matchLabels"] == {"name": "web"}


def test_a_missing_verb_is_found_before_the_plan_and_not_halfway(
    app3, sandbox, new_stack, tmp_path
):
    break_selector(app3)
    kubeconfig = sandbox.restricted_kubeconfig(
        tmp_path / "kubeconfig", rules=rules("get", "list", "watch", "create", "update", "patch")
    )
    _, api, ref, _ = serve(new_stack, app3, kubeconfig)
    web = resource_in(api.diff(ref), "Deployment")
    assert web["verdict"] == "immutable"
    assert "recreate" not in web["actions"]
    assert "delete" in str(web)
    api.propose(ref, actions={web["key"]: "recreate"}, expect=400)
