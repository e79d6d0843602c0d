import pytest

from access.refusals import BadInput
from refloat.sandbox.cases import CASES
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import claim, config_map, deployment, hook, named, secret, service
from tests.recovery.desk import descriptions

UNINSTALL = {"goal": "uninstall", "confirm": ["uninstall"]}


def test_uninstall_keeps_data_and_a_new_install_finds_it(either, propose, carry_out):
    app, kept = either.app, config_map("kept")
    kept["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    odd = named(
        "v1", "ConfigMap", "odd", metadata={"annotations": {"helm.sh/resource-policy": "no"}}
    )
    hooks = hook("drain", "1", "pre-delete"), hook("report", "1", "post-delete")
    install(
        app,
        deployment("web"),
        service("web"),
        secret("login", a="1"),
        claim("data", "1Gi"),
        kept,
        odd,
        *hooks,
    )
    volume = app.get("pvc", "data")["spec"]["volumeName"]
    with pytest.raises(BadInput, match="Confirm it") as refused:
        propose(either, goal="uninstall")
    assert refused.value.code == "needs_confirmation"

    plan = carry_out(either, **UNINSTALL)

    assert descriptions(plan)[1:] == [
        "Run the pre-delete hook Job drain",
        "Back up and delete Service web",
        "Back up and delete Deployment web",
        "Back up and delete Secret login",
        "Run the post-delete hook Job report",
        "Back up and delete Helm's records of the release",
    ]
    stays = sorted(
        each.partition(" stays.")[0] for each in plan.impact["data"] if " stays." in each
    )
    assert stays == ["ConfigMap kept", "ConfigMap odd", "PersistentVolumeClaim data"]
    assert (app.records(), app.objects("deployments"), app.objects("secrets")) == ([], [], [])
    assert {it.name for it in plan.backups.all()} == {"web", "login", "sh.helm.release.v1.app.v1"}
    app.run_helm("install", app.name, app.latest)
    assert app.get("pvc", "data")["spec"]["volumeName"] == volume


def test_a_stuck_uninstall_is_finished_without_its_hook(release, carry_out, settings):
    settings.REFLOAT_STUCK_AFTER = 0
    CASES["stuck-uninstalling"](release.app)
    hooks = [each["name"] for each in release.app.records()[-1]["hooks"]]

    failed = carry_out(release, **UNINSTALL, ends="failed")
    assert ("pre-delete hook failed" in failed.error, release.app.statuses()[-1]) == (
        True,
        "failed",
    )
    carry_out(release, **UNINSTALL, skip_hooks=hooks)

    assert release.app.records() == []


def test_an_uninstall_can_be_undone(release, carry_out):
    app = release.app
    install(app, config_map("settings", a="1"), claim("data", "1Gi"))
    app.patch("configmap", "settings", {"data": {"by": "hand"}})
    plan = carry_out(release, **UNINSTALL)

    carry_out(release, goal="undo", undo=plan.pk)

    assert app.statuses() == ["deployed"]
    assert "PersistentVolumeClaim" in app.run_helm("get", "manifest", app.name)
    app.deploy()
    assert app.get("configmap", "settings")["data"] == {"a": "1", "by": "hand"}


def test_the_history_that_helm_kept_is_deleted_and_no_hook_runs_again(either, carry_out):
    app = either.app
    install(app, config_map("settings"), claim("data", "1Gi"), hook("drain", "1", "pre-delete"))
    app.run_helm("uninstall", app.name, "--keep-history")

    plan = carry_out(either, **UNINSTALL)

    assert descriptions(plan) == ["Back up and delete Helm's records of the release"]
    assert (app.records(), plan.backups.count()) == ([], 1)
