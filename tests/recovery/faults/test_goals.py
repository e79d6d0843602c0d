"""Edits, deploys, undos and uninstalls, killed and disturbed like any other plan."""

import os
import random
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from recovery.choices.edits.edit import Edit
from recovery.execution import writer
from recovery.proposing import propose_plan
from refloat.sandbox.app import Helm
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, hook
from releases.candidates import submit_candidate
from tests.recovery.faults.scenarios import Scenario
from tests.recovery.faults.test_interference import (
    ACTS,
    SecondActor,
    check_only_approved_objects_were_written,
    check_their_change_survives,
    place_of,
)

FIRST = [config_map("settings", a="1"), config_map("old"), hook("bye", "1", "pre-delete")]
SECOND = [config_map("settings", a="2"), config_map("new"), hook("hello", "1", "post-upgrade")]
SCENARIO = Scenario(lambda new: SECOND if new else FIRST, ("configmaps", "settings"), 0)


def at_second_revision(app):
    install(app, *FIRST)
    app.deploy()


def dry_run(app):
    app.chart("2.0.0", *SECOND)
    return {"goal": "deploy", "upload": app.deploy("--dry-run=server", "-o", "json")}


def edit(app, run):
    at_second_revision(app)
    return {"edits": [["ConfigMap/settings", "data.a", "3"]]}


def deploy(app, run):
    at_second_revision(app)
    return dry_run(app)


def undo(app, run):
    install(app, *FIRST)
    return {"goal": "undo", "undo": run(dry_run(app))}


def uninstall(app, run):
    at_second_revision(app)
    return {"goal": "uninstall", "confirm": ["uninstall"]}


@dataclass(frozen=True)
class Case:
    # Brings the release to revision 2, and returns the fields of the plan that writes revision 3.
    prepare: Callable
    # It makes at least this many writes, under either Helm.
    writes: int
    # The ConfigMaps afterwards, with their value.
    leaves: dict

    def check(self, app):
        found = app.objects("configmaps", "app.kubernetes.io/managed-by=Helm")
        assert {it["metadata"]["name"]: it.get("data", {}).get("a") for it in found} == self.leaves
        assert app.statuses() == (["superseded", "superseded", "deployed"] if self.leaves else [])


CASES = {
    "edit": Case(edit, 4, {"settings": "3", "old": None}),
    "deploy": Case(deploy, 7, {"settings": "2", "new": None}),
    "undo": Case(undo, 6, {"settings": "1", "old": None}),
    "uninstall": Case(uninstall, 7, {}),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_it_survives_sigkill_before_and_after_every_write(rig, proxy, app4, wait_for, case):
    def run(fields):
        plan, worker = rig.approved_plan(app4, **fields), rig.start_worker()
        assert wait_for(lambda: rig.ended(plan))["state"] == "succeeded"
        rig.kill(worker)
        return plan

    plan = rig.approved_plan(app4, **case.prepare(app4, run))

    outcome, restarts = rig.run_killed_around_each_write(proxy, plan)

    assert (outcome["state"], set(outcome["steps"])) == ("succeeded", {"succeeded"}), outcome
    assert restarts >= 2 * case.writes
    case.check(app4)
    app4.deploy("--no-hooks")


def disturbances():
    seeded = random.Random(13)
    for index, (name, case) in enumerate(CASES.items()):
        if os.environ.get("REFLOAT_TEST_INTERFERENCE") == "all":
            chosen = [(act, at) for act in ACTS for at in range(case.writes)]
        else:
            acts = (ACTS[(2 * index + each) % len(ACTS)] for each in range(2))
            chosen = [(act, seeded.randrange(case.writes - 2)) for act in acts]
        for act, at in chosen:
            major = seeded.choice([3, 4])
            yield pytest.param(case, act, at, major, id=f"{name}-{act}-{at}-helm{major}")


@pytest.mark.parametrize(("case", "act", "at", "major"), list(disturbances()))
def test_whatever_a_second_actor_does_only_what_was_approved_is_written(
    desk, new_app, monkeypatch, case, act, at, major
):
    release = desk(app := new_app(Helm(major)))

    def approved(fields):
        release.mirror()
        who = {"caller": release.proposer, "ref": app.id}
        if upload := fields.pop("upload", ""):
            fields["candidate"] = submit_candidate(**who, upload=upload.encode()).pk
        fields["edits"] = [Edit(*each) for each in fields.get("edits", ())]
        return release.approve(propose_plan(**who, reason="a test", timeout=20, **fields))

    plan = approved(case.prepare(app, lambda fields: release.run(approved(fields)).pk))
    actor, perform = SecondActor(release, SCENARIO, plan), writer.perform
    sent, accepted = [], []

    def interfere_then_perform(client, write):
        if len(sent) == at:
            actor.act(act, write)
        sent.append(write)
        if (reply := perform(client, write)).ok:
            accepted.append((len(sent) - 1, write))
        return reply

    monkeypatch.setattr(writer, "perform", interfere_then_perform)

    release.run(plan)

    print(plan.state, plan.error, plan.stale_changes, [(it.method, place_of(it)) for it in sent])
    assert len(sent) > at
    assert not plan.is_open
    assert "internal error" not in plan.error
    assert not any(each.startswith("pending") for each in app.statuses())
    assert app.statuses().count("deployed") <= 1
    check_only_approved_objects_were_written(plan, [write for _, write in accepted])
    # Closing the record, and deleting the records, is past the point where anything stops it.
    in_time = sent[at].method == "POST" or place_of(sent[at])[0] != "secrets"
    if actor.records is not None:
        later = [it for index, it in accepted if index > at and place_of(it)[0] != "secrets"]
        assert (later, actor.other_records()) == ([], actor.records)
        assert plan.state != "succeeded" or not in_time
    if actor.object:
        check_their_change_survives(app, plan, *actor.object)
    if act == "cancel":
        assert plan.state == ("cancelled" if in_time else "succeeded")
    if plan.state == "succeeded" and (in_time or act == "cancel"):
        case.check(app)
