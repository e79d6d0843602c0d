"""The page, the terminal, Slack and a batch all lead to the same render."""

import json

import pytest

from recovery.batches.models import Batch
from recovery.batches.planning import plan_some
from recovery.batches.queries import plans_of
from tests.recovery.rendering.charts import write_shop
from tests.recovery.rendering.test_finding_the_chart import package_of
from tests.refloat.client.conftest import Terminal
from tests.support.browser import DESKTOP, PHONE
from tests.support.cast import PASSWORD
from tests.support.stack import Account
from tests.web.api.conftest import LocalApi
from web.slack.proposals import propose_values


def changes(rendering):
    return {each["path"]: each["after"] for each in rendering["values"]}


@pytest.mark.django_db(transaction=True)
def test_the_page_and_the_terminal(release, running_firefox, live_server, operator, tmp_path):
    app, browser = release.app, running_firefox
    write_shop(app)
    app.deploy("--set", "auth.token=canary-token,port=80")
    app.deploy_fails("--reuse-values", "--set", "port=99999")
    ref = release.mirror().ref
    browser.site = live_server.url
    browser.resize(DESKTOP)
    browser.sign_in(Account("operator", PASSWORD, ""), then=f"/releases/{ref}/")

    browser.follow("Set it back")
    browser.find("#unavailable", "needs the chart app 1.0.0")
    package_of(app, tmp_path / "package")
    browser.fill("The .tgz file", str(tmp_path / "package/app-1.0.0.tgz"))
    browser.follow("Upload", "button")
    browser.find("#rendering", "99999 → 80")
    text = browser.field("Values").get_attribute("value")
    assert text == "auth:\n  token: '[hidden]'\nport: 80\n"
    browser.fill("Values", f"{text}debug: true\n")
    browser.fill("Your reason", "The port was wrong.")
    browser.follow("Propose this change")
    browser.see("nothing was proposed")
    browser.find("#rendering", "debug")
    assert (browser.violations(), "canary" in browser.driver.page_source) == ([], False)
    browser.resize(PHONE)
    assert not browser.overflows()
    browser.resize(DESKTOP)
    browser.follow("Propose this change")
    browser.see("Deploy revision 2 with 2 new values")
    assert browser.text.count("99999") == 1

    (tmp_path / "values.yaml").write_bytes("port: 1\r\ndebug: yes\r\n".encode("utf-16"))
    flags = ["--values", tmp_path / "values.yaml", "--set", "port=81", "--set-string", "tag=2"]
    done = Terminal(live_server.url, operator)(
        "propose", "app", *flags, "--reason=So", "-o", "json"
    )
    assert changes(json.loads(done.stdout)["rendering"]) == {"debug": True, "port": 81, "tag": "2"}


def test_slack_and_a_batch_render_each_release_with_its_own_values(
    release, new_app, mirrored, operator
):
    apps = [release.app, new_app(release.app.helm)]
    for app in apps:
        write_shop(app, subcharts=False)
        app.deploy("--set", f"greeting={app.namespace}")
    refs = [mirrored(app.namespace).ref for app in apps]

    LocalApi(operator.user).post(
        "batches/", {"releases": refs, "reason": "So", "values": {"port": 81}}, expect=201
    )
    while plan_some(Batch.objects.get().pk):
        pass
    by_chat = propose_values(operator, release.mirror(), "greeting=“a, b” A warmer one")

    plans = plans_of(Batch.objects.get())
    assert [changes(each.choices["rendering"]) for each in plans] == [{"port": 81}] * 2
    assert "greeting" not in repr([each.resources for each in plans])
    assert (changes(by_chat.choices["rendering"]), by_chat.reason) == (
        {"greeting": "a, b"},
        "A warmer one",
    )
