"""Finding one's way in a real browser: triage, the keyboard, the tabs and administration."""

import pytest
from selenium.webdriver import Keys

from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import config_map, hook, secret
from tests.support.browser import PHONE

pytestmark = pytest.mark.browser


def settings(mode):
    return config_map("settings", mode=mode) | {"immutable": True}


def test_triage_filters_by_address_and_updates_under_the_cursor(browser, account, app3, page_of):
    install(app3, settings("slow"))
    page_of(app3)
    browser.sign_in(account("viewer"))
    browser.press("/", app3.namespace)
    browser.see("0 of 1 matching release needs")
    assert f"q={app3.namespace}" in browser.path
    assert browser.focused.get_attribute("value") == app3.namespace

    browser.press(Keys.ESCAPE, "j")
    link = browser.focused
    browser.resize((1360, 240))
    browser.run("scrollTo(0, 60)")
    fail_upgrade(app3, settings("quick"), because="immutable")
    assert "ConfigMap settings" in browser.find("tbody tr", "Failed").text
    assert browser.focused == link
    assert browser.run("return scrollY") == 60
    assert "1 of 1 matching release needs" in browser.text
    assert browser.violations() == []

    browser.open(f"/?q={app3.namespace}&health=healthy")
    browser.see("No release matches")
    browser.open("/?health=failed")
    browser.fill("Search", app3.namespace)
    browser.see("1 of 1 matching release needs attention. Only: Failed.")
    browser.wait(lambda: app3.namespace in browser.path and "health=failed" in browser.path)
    browser.press(Keys.ESCAPE)
    browser.press("j", Keys.ENTER)
    browser.find(".flag")
    browser.press("?")
    browser.find("dialog", "Keyboard shortcuts")
    browser.press(Keys.ESCAPE, "g", "p")
    browser.find("h1", "Plans")


def test_an_expired_sign_in_leads_to_the_form_and_back(browser, account):
    browser.sign_in(account("viewer"), then="/?health=failed")
    browser.driver.delete_cookie("sessionid")
    browser.find("button", "Sign in")
    assert not browser.all("#triage")
    assert browser.violations() == []
    browser.fill("Username", account("viewer").username)
    browser.fill("Password", account("viewer").password)
    browser.follow("Sign in", "button")
    assert browser.path == "/?health=failed"


def test_the_theme_can_be_switched_and_is_remembered(browser, account):
    def background():
        return browser.run("return getComputedStyle(document.body).backgroundColor")

    browser.sign_in(account("viewer"), then="/approvals/")
    browser.see("Nothing waits for you")
    light = background()
    browser.click("", "[data-do=theme]")
    browser.driver.refresh()
    assert background() != light
    browser.click("", "[data-do=theme]")
    assert background() == light


def test_the_tabs_show_each_revision_and_hide_values_until_revealed(
    browser, account, api, app3, page_of
):
    for version, level in (("1.0.0", "info"), ("2.0.0", "debug")):
        app3.chart(
            version,
            config_map("logging", **{"log.ini": f"[log]\nlevel = {level}\nformat = json\n"}),
            secret("login", password="{{ .Values.password }}"),
            hook("smoke", "1", "test"),
            files={"templates/NOTES.txt": "Sign in with {{ .Values.password }}"},
        )
        app3.deploy("--set", f"password=canary-{version}")
    browser.sign_in(account("approver"), then=page_of(app3))
    browser.see("Revision 2 is deployed")

    browser.follow("Revisions", ".tabs a")
    assert browser.find(".new", "level").text.strip() == "level = debug"
    assert browser.find(".new mark", "debug")
    browser.find(".new", "changed")
    for tab, words in (("Manifest", "logging"), ("Hooks", "smoke"), ("Values", "hidden")):
        assert "canary" not in browser.driver.page_source
        assert browser.violations() == []
        browser.follow(tab, ".switch a")
        browser.see(words)
    assert "canary" not in browser.driver.page_source

    browser.fill("Reason", "To check the password.")
    browser.follow("Reveal")
    browser.see("password: canary-2.0.0")
    browser.see("Sign in with canary-2.0.0")
    assert "To check the password." in str(api.get("audit/", release=app3.id))
    browser.follow("Activity", ".tabs a")
    browser.see("No plans")


def test_an_admin_sets_the_policy_freezes_and_routes_notifications(browser, new_stack, namespace):
    own = new_stack(namespaces=[namespace])
    own.start("web")
    browser.site = own.url
    browser.sign_in(own.user("admin"), then="/clusters/")
    browser.see("Refloat is not watching cluster")
    browser.click("Change the policy")
    browser.fill("Approvals needed", "2")
    assert browser.violations() == []
    browser.follow("Save the policy")
    browser.see("Two, never the proposer's")

    browser.fill("Reason", "The sale is on.")
    browser.follow("Freeze all recoveries")
    browser.follow("Notifications")
    assert "The sale is on." in browser.find(".notice", "Recoveries are frozen").text

    browser.fill("Name", "on-call")
    browser.fill("URL", "not an address")
    browser.follow("Add the route")
    assert "must start with" in browser.find("#refused").text
    browser.fill("URL", f"{own.url}/no-such-hook")
    browser.follow("Add the route")
    assert browser.find("#secret").text
    browser.follow("Send a test")
    browser.see("The test did not reach on-call")
    assert not browser.all("#secret")
    assert "no-such-hook" not in browser.driver.page_source
    assert browser.violations() == []
    browser.resize(PHONE)
    assert not browser.overflows()
    browser.click("Remove", "summary")
    browser.follow("Yes, remove it")
    browser.see("Nobody is notified yet")
    current = browser.find("nav [aria-current]", "Notifications")
    assert browser.run("return arguments[0].getBoundingClientRect().right < innerWidth", current)

    browser.follow("Clusters")
    browser.follow("Lift the freeze")
    assert "Recoveries are frozen" not in browser.text
    own.close()
    browser.see("Refloat is not answering")
