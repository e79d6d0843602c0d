"""A whole outage that Helm calls deployed, in a real browser on a running Refloat."""

import pytest

from refloat.sandbox.demo import deployed_but_down
from tests.support.api import Api
from tests.support.browser import DESKTOP, PHONE

pytestmark = pytest.mark.browser


@pytest.fixture
def own_stack(new_stack, namespace):
    stack = new_stack(namespaces=[namespace], env={"REFLOAT_TROUBLE_AFTER": 2})
    stack.start("serve")
    return stack


@pytest.fixture
def browser(running_firefox, own_stack):
    running_firefox.site = own_stack.url
    yield running_firefox
    running_firefox.driver.get("about:blank")


def assert_usable(browser):
    for size in (PHONE, DESKTOP):
        browser.resize(size)
        assert not browser.overflows()
    assert browser.violations() == []


def test_an_outage_is_seen_on_triage_ended_by_going_back_and_kept_as_an_incident(
    browser, own_stack, app4
):
    operator = own_stack.user("operator")
    api = Api(own_stack.url, operator.token)
    browser.resize(DESKTOP)
    browser.sign_in(operator)
    deployed_but_down(app4)
    api.release(app4.id, health="healthy", condition="down", last_good_revision=1)
    assert "Down" in browser.find("tbody tr", "Deployment app has no ready pods.").text
    assert len(browser.all("tbody .badge")) == 1
    assert not browser.all("main .good")
    assert_usable(browser)

    browser.follow("app", "a.cover")
    assert "Down" in browser.find("#release-title").text
    assert "revision 1" in browser.find("#go-back").text
    plan = api.propose(app4.id, target=1, reason="The image does not exist.")
    assert plan["direction"] == "back"
    Api(own_stack.url, own_stack.token("approver")).run(plan)
    api.release(app4.id, condition="serving", last_good_revision=3, health="healthy")

    browser.follow("Incidents", "nav a")
    browser.find(".plot rect")
    browser.see("Most common causes")
    assert_usable(browser)
    browser.follow("Incident 1")
    for text in ("cannot pull", "approved plan 1", "Plan 1 succeeded", "deployed and serving"):
        browser.see(text)
    browser.click("Markdown for a postmortem")
    browser.see("| Time (UTC) | Event |")
    assert_usable(browser)
