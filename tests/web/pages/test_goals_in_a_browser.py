from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import claim, config_map, deployment
from tests.support.api import Api
from tests.support.browser import DESKTOP, PHONE


def fits_a_phone(browser):
    browser.resize(PHONE)
    fits = not browser.overflows()
    browser.resize(DESKTOP)
    return fits


def test_a_value_is_fixed_and_a_release_is_uninstalled(browser, account, page_of, app3):
    memory = {"resources": {"limits": {"memory": "{{ .Values.memory }}"}}}
    objects = deployment("web", container=memory), config_map("settings", mode="fast")
    app3.chart("1.0.0", *objects, claim("data", "1Gi"))
    app3.deploy_fails("--set", "memory=64MB")
    page = page_of(app3)
    browser.sign_in(account("operator"), then=f"{page}edit/")

    browser.follow("Use this edit")
    browser.see("--set memory=64Mi")
    browser.fill("Resource", "ConfigMap settings")
    browser.follow("Show its fields")
    browser.fill("Field", "data.mode.speed")
    browser.fill("New value", "8080")
    browser.follow("Add this edit", "button:not([aria-hidden])")
    browser.see("data.mode is a single value")
    assert browser.field("New value").get_attribute("value") == "8080"
    browser.fill("Field", "data.mode")
    browser.follow("Add this edit", "button:not([aria-hidden])")
    browser.find("#edit-2", "data.mode")
    assert (browser.violations(), fits_a_phone(browser)) == ([], True)
    browser.fill("Your reason", "The unit was wrong.")
    browser.follow("Propose with these edits")
    browser.see("Finish the install of revision 1 with 2 edits")
    browser.see('An edit changes data.mode of ConfigMap settings from "fast" to "8080".')

    browser.open(f"{page}uninstall/")
    browser.see("has already proposed plan")
    browser.fill("to confirm", "ap")
    browser.fill("Your reason", "It never worked.")
    browser.follow("Propose the uninstall")
    browser.see('To uninstall "app", type its name')
    assert (browser.violations(), fits_a_phone(browser)) == ([], True)
    browser.fill("to confirm", "app")
    browser.follow("Propose the uninstall")
    browser.see("Uninstall the release")


def test_pods_are_restarted_and_a_killed_helm_is_confirmed(running_firefox, new_stack, app3):
    web = deployment("web", container={"envFrom": [{"configMapRef": {"name": "settings"}}]})
    install(app3, web, config_map("settings", mode="fast"))
    app3.chart("2.0.0", web, config_map("settings", mode="fast"), deployment("new", "broken"))
    app3.deploy_killed("--wait", when=lambda: app3.find("deployment", "new"))
    stack = new_stack(namespaces=[app3.namespace], env={"REFLOAT_STUCK_AFTER": 900})
    operator, ref = stack.user("operator"), f"{stack.cluster}/{app3.namespace}/app"
    stack.start_all("web", "mirror")
    api, browser = Api(stack.url, operator.token), running_firefox
    api.release(ref, health="in_progress")
    browser.site = stack.url
    browser.resize(DESKTOP)

    browser.sign_in(operator, then=f"/releases/{ref}/")
    browser.find("#helm-may-run", "it counts as stuck")
    browser.open(f"/releases/{ref}/edit/?target=1&resource=ConfigMap/settings")
    browser.fill("Field", "data.mode")
    browser.fill("New value", "slow")
    browser.follow("Add this edit", "button:not([aria-hidden])")

    assert browser.find("#restarts input[name=restart]").is_selected()
    browser.see("Its pods read ConfigMap settings")
    assert (browser.violations(), fits_a_phone(browser)) == ([], True)
    browser.click("Helm has stopped.")
    browser.fill("Your reason", "The pipeline was killed.")
    browser.follow("Propose with these edits")
    browser.see("The pods of Deployment web are restarted.")
    browser.see("The proposer confirms that the Helm process")
    browser.driver.get("about:blank")
    plan = api.propose(ref, target=1, confirm=["helm-stopped"], restart=["Deployment/web"])
    assert plan["summary"].endswith("restart Deployment web.")


def test_the_pods_of_a_healthy_release_are_restarted(browser, account, page_of, app3):
    install(app3, deployment("web"))
    browser.sign_in(account("operator"), then=page_of(app3))

    browser.click("Restart pods", "#only-restart")
    browser.click("Restart", "#restarts label")
    browser.fill("Your reason", "They have the old config.")
    browser.follow("Propose", "button")

    browser.see("The pods of Deployment web are restarted.")
