import base64

from refloat.sandbox.cases.resources import (
    PASSWORD,
    custom_group,
    dashboards,
    fleet,
    frozen_settings,
    versioned_web,
    worker_with_role,
)
from refloat.sandbox.objects import named
from tests.recovery.cases.broken import case, first, flagged, flagged_only_under, verdicts, words


@case("admission-denied")
def test_what_a_policy_denies_is_not_taken_for_immutable(release):
    assert "team label" in words(release.shown_as("failed", last_good=1)["causes"])
    resource = release.diff(2)["Deployment/web"]
    assert (resource["verdict"], resource["recommended"]) == ("rejected", None)
    assert "a team label is required" in resource["reason"]
    release.refuses(2, "Deployment/web", "patch", "recreate")
    release.refuses_plan(2)


@case("admission-denied", helm=4)
def test_going_back_does_not_write_what_the_policy_would_deny(release):
    release.shown_as("failed", last_good=1)
    diff = release.diff(1)
    assert verdicts(diff) == {"ConfigMap/settings": "patchable", "Deployment/web": "in_sync"}
    with release.untouched("deployments", "pods"):
        release.recover(1)
    assert release.app.get("configmap", "settings")["data"] == {"release": "1.0.0"}
    settings, web = versioned_web("3.0.0")
    web["metadata"]["labels"] = {"team": "web"}
    release.upgrades_to(settings, web)


@case("custom-resource-filled-field")
def test_a_custom_resource_keeps_the_field_that_its_controller_filled(release):
    app = release.app
    fleets = f"fleets.{custom_group(app)}"
    release.shown_as("failed", last_good=1)
    resource = release.diff(2)["Fleet/edge"]
    assert (resource["verdict"], resource["recommended"]) == ("immutable", "patch")
    assert flagged(resource) == {"spec.endpoint"}
    with release.keeping(fleets):
        release.recover(2)
    assert app.get(fleets, "edge")["spec"] == {"size": 3, "endpoint": "lb.example.com"}
    release.upgrades_to(fleet(app, 5))
    assert app.get(fleets, "edge")["spec"] == {"size": 5, "endpoint": "lb.example.com"}


@case("immutable-configmap")
def test_an_immutable_config_map_is_recreated_under_its_running_pods(release):
    release.shown_as("failed", last_good=1)
    resource = release.diff(2)["ConfigMap/settings"]
    assert (resource["verdict"], resource["recommended"]) == ("immutable", "recreate")
    assert flagged(resource) == {"data.mode"}
    with release.untouched("deployments", "pods"):
        plan = release.recover(2)
    settings = release.app.get("configmap", "settings")
    assert (settings["data"], settings["immutable"]) == ({"mode": "quick"}, True)
    assert "restart" in words([*plan["impact"].values(), plan["still_differs"]])
    assert not plan["will_fail_again"]
    release.upgrades_to(*frozen_settings("quick", "2"))


def dashboard(app, suffix):
    return app.get("configmap", "dashboard", namespace=f"{app.namespace}-{suffix}")


@case("other-namespace-list")
def test_an_object_is_created_once_a_person_has_made_its_namespace(release):
    app = release.app
    uid = dashboard(app, "a")["metadata"]["uid"]
    assert f"{app.namespace}-b" in words(release.shown_as("failed", last_good=1)["causes"])
    diff = release.diff(2)
    assert verdicts(diff) == {
        "ConfigMap/dashboard@a": "in_sync",
        "ConfigMap/dashboard@b": "rejected",
    }
    assert f"{app.namespace}-b" in diff["ConfigMap/dashboard@b"]["reason"]
    release.refuses(2, "ConfigMap/dashboard@b", "create", "patch", "recreate")

    app.create(named("v1", "Namespace", f"{app.namespace}-b"))
    assert verdicts(release.diff(2))["ConfigMap/dashboard@b"] == "missing"
    with release.untouched():
        release.recover(2)
    assert dashboard(app, "a")["metadata"]["uid"] == uid
    assert dashboard(app, "b")["data"] == {"release": "2.0.0"}
    release.upgrades_to(dashboards(app, "3.0.0", "a", "b"))


@case("other-namespace-list")
def test_going_back_patches_the_other_namespace_and_not_the_namesake(release):
    app = release.app
    uid = dashboard(app, "a")["metadata"]["uid"]
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(1)) == {"ConfigMap/dashboard@a": "patchable"}
    with release.untouched():
        release.recover(1)
    assert dashboard(app, "a")["metadata"]["uid"] == uid
    assert dashboard(app, "a")["data"] == {"release": "1.0.0"}
    release.upgrades_to(dashboards(app, "3.0.0", "a"))


def worker_reads_pods(app):
    question = {
        "user": f"system:serviceaccount:{app.namespace}:worker",
        "resourceAttributes": {"namespace": app.namespace, "verb": "get", "resource": "pods"},
    }
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return app.api.request("POST", path, {"spec": question})["status"]["allowed"]


@case("rolebinding-roleref")
def test_a_binding_is_recreated_before_its_old_role_goes(release, wait_for):
    release.shown_as("failed", last_good=1)
    diff = release.diff(2)
    assert verdicts(diff) == {
        "ServiceAccount/worker": "in_sync",
        "Role/pod-reader": "in_sync",
        "RoleBinding/worker": "immutable",
        "Role/reader": "extra",
    }
    assert flagged_only_under(diff["RoleBinding/worker"], "roleRef")
    with release.keeping("serviceaccounts"), release.watching("roles", "rolebindings") as events:
        release.recover(2, approver=release.admin)
    rebound = first(events, "RoleBinding", lambda _, each: each["roleRef"]["name"] == "pod-reader")
    assert rebound < first(events, "Role", lambda what, _: what == "DELETED")
    assert set(release.living("roles")) == {"pod-reader"}
    wait_for(lambda: worker_reads_pods(release.app))
    assert not release.plan["will_fail_again"]
    account, role, binding = worker_with_role(release.app, "pod-reader", ("get", "list"))
    binding["subjects"].append(binding["subjects"][0] | {"name": "default"})
    release.upgrades_to(account, role, binding)


@case("rolebinding-roleref", helm=3)
def test_going_back_deletes_the_new_role(release):
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(1))["Role/pod-reader"] == "extra"
    with release.untouched("serviceaccounts", "rolebindings"):
        release.recover(1, approver=release.admin)
    assert set(release.living("roles")) == {"reader"}
    assert worker_reads_pods(release.app)
    release.upgrades_to(*worker_with_role(release.app, "reader", ("get", "list")))


@case("unquoted-number")
def test_a_wrong_type_has_no_way_forward_and_its_error_leaks_no_password(release):
    encoded = base64.b64encode(PASSWORD.encode()).decode()
    if release.app.helm.major == 3:
        stored = release.app.records()[-1]["info"]["description"]
        assert PASSWORD in stored or encoded in stored
    shown = release.shown_as("failed", last_good=1)
    diff = release.diff(2)
    assert verdicts(diff) == {"Secret/login": "rejected", "Deployment/web": "rejected"}
    for name in diff:
        release.refuses(2, name, "patch", "recreate")
    everything = words([shown, diff, release.refuses_plan(2)])
    assert PASSWORD not in everything
    assert encoded not in everything
