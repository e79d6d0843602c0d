"""Drafting is pure: these plans are made of values alone."""

from dataclasses import replace

import pytest

from access.refusals import BadInput, Conflict
from recovery.choices.available import Offer, ReleaseComparison
from recovery.choices.edits.edit import Edit
from recovery.goals.deploy import Deploy
from recovery.goals.finish import Finish
from recovery.goals.go_back import GoBack
from recovery.goals.goal import Hooks
from recovery.goals.registry import check_fields
from recovery.goals.request import Request
from recovery.goals.uninstall import Uninstall
from recovery.planning.draft import draft_plan
from recovery.planning.inputs import ClusterId, PlanInputs, StoredRevision
from recovery.steps.actions import Action
from refloat.sandbox.objects import config_map, secret, service
from releases.compare.result import Comparison, Resource, Style, Verdict
from releases.helm.manifest import Document
from releases.kube.discovery import ApiResource
from releases.kube.identity import Identity
from tests.recovery.planning.records import subject

SUBJECT = subject(config_map("new"), version=2)
FINISH = Finish(subject=SUBJECT, number=2, hooks=Hooks("upgrade"))
UNINSTALL = Uninstall(subject=SUBJECT, hooks=Hooks("delete"))


def resource(body, verdict, namespace="shop"):
    kind, name = body["kind"], body["metadata"]["name"]
    body = {**body, "metadata": {"name": name, "namespace": namespace}}
    live = {**body, "metadata": {**body["metadata"], "uid": name}}
    sides = (
        {"live": live}
        if verdict == Verdict.EXTRA
        else {"desired": body, "document": Document(body)}
    )
    api = ApiResource("v1", kind, f"{kind.lower()}s")
    return Resource(Identity("", kind, namespace, name), verdict, "", api, **sides)


NEW, OLD = resource(config_map("new"), Verdict.MISSING), resource(secret("old"), Verdict.EXTRA)


def offer(resource):
    first = Action.PRUNE if resource.verdict == Verdict.EXTRA else Action.CREATE
    return Offer({first: "", Action.ABANDON: ""}, first)


def inputs(goal, *resources, newest=2, **more):
    comparison = Comparison(goal.subject, Style(True, "helm"), resources)
    offers = {each.key: offer(each) for each in resources}
    compared = ReleaseComparison(
        comparison,
        2,
        goal.direction,
        offers,
        goal=goal.name,
        confirmation=goal.confirmation,
        **more,
    )
    stored = StoredRevision(newest, "uid", "failed") if newest else None
    return PlanInputs(
        goal=goal, compared=compared, cluster=ClusterId("a", "b"), namespace="shop", newest=stored
    )


def draft(inputs, actions=None, confirm=(), take_fields=(), skip_hooks=()):
    return draft_plan(
        inputs,
        actions=actions or {},
        confirm=confirm,
        take_fields=take_fields,
        skip_hooks=skip_hooks,
    )


@pytest.mark.parametrize(
    ("given", "confirm", "summary", "record", "operations"),
    [
        (
            inputs(FINISH, OLD, NEW),
            (),
            "Finish the upgrade of revision 2: create ConfigMap new, prune Secret old.",
            (3, "pending-upgrade", "finished revision 2"),
            "open_record create prune close_record",
        ),
        (
            inputs(GoBack(subject=SUBJECT, number=1, hooks=Hooks("rollback")), NEW),
            (),
            "Go back to revision 1: create ConfigMap new.",
            (3, "pending-rollback", "went back to revision 1"),
            "open_record create close_record",
        ),
        (
            inputs(GoBack(subject=SUBJECT, number=2)),
            (),
            "Record revision 2 as deployed again: only the record changes.",
            (3, "pending-rollback", "went back to revision 2"),
            "open_record close_record",
        ),
        (
            inputs(
                Deploy(subject=replace(SUBJECT, base=()), chart="app 1", is_outdated=False),
                NEW,
                newest=0,
            ),
            (),
            "Install the uploaded chart app 1: create ConfigMap new.",
            (1, "pending-install", "deployed the uploaded chart app 1"),
            "open_record create close_record",
        ),
        (
            inputs(UNINSTALL, OLD, resource(service("web"), Verdict.EXTRA)),
            ["uninstall"],
            "Uninstall the release: prune 2 resources.",
            (3, "pending-upgrade", "uninstalling"),
            "open_record prune prune delete_records",
        ),
    ],
)
def test_each_goal_gives_its_summary_record_and_steps(given, confirm, summary, record, operations):
    made = draft(given, confirm=confirm)

    opening = made.steps[0]
    assert (made.summary, (opening.revision, opening.status, opening.summary)) == (summary, record)
    assert [step.operation for step in made.steps] == operations.split()


def test_a_resource_is_named_by_key_or_by_kind_and_name_and_the_digest_follows_the_choice():
    given = inputs(FINISH, NEW, OLD)

    by_key, by_name = (draft(given, {name: "abandon"}) for name in (NEW.key, "configmap/new"))

    assert by_key.digest == by_name.digest != draft(given).digest
    assert "ConfigMap" not in by_name.steps[0].manifest


TWIN = resource(config_map("new"), Verdict.MISSING, "other")


@pytest.mark.parametrize(
    ("given", "choices", "refusal", "words"),
    [
        (inputs(FINISH, NEW), {"actions": {"Secret/new": "create"}}, BadInput, "No resource has"),
        (
            inputs(FINISH, NEW),
            {"actions": {NEW.key: "patch"}},
            BadInput,
            "Available: create, abandon",
        ),
        (
            inputs(FINISH, NEW),
            {"actions": {NEW.key: "create", "ConfigMap/new": "abandon"}},
            BadInput,
            "twice",
        ),
        (
            inputs(FINISH, NEW, TWIN),
            {"confirm": ["ConfigMap/new"]},
            BadInput,
            f"{TWIN.key}.*{NEW.key}",
        ),
        (
            inputs(FINISH, NEW),
            {"take_fields": ["ConfigMap/new"]},
            BadInput,
            "no fields that a patch",
        ),
        (inputs(FINISH, NEW), {"skip_hooks": ["migrate"]}, BadInput, "no hook 'migrate'"),
        (inputs(FINISH, NEW), {"confirm": ["uninstall"]}, BadInput, "No resource has"),
        (inputs(UNINSTALL, OLD), {}, BadInput, r"Confirm it \('uninstall'\)"),
        (inputs(FINISH, NEW, obstacles=("Not now.",)), {}, Conflict, "Not now."),
    ],
)
def test_choices_are_refused(given, choices, refusal, words):
    with pytest.raises(refusal, match=words):
        draft(given, **choices)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"goal": "repair"}, "Choose from: deploy, undo, uninstall"),
        ({"goal": "deploy"}, "needs `candidate`"),
        ({"goal": "undo"}, "needs `undo`"),
        ({"goal": "uninstall", "target": 1}, "takes no `target`"),
        ({"undo": 1}, "takes no `undo`"),
        ({"target": 1, "candidate": "a"}, "not both"),
        ({"goal": "deploy", "candidate": "a", "edits": (Edit("a", "b"),)}, "stored revision"),
    ],
)
def test_a_request_with_the_wrong_fields_is_refused(fields, words):
    with pytest.raises(BadInput, match=words):
        check_fields(Request("a/b/c", **fields))
