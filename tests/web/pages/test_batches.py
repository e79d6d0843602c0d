from types import SimpleNamespace

import pytest

from recovery.batches.models import Batch
from recovery.batches.planning import plan_some
from recovery.batches.running import advance
from recovery.models import Plan
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import config_map
from tests.support.browser import DESKTOP, PHONE
from tests.support.cast import PASSWORD


@pytest.fixture
def local_browser(running_firefox, live_server, transactional_db):
    """On a server in this process, so that the test decides when the worker's parts happen."""
    running_firefox.site = live_server.url
    running_firefox.resize(DESKTOP)
    yield running_firefox
    running_firefox.driver.get("about:blank")


def looks_right(browser):
    assert browser.violations() == []
    browser.resize(PHONE)
    assert not browser.overflows()
    browser.resize(DESKTOP)


@pytest.mark.browser
def test_a_group_is_proposed_approved_and_followed(
    local_browser, new_app, helm4, mirrored, operator, approver, run_plan
):
    browser, apps = local_browser, [new_app(helm4) for _ in range(3)]
    for app, mode in zip(apps, ("quick", "<b>other</b>", "quick"), strict=True):
        before, after = (config_map("lock", mode=it) | {"immutable": True} for it in ("slow", mode))
        install(app, before)
        fail_upgrade(app, after, because="immutable")
        mirrored(app.namespace)

    browser.sign_in(SimpleNamespace(username="operator", password=PASSWORD))
    browser.see("3 releases of app 2.0.0: immutable field (data on a ConfigMap)")
    looks_right(browser)
    browser.follow("Propose a batch", "#failures a")
    assert len(browser.all("[name=releases]:checked")) == 3
    browser.fill("Reason", "The new chart changes a locked ConfigMap")
    looks_right(browser)
    browser.follow("Propose the batch")
    browser.see("0 of 3 releases are done")
    apps[2].run_helm("uninstall", "app")
    while plan_some(Batch.objects.get().pk):
        pass
    browser.see("2 plans like plan")
    browser.see("<b>other</b>")
    browser.see(f"{apps[2].id}: The release no longer exists.")

    browser.sign_in(SimpleNamespace(username="approver", password=PASSWORD), then="/approvals/")
    assert browser.find("#waiting").text.startswith("1")
    browser.follow("Batch ", "a.cover")
    looks_right(browser)
    browser.follow("Approve and run")
    for done in (1, 2):
        run_plan(Plan.objects.get(state="queued"))
        advance(Batch.objects.get().pk)
        browser.see(f"{done} of 2 ended")
    browser.find("[role=status]", "Succeeded")
    browser.see("2 plans like plan")
    looks_right(browser)
    browser.follow(apps[0].id, "a.cover")
    browser.follow("batch ", "#decision a")


def test_the_form_keeps_what_was_typed_and_reads_an_edit(client, operator, release_row):
    release_row("a"), release_row("b")
    client.force_login(operator.user)
    form = {"direction": "back", "canary": 1, "at_once": 2, "reason": "Typed", "is_json": "on"}
    form |= {"releases": ["prod/shop/b"], "resource": "Job/a", "path": "spec.x", "value": "{"}
    refused = client.post("/batches/new/", form)
    assert refused.status_code == 400
    for kept in ("This is not JSON.", 'value="Typed"', '"prod/shop/b" checked'):
        assert kept in refused.text
    assert '"prod/shop/a" checked' not in refused.text
    assert "1 to 500" in client.post("/batches/new/", form | {"value": "3", "releases": []}).text
    assert client.post("/batches/new/", form | {"value": "3"}).status_code == 302
    assert Batch.objects.get().summary == "Go back to the last good revision, with 1 edit"


@pytest.mark.parametrize(
    ("health", "cause", "direction"),
    [("failed", "immutable_field", "finish"), ("healthy", "", "back")],
)
def test_the_form_starts_with_what_can_work_for_the_group(
    client, operator, release_row, health, cause, direction
):
    release_row("a", health, cause=cause, condition="down")
    client.force_login(operator.user)
    assert f'value="{direction}" selected' in client.get("/batches/new/?like=prod/shop/a").text
