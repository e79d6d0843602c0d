"""No default plan does harm: it is refused, with the danger named, until that is confirmed."""

from concurrent.futures import ThreadPoolExecutor

from refloat.sandbox.cases.dangers import report_ready, web_named
from refloat.sandbox.cases.resources import custom_group
from refloat.sandbox.objects import config_map, deployment
from refloat.sandbox.waiting import wait_for
from tests.recovery.cases.broken import case, tag, verdicts, words

CLAIM = "PersistentVolumeClaim/files"


def unconfirmed(release, target, actions=None):
    refusal = release.propose(target, actions, expect=400)
    assert refusal["code"] == "needs_confirmation"
    return refusal["detail"]


def findings(plan, severity):
    found = plan["outcome"]["findings"]
    return [(each["rule"], each["resource"]) for each in found if each["severity"] == severity]


def conditions(plan):
    return [plan["outcome"][when] for when in ("now", "condition", "observed")]


@case("pod-security-statefulset")
def test_the_only_pod_is_not_stopped_when_its_replacement_would_be_refused(release):
    release.shown_as("failed", last_good=1)
    assert "PodSecurity" in unconfirmed(release, 2)

    plan = release.operator.propose(release.app.id, target=2, confirm=["StatefulSet/db"])
    assert conditions(plan) == ["serving", "down", None]
    assert findings(plan, "danger") == [("pods", "StatefulSet/db")]
    assert "db-0" in words(plan["impact"]["restarts"])
    assert "will be down" in plan["markdown"]

    with release.untouched("statefulsets"):
        assert conditions(release.recover(1)) == ["serving"] * 3


@case("claim-terminating")
def test_the_last_pod_that_holds_a_deleted_claim_is_not_stopped(release):
    app = release.app
    release.shown_as("failed", last_good=1)
    volume, pods = app.get("pvc", "files")["spec"]["volumeName"], app.uids("pods", "app=web")

    assert "It is being deleted" in release.refuses_plan(2)
    refusal = unconfirmed(release, 2, {CLAIM: "abandon"})
    assert "PersistentVolumeClaim files is being deleted" in refusal
    assert f"kubectl patch pv {volume}" in refusal
    assert "Retain" in refusal

    plan = release.approver.run(release.propose(1, {CLAIM: "abandon"}), expect="failed")
    assert "Retain" in words(plan["impact"]["data"])
    assert conditions(plan) == ["degraded"] * 3
    assert app.uids("pods", "app=web") == pods
    assert app.find("pv", volume)


@case("atomic-rename")
def test_what_works_is_not_pruned_for_successors_that_are_rejected(release):
    app = release.app
    release.operator.release(app.id, revision=3)
    new = {"Service/my_web": "abandon", "Deployment/my_web": "abandon"}
    assert {verdicts(release.diff(2))[name] for name in new} == {"rejected"}
    release.refuses_plan(2)

    refusal = unconfirmed(release, 2, new)
    assert "Service web is in use" in refusal
    assert "Deployment web is in use" in refusal

    with release.untouched():
        release.recover(1)
    release.upgrades_to(*web_named("web"))


@case("deployment-selector", helm=4)
def test_abandoning_the_deployment_but_not_its_service_is_an_outage(release, wait_for):
    release.shown_as("failed", last_good=1)
    wait_for(lambda: release.app.ready_endpoints("web") == 0)
    abandon = {"Deployment/web": "abandon"}
    assert "Service web will have no pod" in unconfirmed(release, 2, abandon)

    plan = release.approver.run(
        release.propose(2, abandon, confirm=["Service/web"]), expect="failed"
    )

    assert conditions(plan) == ["down"] * 3
    assert "Not recovered" in plan["markdown"]
    assert "Recovered" not in plan["markdown"]
    assert "Deployment web differs from the target" in words(plan["outcome"]["differences"])


@case("random-password")
def test_a_password_that_the_data_does_not_know_is_named_and_going_back_restores_it(release):
    app = release.app
    release.shown_as("failed", last_good=1)
    second = app.get("secret", "login")["data"]["password"]

    forward = release.propose(2)
    assert findings(forward, "warning") == [("credential", "Secret/login")]
    assert "Secret login changes its value of password, but" in words(forward["impact"]["data"])
    assert second not in words(forward)

    back = release.recover(1)
    assert (back["outcome"]["findings"], back["impact"]["data"]) == ([], [])
    assert app.get("secret", "login")["data"]["password"] != second


@case("custom-resource-not-ready")
def test_a_custom_resource_that_is_not_ready_is_no_silent_success(release):
    assert "team/b was not found" in words(release.shown_as("failed", last_good=1)["causes"])
    refusal = unconfirmed(release, 2)
    assert "SyncedKey login" in refusal
    assert "team/b was not found" in refusal

    plan = release.approver.run(release.propose(2, confirm=["SyncedKey/login"]), expect="failed")
    assert conditions(plan) == ["degraded"] * 3
    assert "SyncedKey login" in plan["outcome"]["observed_reason"]

    def operator():
        key = f"syncedkeys.{custom_group(release.app)}", "login"
        wait_for(lambda: release.app.get(*key)["spec"]["source"] == "team/a", 120)
        report_ready(release.app, True)

    with ThreadPoolExecutor() as pool:
        pool.submit(operator)
        plan = release.recover(1)
    assert "Wait until SyncedKey login is ready" in words(plan["steps"])
    assert plan["outcome"]["observed"] == "serving"


@case("generate-name-hook")
def test_a_hook_with_a_generated_name_is_found_and_not_run_twice(release):
    [name] = release.app.uids("jobs")
    assert name in words(release.shown_as("failed", last_good=1)["causes"])

    plan = release.recover(2)

    on_hooks = [each for each in plan["steps"] if "hook" in each["operation"]]
    assert [each["operation"] for each in on_hooks] == ["await_hook", "clean_up_hook"]
    assert all(name in each["description"] for each in on_hooks)
    assert tag(release.app.get("deployment", "web")) == "2"


@case("own-webhook")
def test_going_back_removes_the_releases_own_webhook_before_the_writes_that_it_blocks(release):
    app = release.app
    release.shown_as("failed", last_good=1)

    plan = release.recover(1)

    first = plan["steps"][1]["description"]
    assert first == f"Back up and delete ValidatingWebhookConfiguration {app.namespace}"
    assert "cannot be tried in a dry-run" in words(plan["impact"]["unchecked"])
    assert app.get("configmap", "settings")["data"] == {"release": "1"}
    assert app.find("configmap", "added") is None
    release.upgrades_to(config_map("settings", release="3"), deployment("web", "3"))
