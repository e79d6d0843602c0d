"""The page, the terminal and Slack all open the same pull request."""

import pytest

from recovery.batches.models import Batch
from releases.models import Source
from tests.refloat.client.conftest import Terminal
from tests.support.browser import DESKTOP, PHONE
from tests.support.cast import PASSWORD
from tests.support.slack import buttons
from tests.support.stack import Account
from web.slack import deferred
from web.slack.models import DeferredCommand

pytestmark = pytest.mark.parametrize("host", ["github"], indirect=True)


def test_the_page(transactional_db, host, fixed, approver, running_firefox, live_server):
    plan, browser = fixed(), running_firefox
    Source.objects.all().delete()
    browser.site = live_server.url
    browser.resize(DESKTOP)
    browser.sign_in(Account(approver.user.username, PASSWORD, ""), then=plan.get_absolute_url())

    browser.follow("the release's source")
    browser.fill("File", "../{name}.yaml")
    browser.follow("Save", "button")
    assert not Source.objects.exists()
    browser.fill("File", "apps/{name}.yaml")
    browser.follow("Save", "button")
    browser.find("#source", "apps/app.yaml on the branch main")
    browser.open(plan.get_absolute_url())
    browser.follow("Show the patch")
    browser.see("tag: good")
    browser.resize(PHONE)
    assert (browser.overflows(), host.pulls) == (False, [])
    browser.resize(DESKTOP)
    browser.driver.back()
    browser.follow("Open a pull request", "button")

    browser.find("#pull-request", "is open")
    assert (len(host.pulls), browser.violations()) == (1, [])


def test_the_terminal(transactional_db, host, fixed, approver, live_server):
    plans, refloat = [fixed("a"), fixed("b"), fixed("c")], Terminal(live_server.url, approver)
    batch = Batch.objects.create(state="succeeded", edits=b"", canary=1, at_once=1, requested=2)
    for position, plan in enumerate(plans[1:]):
        batch.members.create(position=position, plan=plan, name=plan.name)
    Source.objects.all().delete()

    assert "under Source" in refloat("pull-request", plans[0].pk, status=1).output
    place = ["--repository", host.url, "--path", "apps/{name}.yaml"]
    assert len(refloat("source", "--all", "-n", "shop", *place).stdout.splitlines()) == 3
    assert "+tag: good" in refloat("pull-request", plans[0].pk, "--dry-run").stdout
    assert not host.pulls
    assert refloat("pull-request", plans[0].pk).stdout == f"{host.url}/pull/1 is open.\n"
    assert refloat("pull-request", f"batch/{batch.pk}").stdout == f"{host.url}/pull/2 is open.\n"


def test_slack(host, fixed, slack, receiver, loopback_only):
    button = buttons(slack.command("UVIEWER", f"show {fixed().pk}"))["pull-request"]

    for user, opened in (("UVIEWER", 0), ("UOPERATOR", 1), ("UOPERATOR", 1)):
        slack.click(user, button)
        deferred.run_deferred(DeferredCommand.objects.get())
        assert len(host.pulls) == opened

    assert buttons(receiver.received[-1].json)["open"]["url"] == f"{host.url}/pull/1"
