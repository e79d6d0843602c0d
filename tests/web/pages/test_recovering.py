"""Each way through a recovery, in a real browser, on releases that real Helm broke."""

import secrets

import pytest

from refloat.sandbox.cases import CASES
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import config_map, definition, deployment, named, secret
from tests.support.api import Api
from tests.support.browser import PHONE, firefox

pytestmark = pytest.mark.browser

SUBMIT = """
const [form] = arguments;
return fetch(form.action, {method: "POST", body: new FormData(form)}).then((it) => it.text());
"""


def frozen(mode):
    return config_map("settings", mode=mode) | {"immutable": True}


def break_settings(app):
    install(app, frozen("slow"))
    fail_upgrade(app, frozen("quick"), because="immutable")


def hand_to_operator(app, group):
    """Makes a custom resource the owner of the release's records, and returns its reader."""
    kind = f"Site{secrets.token_hex(4)}x"
    app.create(definition(kind, group))
    [owner] = app.create(named(f"{group}/v1", kind, app.name, spec={}))
    reference = {"apiVersion": f"{group}/v1", "kind": kind, "name": app.name, "controller": True}
    owned = {"metadata": {"ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}]}}
    app.patch("secret", f"sh.helm.release.v1.{app.name}.v2", owned)
    return lambda: app.get(f"{kind.lower()}s.{group}", app.name)


def has_controller(browser):
    browser.find("#proposal")
    return browser.all("#controller", "manages this release")


def propose(browser, reason="The upgrade is wanted."):
    browser.fill("Your reason", reason)
    browser.follow("Propose", "button")


def test_one_person_proposes_and_another_approves_from_a_phone(browser, account, app3, page_of):
    CASES["deployment-selector"](app3)
    page_of(app3)

    browser.sign_in(account("operator"), then=f"/?namespace={app3.namespace}")
    browser.follow("app", "a.cover")
    assert "spec.selector.matchLabels" in browser.find(".flag", "Immutable").text
    assert "app: web" in browser.find(".old.flagged").text
    browser.see("Down now. Service web has no ready endpoints")
    assert browser.field("Orphan and recreate").is_selected()
    assert browser.violations() == []
    propose(browser, "The shop is down.")
    browser.see("another person must approve")
    assert not browser.all("button", "Approve")

    browser.resize(PHONE)
    browser.sign_in(account("approver"))
    assert int(browser.find("#waiting").text.split()[0]) >= 1
    browser.follow("Plans", ".side a")
    browser.follow("· app", "a.cover")
    browser.see("The shop is down.")
    assert app3.namespace in browser.text
    assert browser.violations() == []
    assert not browser.overflows()
    browser.follow("Approve and run")
    browser.see("Recovered: revision 3 is deployed.")

    assert "kind: Deployment" in browser.run(SUBMIT, browser.find("#backups form", "Download"))
    assert app3.statuses() == ["superseded", "failed", "deployed"]
    assert app3.ready_endpoints("web")


def test_a_recovery_needs_no_scripts(stack, account, app4, page_of, tmp_path):
    break_settings(app4)
    with firefox(tmp_path, scripts=False) as browser:
        browser.site = stack.url
        browser.sign_in(account("admin"), then=page_of(app4))
        browser.follow("Compare with the cluster")
        browser.follow("Unified")
        assert browser.all("[data-layout=unified] .flag", "data.mode")
        propose(browser)
        browser.click("break-glass", "summary")
        browser.fill("Why nobody else", "Nobody else is awake.")
        browser.follow("Break the glass")
        browser.see("approved their own plan as break-glass")
        browser.wait(lambda: browser.driver.refresh() or "Recovered" in browser.text)
    assert app4.get("configmap", "settings")["data"] == {"mode": "quick"}


def test_going_back_is_one_click_and_has_an_address(browser, account, app3, page_of):
    break_settings(app3)
    browser.sign_in(account("operator"), then=page_of(app3))
    browser.find(".flag")
    browser.click("Unified")
    browser.click("Go back to revision 1")
    browser.find("#go-back[aria-current=true]")
    assert browser.path.endswith("?target=1&layout=unified")
    propose(browser)
    browser.see("Target\nRevision 1")
    browser.click("Cancel", "summary")
    browser.fill("Reason to cancel", "The chart is being fixed instead.")
    browser.follow("Cancel the plan")
    browser.see("This plan was cancelled.")


def test_a_stale_plan_says_what_changed_and_is_redone_in_a_click(
    browser, account, api, app3, page_of
):
    break_settings(app3)
    page_of(app3)
    plan = api.propose(app3.id)
    browser.sign_in(account("approver"), then=f"/plans/{plan['id']}/")
    browser.fill("Your comment", "Half a thought")
    app3.delete("configmap", "settings")
    Api(browser.site, account("admin").token).approve(plan)

    browser.see("This plan is out of date. Nothing was written.")
    assert "ConfigMap settings" in browser.find("#outcome").text
    assert browser.focused.get_attribute("value") == "Half a thought"
    assert browser.violations() == []
    browser.follow("Add comment")
    browser.find("[id^=comment-]", "Half a thought")
    browser.follow("Plan again")
    browser.see(f"Replaces\nPlan {plan['id']}")

    browser.sign_in(account("admin"), then=browser.path)
    browser.click("Reject", "summary")
    browser.fill("Reason to reject", "Not during the sale.")
    browser.follow("Reject the plan")
    browser.see(f"Rejected by {account('admin').username}: Not during the sale.")


def test_a_wrong_confirmation_is_refused_and_the_form_keeps_the_rest(
    browser, account, app3, page_of
):
    install(app3, frozen("slow"), secret("old-login", password="first"))
    fail_upgrade(app3, frozen("quick"), because="immutable")
    browser.sign_in(account("operator"), then=page_of(app3))
    browser.click("Prune", "label")
    browser.fill("to confirm", "old-logon")
    propose(browser, "Tidy up as well.")

    assert 'To prune "old-login", type its name' in browser.focused.text
    assert browser.field("Prune").is_selected()
    assert browser.field("Your reason").get_attribute("value") == "Tidy up as well."
    browser.fill("to confirm", "old-login")
    browser.follow("Propose")
    browser.find("#changes summary", "old-login")
    assert "Prune" in browser.find("#changes summary", "old-login").text


def test_a_field_can_be_taken_from_its_owner(browser, account, api, app4, page_of):
    CASES["replicas-conflict"](app4)
    browser.sign_in(account("operator"), then=page_of(app4))
    assert "spec.replicas" in browser.find(".flag", "Owned by kubectl").text
    browser.click("Take the fields", "label")
    propose(browser)
    Api(browser.site, account("approver").token).run(api.get(browser.path[1:]))
    assert app4.get("deployment", "web")["spec"]["replicas"] == 1


def test_a_plan_shows_a_kept_field_as_staying(browser, account, app3, page_of):
    CASES["pvc-storage-class"](app3)
    browser.sign_in(account("operator"), then=page_of(app3))
    propose(browser)
    kept = browser.find(".change", "spec.storageClassName")
    assert "Stays standard (the target has fast)" in kept.text
    assert browser.violations() == []


def test_a_failed_hook_shows_its_evidence_and_can_be_skipped(browser, account, app3, page_of):
    CASES["hook-job-left-behind"](app3)
    browser.sign_in(account("operator"), then=page_of(app3))
    browser.find("#recovery-title", "Go back to revision 1")
    browser.find("#leading-ways #go-back[aria-current=true]")
    browser.click("Finish the upgrade", "#other-ways a")
    browser.find("#recovery-title", "Finish the upgrade")
    browser.click("Skip", ".hook:last-child label")
    browser.click("hook Job migrate failed", "summary")
    assert browser.all(".cause[open] .evidence summary", "Revision 2")
    propose(browser)
    assert "migrate" in browser.find(".steps li", "Skipped by the proposer").text


def test_a_loop_is_obvious_and_says_why_there_is_no_way_forward(browser, account, app3, page_of):
    CASES["forced-rollback-loop"](app3)
    browser.sign_in(account("viewer"), then=page_of(app3, health="looping"))
    loop = browser.find(".stretch.loop", "Loop: 6 failed attempts")
    assert loop.text.count("Upgrade") == loop.text.count("Rollback") == 3
    assert "Go back to revision 1" in browser.find("#leading-ways #go-back").text
    assert "Cannot fully work" in browser.find("#other-ways #go-finish").text
    browser.click("Finish the upgrade", "#other-ways a")
    assert "would be refused too" in browser.find(".withheld", "Patch is not available").text
    assert "cannot fully work" in browser.find("#dead-end").text
    browser.see("Proposing a plan needs the operator role")
    assert browser.violations() == []
    browser.resize(PHONE)
    assert not browser.overflows()


def test_a_controller_is_paused_first_and_resumed_with_a_warning(browser, account, app3, page_of):
    break_settings(app3)
    owner = hand_to_operator(app3, "platform.stackrox.io")
    browser.sign_in(account("operator"), then=page_of(app3))
    browser.wait(lambda: browser.driver.refresh() or has_controller(browser))
    assert not browser.all("button", "Propose")

    browser.click("Abandon", "label")
    # The server keeps the choice by itself, as it must for a browser without scripts.
    browser.run("sessionStorage.clear()")
    browser.follow("Pause", "button")
    assert browser.field("Abandon").is_selected()
    assert "the loop starts again" in browser.find("#controller", "is paused").text
    assert owner()["metadata"]["annotations"] == {"stackrox.io/pause-reconcile": "true"}
    assert browser.all("button", "Propose")

    browser.fill("Reason to resume", "The chart is fixed.")
    browser.follow("Resume", "button")
    assert not owner()["metadata"].get("annotations")


def test_a_controller_without_a_switch_is_confirmed_by_hand(browser, account, app3, page_of):
    break_settings(app3)
    hand_to_operator(app3, "example.com")
    browser.sign_in(account("operator"), then=page_of(app3))
    browser.wait(lambda: browser.driver.refresh() or has_controller(browser))
    assert "kubectl" in browser.find("#controller").text
    assert browser.violations() == []
    browser.click("I have stopped it by hand", "label")
    propose(browser)
    browser.see("Awaiting approval")


def test_a_release_that_is_not_installed_yet_adopts_what_is_in_its_way(
    browser, account, app3, tmp_path
):
    app3.create(config_map("settings", mode="by-hand"))
    doomed = deployment("web", pod={"serviceAccountName": "absent"})
    app3.chart("1.0.0", config_map("settings", mode="charted"), doomed)
    (tmp_path / "candidate.yaml").write_text(app3.template(), encoding="utf-16")

    browser.sign_in(account("operator"))
    browser.follow("Check an upgrade")
    browser.fill("Namespace", app3.namespace)
    browser.fill("Release name", "app")
    browser.fill("Or paste", "kind: [")
    browser.follow("Check against")
    assert "line" in browser.find("#refused").text
    assert browser.field("Or paste").get_attribute("value") == "kind: ["
    assert browser.violations() == []

    browser.fill("Or paste", "")
    browser.fill("Rendered manifests", str(tmp_path / "candidate.yaml"))
    browser.follow("Check against")
    browser.see("This upgrade would be rejected.")
    browser.see("Warning. Deployment web: Its pods would be refused")
    assert browser.violations() == []
    browser.click("Adopt", "label")
    propose(browser)
    browser.sign_in(account("approver"), then=browser.path)
    browser.follow("Approve and run")
    browser.see("Adopted.")
    browser.follow("Check the candidate again")
    browser.see("The cluster would accept this upgrade.")
    app3.deploy()
