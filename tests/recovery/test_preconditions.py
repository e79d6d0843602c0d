import pytest

from recovery.planning.timeouts import MAX_SECONDS, default_timeout
from recovery.steps.approved import ApprovedState
from releases.compare.drift import REPLICAS
from releases.compare.restoring import stable_state
from releases.kube.fields import with_value
from releases.kube.identity import Identity

APPROVED = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {
        "name": "web",
        "uid": "1",
        "annotations": {"charted": "a"},
        "managedFields": [{"manager": "helm", "fieldsV1": {"f:spec": {"f:other": {}}}}],
    },
    "spec": {"replicas": 2, "other": "a", "image": "v1"},
}
WEB = Identity.of(APPROVED)
IMAGE, NEW = ("spec", "image"), ("spec", "new")


def changed(path, value, manager=None, **entry):
    live, tree = with_value(APPROVED, path, value), {}
    for key in reversed(path):
        tree = {f"f:{key}": tree}
    entry |= {"manager": manager, "time": "2030-01-01T03:04:05Z", "fieldsV1": tree}
    entries = APPROVED["metadata"]["managedFields"] + [entry] * bool(manager)
    return with_value(live, ("metadata", "managedFields"), entries)


def objection(live, **approved):
    state = ApprovedState(uid="1", state=stable_state(APPROVED, APPROVED), **approved)
    return state.objection(WEB, live)


@pytest.mark.parametrize(
    ("live", "words"),
    [
        (changed(IMAGE, "hotfix", "kubectl-set"), "spec.image was set by kubectl-set at 03:04:05"),
        (changed(IMAGE, None), "spec.image was removed"),
        (changed(IMAGE, "mutated"), "spec.image was set by someone else"),
        (changed(NEW, "a", "argocd"), "spec.new was set by argocd"),
        (changed(("metadata", "annotations", "charted"), "b", "k9s"), "annotations.charted"),
        (changed(("metadata", "finalizers"), ["a/b"], "operator"), "metadata.finalizers"),
        (changed(("metadata", "uid"), "2", "kubectl-create"), "replaced by kubectl-create"),
        (changed(("metadata", "deletionTimestamp"), "now"), "Someone else deleted"),
        (None, "Someone else deleted"),
    ],
)
def test_a_change_is_named_with_its_author_and_without_its_value(live, words):
    assert words in objection(live)
    assert "hotfix" not in objection(live)


@pytest.mark.parametrize(
    "live",
    [
        APPROVED,
        changed(("status", "replicas"), 1, "operator"),
        changed(REPLICAS, 9, "kubectl", subresource="scale"),
        changed(("metadata", "annotations", "seen"), "now", "operator"),
        changed(("metadata", "labels", "app.kubernetes.io/managed-by"), "Helm", "helm"),
        changed(NEW, "a default"),
        changed(NEW, "a", "kube-controller-manager"),
        changed(IMAGE, "by an earlier step", "refloat"),
    ],
)
def test_what_no_person_decided_or_no_step_overwrites_does_not_count(live):
    assert objection(live) == ""


@pytest.mark.parametrize(("manager", "stops"), [("kubectl", True), ("keda", False)])
def test_a_step_that_sets_the_replicas_gives_way_to_a_person_only(manager, stops):
    live = changed(REPLICAS, 9, manager, subresource="scale")
    assert ("spec.replicas" in objection(live, replicas=2)) == stops


@pytest.mark.parametrize(
    ("controller", "kind", "deadline", "seconds"),
    [
        (None, "Job", None, 300),
        (60, "Job", 10, 300),
        (900, "Job", None, 900),
        (900, "Job", 3600, 3630),
        (None, "Pod", 600, 630),
        (None, "Job", "600", 300),
        (None, "Workflow", 600, 300),
        (None, "Job", 10**12, MAX_SECONDS),
    ],
)
def test_the_default_timeout_is_the_longest_that_anyone_allows(controller, kind, deadline, seconds):
    awaited = [{"kind": kind, "spec": {"activeDeadlineSeconds": deadline}}]
    assert default_timeout(300, controller, awaited) == seconds
