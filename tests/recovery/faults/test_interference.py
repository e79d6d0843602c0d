"""A second actor acts just before one of a plan's writes, after the plan's last look.

By default a seeded sample runs. REFLOAT_TEST_INTERFERENCE=all runs every write of every recipe.
"""

import json
import os
import random
from contextlib import suppress

import pytest

from audit.keyring import unseal
from recovery.deciding import cancel_plan
from recovery.execution import writer
from recovery.stored.script import Script
from refloat.sandbox.api import ApiError
from refloat.sandbox.app import Helm
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.objects import config_map
from releases.compare.restoring import restorable
from tests.recovery.faults.scenarios import SCENARIOS

OBJECT_ACTS = ("edit", "delete", "replace")
HELM_ACTS = ("upgrade", "rollback", "uninstall")
ACTS = (*OBJECT_ACTS, *HELM_ACTS, "cancel")
# A recipe's writes to these are part of its approved step.
DEPENDANTS = ("pods", "replicasets", "controllerrevisions", "persistentvolumeclaims", "endpoints")
OWN_RECORD = "sh.helm.release.v1.app.v3"
MARK = {"labels": {"by": "hand"}}


def cases():
    seeded = random.Random(9)
    for index, (name, scenario) in enumerate(SCENARIOS.items()):
        if os.environ.get("REFLOAT_TEST_INTERFERENCE") == "all":
            # Some runs make one more write.
            chosen = [(act, at) for act in ACTS for at in range(scenario.writes + 1)]
        else:
            acts = (ACTS[(2 * index + each) % len(ACTS)] for each in range(2))
            chosen = [(act, seeded.randrange(scenario.writes - 2)) for act in acts]
        for act, at in chosen:
            major = seeded.choice([3, 4])
            yield pytest.param(scenario, act, at, major, id=f"{name}-{act}-{at}-helm{major}")


class SecondActor:
    def __init__(self, release, scenario, plan):
        self.release, self.app, self.scenario, self.plan = release, release.app, scenario, plan
        # What it left: an object's kind, name and UID (None once deleted), or Helm's records.
        self.object = self.records = None

    def act(self, act, write):
        if act in OBJECT_ACTS:
            getattr(self, act)(*self.target_of(write))
        elif act == "cancel":
            cancel_plan(caller=self.release.proposer, plan=self.plan, reason="a test")
        else:
            # Helm may fail on the same immutable field, and still writes a revision.
            with suppress(SandboxError):
                getattr(self, act)()
            self.records = self.other_records()

    def target_of(self, write):
        plural, name = (*place_of(write), None)[:2]
        if plural in ("secrets", *DEPENDANTS):
            return self.scenario.subject
        return plural, name or write.body["metadata"]["name"]

    def edit(self, kind, name):
        # There is nothing to edit between a delete and its create.
        with suppress(ApiError):
            edited = self.app.patch(kind, name, {"metadata": MARK})
            if "deletionTimestamp" not in edited["metadata"]:
                self.object = kind, name, edited["metadata"]["uid"]

    def delete(self, kind, name):
        if self.app.find(kind, name):
            with suppress(ApiError):
                self.app.delete(kind, name)
                self.object = kind, name, None

    def replace(self, kind, name):
        known = (each for new in (False, True) for each in self.scenario.manifests(new))
        body = self.app.find(kind, name) or next(
            it for it in known if it["metadata"]["name"] == name
        )
        self.delete(kind, name)
        body = restorable(body)
        body["metadata"] = {"name": name, **MARK}
        if kind == "services":
            body["spec"] = {"ports": [{"port": 80}]}
        self.object = kind, name, self.app.create(body)[0]["metadata"]["uid"]

    def upgrade(self):
        own = self.app.find("secret", OWN_RECORD)
        if own and own["metadata"]["labels"]["status"].startswith("pending"):
            self.app.delete("secret", OWN_RECORD)
        self.app.chart("3.0.0", *self.scenario.manifests(False), config_map("hotfix"))
        self.app.deploy("--no-hooks")

    def rollback(self):
        self.app.rollback(1, "--no-hooks")

    def uninstall(self):
        self.app.run_helm("uninstall", "app", "--no-hooks")

    def other_records(self):
        """Those that the plan has no business with, by UID."""
        own = self.plan.__class__.objects.get(pk=self.plan.pk).record_uid
        return {
            metadata["uid"]: metadata["resourceVersion"]
            for each in self.app.objects("secrets", "owner=helm,version>2")
            if (metadata := each["metadata"])["uid"] != own
        }


def place_of(write):
    return tuple(write.path.partition("/namespaces/")[2].split("/")[1:])


@pytest.mark.parametrize(("scenario", "act", "at", "major"), list(cases()))
def test_whatever_a_second_actor_does_only_what_was_approved_is_written(
    desk, new_app, monkeypatch, scenario, act, at, major
):
    release = desk(app := new_app(Helm(major)))
    release.breaks(scenario.manifests(False), scenario.manifests(True))
    scenario.then(app)
    plan = release.approve(release.propose(2, **scenario.choices, timeout=20))
    actor, perform = SecondActor(release, scenario, plan), writer.perform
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
    assert len(sent) > min(at, scenario.writes - 1)
    assert plan.state in ("succeeded", "failed", "cancelled", "stale")
    assert "internal error" not in plan.error
    assert not any(each.startswith("pending") for each in app.statuses())
    assert app.statuses().count("deployed") <= 1
    check_only_approved_objects_were_written(plan, [write for _, write in accepted])
    # The write that was on its way cannot be held back. No other may follow it.
    later = [it for index, it in accepted if index > at and place_of(it)[0] != "secrets"]
    in_time = len(sent) > at and sent[at].method != "PUT"
    if actor.records is not None:
        assert (later, actor.other_records()) == ([], actor.records)
        assert plan.state != "succeeded" or not in_time
    if act == "cancel" and len(sent) > at:
        assert plan.state == ("cancelled" if in_time else "succeeded")
        # A recreate whose delete was accepted is finished.
        assert app.find(*scenario.subject)
    if actor.object:
        check_their_change_survives(app, plan, *actor.object)
    if plan.state == "succeeded" and (in_time or act == "cancel" or len(sent) <= at):
        assert {each.verdict for each in release.survey().comparison.resources} == {"in_sync"}


def check_only_approved_objects_were_written(plan, writes):
    steps = Script.unsealed(bytes(plan.script)).steps
    approved = {(it.api.plural, it.identity.name) for it in steps if it.identity and it.writes}
    for write in writes:
        plural, name = (*place_of(write), None)[:2]
        name = name or write.body["metadata"]["name"]
        assert plural in ("secrets", *DEPENDANTS) or (plural, name) in approved


def check_their_change_survives(app, plan, kind, name, uid):
    live = app.find(kind, name)
    if uid is None:
        # It comes back only if the plan had deleted it too, in order to recreate it.
        recreated = plan.steps.filter(operation="recreate", notes__must_finish=True).exists()
        assert live is None or recreated
        return
    backups = [json.loads(unseal(each.payload)) for each in plan.backups.all()]
    copies = [each["metadata"] for each in (live, *backups) if each]
    assert any(it["uid"] == uid and it.get("labels", {}).get("by") == "hand" for it in copies)
