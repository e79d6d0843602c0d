import pytest

from access.refusals import Conflict
from recovery.choices.edits.edit import Edit
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import claim, config_map, deployment, hook, secret, service
from releases.fixes.tracking import resume_note
from releases.models import Fix
from tests.recovery.desk import BLOCKER


def data(app, kind, name):
    return (app.find(kind, name) or {}).get("data")


def test_undo_puts_back_hand_edits_and_live_only_keys_and_helm_keeps_them(either, carry_out):
    app = either.app
    gate = hook("gate", "fail", "pre-upgrade")
    before = [config_map("patched", a="1"), config_map("pruned", a="1"), secret("login", a="1")]
    after = [
        config_map("patched", a="2", b="2"),
        config_map("created"),
        secret("login", a="2", b="2"),
    ]
    web = [deployment("web"), service("web")]

    def by_hand():
        app.patch("configmap", "patched", {"data": {"extra": "hand"}})
        app.patch("configmap", "pruned", {"data": {"a": "hand"}})
        app.patch("configmap", "lock", {"metadata": {"labels": {"by": "hand"}}})

    either.breaks(
        [*before, *web, BLOCKER[0]],
        [*after, deployment("web", "2"), service("web", 81), BLOCKER[1], gate],
        meanwhile=by_hand,
    )
    names = [("configmap", it) for it in ("patched", "pruned", "created", "lock")] + [
        ("secret", "login")
    ]
    was = [data(app, *each) for each in names]
    plan = carry_out(either, skip_hooks=["gate"], confirm=["Secret/login"])
    assert [data(app, *each) for each in names] != was

    undone = carry_out(either, goal="undo", undo=plan.pk, confirm=["Secret/login"])

    assert [data(app, *each) for each in names] == was
    assert app.find("configmap", "created") is None
    assert app.get("configmap", "lock")["metadata"]["labels"]["by"] == "hand"
    assert app.get("service", "web")["spec"]["ports"][0]["port"] == 80
    assert (undone.revision, app.statuses()[-1], app.history()[-1]["chart"]) == (
        4,
        "deployed",
        "app-1.0.0",
    )
    assert "hand" not in app.run_helm("get", "manifest", app.name)
    app.chart(
        "3.0.0", config_map("patched", a="3"), deployment("web", "3"), service("web"), BLOCKER[0]
    )
    app.deploy()
    assert data(app, "configmap", "patched") == {"a": "3", "extra": "hand"}


def test_a_failed_plan_is_undone_and_what_lasts_is_said(release, carry_out):
    app = release.app
    hooks = hook("gate", "fail", "pre-upgrade"), hook("check", "fail", "post-upgrade")
    release.breaks(
        [config_map("settings", a="1"), claim("data", "1Gi")],
        [config_map("settings", a="2"), claim("data", "2Gi"), *hooks],
    )
    plan = carry_out(release, skip_hooks=["gate"], ends="failed")

    undone = carry_out(release, goal="undo", undo=plan.pk, skip_hooks=[])

    assert data(app, "configmap", "settings") == {"a": "1"}
    said = " ".join(undone.impact["warnings"])
    assert "Cannot be undone: the post-upgrade hook Job check ran." in said
    assert "PersistentVolumeClaim data keeps its spec.resources.requests.storage" in said
    assert "storage: 2Gi" in app.run_helm("get", "manifest", app.name)


def test_an_expired_backup_or_a_later_revision_is_refused(release, carry_out, propose):
    install(release.app, config_map("settings", a="1"))
    plan = carry_out(release, edits=[Edit("ConfigMap/settings", "data.a", "2")])
    waiting = propose(release, goal="undo", undo=plan.pk)
    with pytest.raises(Conflict, match="is proposed"):
        propose(release, goal="undo", undo=waiting.pk)

    plan.backups.update(expired=True)
    with pytest.raises(Conflict, match="have expired"):
        propose(release, goal="undo", undo=plan.pk)

    plan.backups.update(expired=False)
    release.app.chart("2.0.0", config_map("settings", a="3"))
    release.app.deploy()
    with pytest.raises(Conflict, match=f"Revision 3 was written after plan {plan.pk}"):
        propose(release, goal="undo", undo=plan.pk)


def test_an_undo_says_that_a_merged_pull_request_has_to_be_reverted(release, carry_out):
    app, settings = release.app, config_map("settings", tag="{{ .Values.tag }}")
    app.chart("1.0.0", settings)
    app.deploy("--set", "tag=one")
    app.deploy("--set", "tag=two")
    back = carry_out(release, target=1)
    assert back.fix.lines == ['Set tag to "one".']
    Fix.objects.update(pull_state="merged", pull_url="https://git.example.com/pull/1")

    undone = carry_out(release, goal="undo", undo=back.pk)

    assert data(app, "configmap", "settings") == {"tag": "two"}
    assert undone.fix.lines == [
        "Close or revert https://git.example.com/pull/1: this plan takes its change back."
    ]
    assert "Close or revert" in resume_note(release.mirror())


def test_undoing_a_way_back_from_a_failed_upgrade_leaves_no_fix(release, carry_out):
    app, settings = release.app, config_map("settings", tag="{{ .Values.tag }}")
    app.chart("1.0.0", settings, hook("gate", "fail", "post-upgrade"))
    app.deploy("--set", "tag=one")
    app.deploy_fails("--set", "tag=two")
    back = carry_out(release, target=1)

    undone = carry_out(release, goal="undo", undo=back.pk)

    assert (app.records()[-1]["config"], undone.fix) == ({"tag": "two"}, None)


def test_an_undo_keeps_an_earlier_plans_edit_to_do(release, carry_out, propose, settings):
    settings.REFLOAT_HELM = "no-helm"
    install(release.app, config_map("settings", a="1"), config_map("other", b="1"))
    first = carry_out(release, edits=[Edit("ConfigMap/settings", "data.a", "two")])
    second = carry_out(release, edits=[Edit("ConfigMap/other", "data.b", "two")])

    undone = carry_out(release, goal="undo", undo=second.pk)

    assert not any("repository" in it for it in propose(release, target=1).impact["warnings"])
    assert undone.fix.lines == first.fix.lines != second.fix.lines
