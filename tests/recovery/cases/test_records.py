import base64

from refloat.sandbox.cases.records import CHART_PASSWORD, HAND_MADE_PASSWORD
from refloat.sandbox.cases.resources import custom_group
from refloat.sandbox.objects import config_map, definition, deployment
from tests.recovery.cases.broken import case, tag, verdicts, words


@case("pending-install")
def test_an_interrupted_install_is_finished_with_the_same_pods(release):
    release.app.wait_ready()
    release.shown_as("stuck", last_good=None)
    assert verdicts(release.diff(1)) == {"Deployment/web": "in_sync"}
    with release.untouched():
        release.recover(1)
    assert release.app.statuses() == ["failed", "deployed"]
    release.upgrades_to(deployment("web", "2"))


@case("pending-upgrade")
def test_an_interrupted_upgrade_needs_only_its_record_mended(release):
    release.app.wait_ready()
    release.shown_as("stuck", last_good=1)
    assert verdicts(release.diff(2)) == {"Deployment/web": "in_sync", "ConfigMap/extra": "in_sync"}
    with release.untouched():
        release.recover(2)
    assert release.app.statuses() == ["superseded", "failed", "deployed"]
    release.upgrades_to(deployment("web", "3"), config_map("extra", added="later"))


@case("pending-upgrade")
def test_going_back_removes_what_only_the_interrupted_upgrade_knew(release):
    release.shown_as("stuck", last_good=1)
    assert verdicts(release.diff(1)) == {"Deployment/web": "patchable", "ConfigMap/extra": "extra"}
    with release.keeping("deployments"):
        release.recover(1)
    assert tag(release.app.get("deployment", "web")) == "1"
    assert not release.app.find("configmap", "extra")
    release.upgrades_to(deployment("web", "3", minReadySeconds=1))


@case("removed-api-version")
def test_an_unserved_api_version_is_found_and_mended_in_the_record(release):
    assert "extensions/v1beta1" in words(release.shown_as("blocked", last_good=1)["causes"])
    with release.untouched():
        release.recover(1)
    manifest = release.app.records()[-1]["manifest"]
    assert "extensions/v1beta1" not in manifest
    assert "apps/v1" in manifest
    # That is said of the old chart. The new one, which Helm had refused, now passes.
    assert "API version" in words(release.plan["will_fail_again"])
    with release.keeping("deployments"):
        release.app.deploy()
    assert tag(release.app.get("deployment", "wiki")) == "2"


@case("crd-deleted", helm=3)
def test_an_object_whose_kind_is_gone_is_dropped_from_the_record(release):
    assert "Widget" in words(release.shown_as("blocked", last_good=1)["causes"])
    assert verdicts(release.diff(1)) == {"ConfigMap/settings": "in_sync", "Widget/one": "rejected"}
    release.refuses(1, "Widget/one", "create", "patch", "recreate")
    with release.untouched():
        release.recover(1, {"Widget/one": "abandon"})
        assert "Widget" not in release.app.records()[-1]["manifest"]
        release.app.deploy()


@case("crd-deleted")
def test_an_object_whose_kind_is_back_is_created_again(release, wait_for):
    app = release.app
    release.shown_as("blocked", last_good=1)
    app.create(definition("Widget", custom_group(app)))
    wait_for(lambda: verdicts(release.diff(1))["Widget/one"] == "missing")
    with release.untouched():
        release.recover(1)
    assert app.find(f"widgets.{custom_group(app)}", "one")
    app.forget_discovery()
    app.deploy()
    assert not app.find(f"widgets.{custom_group(app)}", "one")


def password(app):
    return base64.b64decode(app.get("secret", "cache")["data"]["password"]).decode()


@case("existing-resource-conflict")
def test_a_hand_made_secret_is_adopted_so_that_the_same_upgrade_passes(release):
    app = release.app
    release.shown_as("healthy", last_good=1)
    candidate = release.operator.candidate(app.id, app.template())
    diff = release.by_name(candidate)
    assert not candidate["ok"]
    assert verdicts(diff) == {"ConfigMap/settings": "in_sync", "Secret/cache": "unowned"}
    assert diff["Secret/cache"]["recommended"] is None

    with release.keeping("secrets"):
        adopt = {diff["Secret/cache"]["key"]: "adopt"}
        plan = release.operator.propose(app.id, candidate=candidate["id"], actions=adopt)
        plan = release.approver.run(plan)
        assert app.statuses() == ["deployed"]
        assert password(app) == HAND_MADE_PASSWORD
        foreseen = release.operator.candidate(app.id, app.template())
        app.deploy()
        assert foreseen["ok"], words(foreseen)
    assert password(app) == CHART_PASSWORD
    for secret in (HAND_MADE_PASSWORD, CHART_PASSWORD):
        assert secret not in words([candidate, plan])
        assert base64.b64encode(secret.encode()).decode() not in words([candidate, plan])
