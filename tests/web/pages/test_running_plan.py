import pytest

from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, hook
from tests.support.api import Api

pytestmark = pytest.mark.browser


def test_an_admin_reads_a_hook_extends_its_wait_and_force_stops_the_plan(
    browser, stack, account, app3, page_of
):
    install(app3, config_map("settings"))
    app3.chart("2.0.0", config_map("settings"), hook("migrate", "forever", "pre-upgrade"))
    app3.deploy_fails("--timeout=1s")
    app3.delete("job", "migrate")
    page_of(app3)
    proposal = {"release": app3.id, "reason": "Migrate.", "timeout": 900}
    plan = Api(stack.url, stack.token("operator")).post("plans/", proposal)

    browser.sign_in(account("admin"), then=f"/plans/{plan['id']}/")
    assert browser.find("#timeout").text == "900 s for each wait"
    browser.click("YAML", "#manifest-2 summary")
    browser.see("image: example.invalid/migrate:forever")
    browser.follow("Approve and run")
    browser.find("#obstacle", "Job migrate")
    browser.find("#prediction", "Predicted:")
    until = browser.find("#extend p", "It waits until").text
    assert browser.violations() == []
    browser.follow("Wait 10 minutes more")
    assert browser.find("#extend p", "It waits until").text != until

    browser.click("Force-stop", "summary")
    browser.fill("Reason to force-stop", "It hangs.")
    browser.follow("Stop the plan now")
    browser.see("Force-stopped by")
    assert browser.find("#go-back").text == "Go back to revision 1"
    assert app3.statuses() == ["deployed", "failed", "failed"]
