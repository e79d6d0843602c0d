"""Whole recoveries from the terminal, on releases that real Helm broke."""

import json

import pytest

from recovery import proposing_batches
from recovery.batches.models import batch_id_of
from recovery.batches.planning import plan_some
from recovery.batches.running import advance
from recovery.models import Plan
from refloat.sandbox.cases import CASES
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, deployment

RED, GREEN = "\x1b[31m", "\x1b[32m"


@pytest.fixture
def carry_out(refloat, reviewer, run_plan):
    def carry(*words, input=None):
        proposed = refloat("propose", *words, "--reason", "a test", "-o", "json", input=input)
        plan = json.loads(proposed.stdout)
        reviewer("approve", plan["id"], "--digest", plan["digest"])
        run_plan(Plan.objects.get(pk=plan["id"]))
        return json.loads(refloat("watch", plan["id"], "-o", "json").stdout)

    return carry


def test_a_failed_upgrade_is_read_and_finished(refloat, reviewer, app4, mirrored, run_plan):
    CASES["deployment-selector"](app4)
    mirrored(app4.namespace)
    assert "Cause: Deployment web cannot change spec.selector" in refloat("show", "app").stdout

    piped = refloat("diff", "app").stdout
    assert "Deployment/web  immutable" in piped
    assert "spec.selector.matchLabels.app  IMMUTABLE" in piped
    assert "recreate (recommended)" in piped
    assert "\x1b" not in piped
    assert "@@" in refloat("diff", "app", "--unified").stdout
    assert "IMMUTABLE" not in refloat("diff", "app", "--target", "1").stdout
    status, shown = refloat.on_a_screen("diff", "app")
    assert (status, f"{RED}- " in shown, f"{GREEN}+ " in shown) == (0, True, True)

    name = refloat("propose", "app", "--reason", "Finish it", "-o", "name").stdout.strip()
    status, shown = reviewer.on_a_screen("approve", name, typed=b"y\n", NO_COLOR="1")
    assert (status, "\x1b" in shown) == (0, False)
    for words in ("Finish it", "recreate Deployment/web", "point of no return", "It is queued"):
        assert words in shown
    plan = run_plan(Plan.objects.get())
    watched = refloat("watch", name).stdout
    assert all(step.description in watched for step in plan.steps.all())
    status, shown = refloat.on_a_screen("watch", name)
    assert (status, "It wrote revision 3." in shown) == (0, True)
    assert app4.statuses()[-1] == "deployed"


def test_back_names_the_last_good_revision(carry_out, app3, mirrored):
    CASES["immutable-configmap"](app3)
    mirrored(app3.namespace)
    plan = carry_out("app", "-n", app3.namespace, "--back")
    assert (plan["target"], plan["direction"], plan["revision"]) == (1, "back", 3)


def test_a_restart_is_named_or_declined(refloat, carry_out, app4, mirrored):
    web = deployment("web", container={"envFrom": [{"configMapRef": {"name": "settings"}}]})
    install(app4, web, config_map("settings", mode="fast"))
    mirrored(app4.namespace)

    edited = carry_out("app", "--set", "ConfigMap/settings", "data.mode=slow", "--no-restart")
    restarted = carry_out("app", "--restart", "Deployment/web")

    assert (edited["impact"]["restarts"], len(edited["still_differs"])) == ([], 1)
    assert restarted["summary"].endswith("restart Deployment web.")
    assert (restarted["recovered"], restarted["outcome"]["deviations"]) == (True, [])


def test_a_batch_can_decline_the_restart_too(refloat, app4, mirrored, monkeypatch):
    monkeypatch.setattr(proposing_batches, "wake_planners", plan_some)
    web = deployment("web", container={"envFrom": [{"configMapRef": {"name": "settings"}}]})
    install(app4, web, config_map("settings", mode="fast"))
    mirrored(app4.namespace)
    edit = ("--set", "ConfigMap/settings", "data.mode=slow")

    refloat("propose", "app", "--batch", *edit, "--no-restart", "--reason", "x")

    assert Plan.objects.get().choices["restart"] == []


def test_every_other_kind_of_plan(refloat, carry_out, app4, mirrored):
    def mode():
        return app4.get("configmap", "settings")["data"]["mode"]

    CASES["immutable-configmap"](app4)
    mirrored(app4.namespace)
    app4.chart("3.0.0", config_map("settings", mode="fixed"))
    record = app4.deploy("--dry-run=server", "-o", "json")
    assert "with the candidate" in refloat("diff", "app", "-f", "-", input=record).stdout
    carry_out("app", "-f", "-", "--action", "ConfigMap/settings=recreate", input=record)
    assert (mode(), app4.history()[-1]["chart"]) == ("fixed", "app-3.0.0")

    edit = ("ConfigMap/settings", "data.mode=1")
    edited = carry_out("app", "--set-string", *edit, "--timeout", "2m")
    assert (mode(), edited["timeout"], edited["outcome"]["observed"]) == ("1", 120, "serving")
    carry_out("--undo", edited["id"])
    assert mode() == "fixed"

    refused = refloat("propose", "app", "--uninstall", "--reason", "a test", status=1)
    assert "Confirm it" in refused.stderr
    carry_out("app", "--uninstall", "--confirm", "uninstall")
    assert app4.find("configmap", "settings") is None


def test_a_batch_of_all_that_fail_alike(
    refloat, reviewer, new_app, helm4, mirrored, run_plan, monkeypatch
):
    monkeypatch.setattr(proposing_batches, "wake_planners", plan_some)
    first, second = apps = [new_app(helm4) for _ in range(2)]
    for app in apps:
        CASES["immutable-configmap"](app)
        mirrored(app.namespace)
    assert "2 releases of app 2.0.0: immutable field" in refloat("list", "failures").stdout
    words = ("app", "-n", second.namespace, "--same-failure", "--reason", "a test", "-o", "name")
    name = refloat("propose", *words).stdout.strip()
    assert refloat("list", "batches", "-n", first.namespace, "-o", "name").stdout == f"{name}\n"
    shown = reviewer("approve", name, input="y\n").stdout
    assert f"for {second.id}, and 1 more like it" in shown
    assert shown.count("recreate ConfigMap/") == 1
    while plan := Plan.objects.filter(state="queued").first():
        advance(batch_id_of(run_plan(plan)))
    watched = refloat("watch", name).stdout
    assert (first.id in watched, f"{name} succeeded" in watched) == (True, True)
