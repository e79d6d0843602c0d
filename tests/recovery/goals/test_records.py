"""The revision that a plan records, and the pending one that it may follow."""

import json

import pytest

from access.refusals import Conflict
from audit.models import Entry
from recovery.choices.edits.edit import Edit
from recovery.comparing import preview_plan
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, deployment
from tests.recovery.desk import BLOCKER
from tests.recovery.goals.test_deploy import DRY_RUN, upload

IMAGE = "spec.template.spec.containers[web].image"
TEMPLATES = deployment("web", "{{ .Values.tag }}"), config_map("note", msg="m{{ .Values.msg }}")
HASH = "helmcharts.helm.cattle.io/configHash"


def kill_upgrade(app):
    app.chart("2.0.0", deployment("web", "broken"))
    app.deploy_killed(
        "--wait", when=lambda: app.get("deployment", "web")["metadata"]["generation"] > 1
    )


def test_an_undo_records_the_chart_and_values_of_what_it_puts_back(either, carry_out):
    app = either.app
    app.chart("1.0.0", *TEMPLATES)
    app.deploy("--set", "tag=v1")
    app.wait_ready()
    app.chart("2.0.0", *TEMPLATES)
    app.deploy_fails("--set", "tag=v2-broken,msg=two", "--wait", "--timeout", "2s")
    fix = carry_out(either, edits=[Edit("Deployment/web", IMAGE, "example.invalid/web:v2")])

    undo = carry_out(either, goal="undo", undo=fix.pk, confirm=["Deployment/web"], ends="failed")

    # Its pods are known not to start, so it does not wait for them.
    assert not undo.steps.filter(operation="wait").exists()
    assert undo.error.startswith("Not recovered: revision 4 is deployed, but the release is ")
    record = app.records()[-1]
    assert (record["info"]["status"], record["chart"]["metadata"]["version"]) == (
        "deployed",
        "2.0.0",
    )
    assert record["config"] == {"tag": "v2-broken", "msg": "two"}
    app.deploy("--reuse-values")
    assert app.get("configmap", "note")["data"] == {"msg": "mtwo"}


def test_going_back_keeps_the_newest_hash_of_k3s(release, carry_out):
    app = release.app
    release.breaks([BLOCKER[0]], [BLOCKER[1]])
    for number in (1, 2):
        labels = {HASH: f"hash-{number}", "team": f"team-{number}"}
        app.patch("secret", f"sh.helm.release.v1.app.v{number}", {"metadata": {"labels": labels}})

    carry_out(release, target=1, confirm=["controller"])

    labels = app.get("secret", "sh.helm.release.v1.app.v3")["metadata"]["labels"]
    assert (labels[HASH], labels["team"]) == ("hash-2", "team-1")


def test_a_killed_helm_is_confirmed_and_the_release_stays_client_side(release, propose, carry_out):
    app = release.app
    install(app, deployment("web"), client_side=True)
    kill_upgrade(app)
    app.chart("3.0.0", deployment("web", "3"))
    candidate = upload(release, app.run_helm("install", app.name, app.latest, *DRY_RUN))
    checked = preview_plan(caller=release.proposer, ref=app.id, candidate=candidate)
    assert not checked.comparison.style.server_side
    with pytest.raises(Conflict, match=r"not finished by \d\d:\d\d:\d\d UTC.*'helm-stopped'"):
        propose(release, goal="deploy", candidate=candidate)

    plan = carry_out(release, goal="deploy", candidate=candidate, confirm=["helm-stopped"])

    assert any("The proposer confirms that the Helm" in it for it in plan.impact["warnings"])
    assert Entry.objects.get(action="plan.proposed").detail["confirm"] == ["helm-stopped"]
    assert app.statuses() == ["superseded", "failed", "deployed"]
    assert app.records()[-1]["apply_method"] == "csa"
    assert "Apply" not in json.dumps(app.get("deployment", "web")["metadata"]["managedFields"])


def test_a_deleted_pending_record_blocks_nothing(release, carry_out):
    app = release.app
    install(app, deployment("web"))
    kill_upgrade(app)
    release.mirror()
    app.delete("secret", "sh.helm.release.v1.app.v2")
    app.chart("3.0.0", deployment("web", "3"))
    candidate = upload(release, app.deploy(*DRY_RUN))

    checked = preview_plan(caller=release.proposer, ref=app.id, candidate=candidate)
    plan = carry_out(release, goal="deploy", candidate=candidate)

    assert (checked.comparison.blockers, checked.obstacles) == ((), ())
    assert not any("newest revision" in each for each in plan.impact["warnings"])
    assert app.statuses() == ["superseded", "deployed"]
