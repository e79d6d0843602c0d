"""Passing running pods from a deleted workload to its successor."""

from recovery.execution.errors import StepFailed
from recovery.execution.run import Run
from recovery.recipes.labels import pod_labels
from recovery.steps.handover import ORPHANED_FROM, Handover, Labels
from releases.kube.builtin import CONTROLLER_REVISIONS, PODS, REPLICA_SETS
from releases.kube.client import MERGE_PATCH, Write
from releases.kube.discovery import ApiResource
from releases.kube.identity import Identity, Json
from releases.snapshots.reading import pods_of
from releases.workloads.selectors import Selector


def prepare(run: Run, mode: Handover, old: Json, new: Json, labels: Labels) -> None:
    """Between the delete and the create."""
    if mode == Handover.LABEL_PODS:
        # A new DaemonSet counts from generation 1 again, and would take old pods for current ones.
        _relabel_orphans(run, old, new, labels, {"pod-template-generation": None})
    elif mode != Handover.NONE:
        replica_sets = _orphans(run, REPLICA_SETS, old, new)
        stop = {"replicas": 0} if mode == Handover.STOP_REPLICA_SETS else None
        # A Deployment adopts a ReplicaSet by that one's own labels. Its pods keep their values,
        # or it would lose them.
        added = {key: value for key, value in labels.items() if key not in pod_labels(old)}
        for each in replica_sets:
            relabel(run, REPLICA_SETS, each, {**labels, ORPHANED_FROM: Identity.of(old).key}, stop)
            for pod in pods_of(run.client, each) if added else ():
                relabel(run, PODS, pod, added)
        if stop:
            run.wait(lambda: _still_running(run, replica_sets), may_stop=False)


def undo(run: Run, mode: Handover, old: Json, new: Json, labels: Labels) -> None:
    """Before the backup goes back, so that it adopts its pods again."""
    before = {key: value for key, value in pod_labels(old).items() if key in labels}
    if mode == Handover.LABEL_PODS:
        _relabel_orphans(run, old, new, before, {})
    elif before:
        for each in _orphans(run, REPLICA_SETS, old, new):
            relabel(run, REPLICA_SETS, each, before)


def relabel(
    run: Run, api: ApiResource, obj: Json, labels: Labels, spec: Json | None = None
) -> None:
    metadata = obj["metadata"]
    has = metadata.get("labels") or {}
    due = {key: value for key, value in labels.items() if has.get(key) != value}
    if not due and not (spec and any(obj["spec"].get(key) != spec[key] for key in spec)):
        return
    patch = {"metadata": {"uid": metadata["uid"], "labels": due}} | ({"spec": spec} if spec else {})
    path = api.path(metadata["namespace"], metadata["name"])
    reply = run.write(Write("PATCH", path, patch, MERGE_PATCH, {"fieldManager": "refloat"}))
    if not reply.ok and (now := run.read(path)) and now["metadata"]["uid"] == metadata["uid"]:
        raise StepFailed(reply.message)


def _relabel_orphans(run: Run, old: Json, new: Json, labels: Labels, for_pods: Labels) -> None:
    for pod in _orphans(run, PODS, old, new):
        relabel(run, PODS, pod, {**labels, **for_pods})
    for revision in _orphans(run, CONTROLLER_REVISIONS, old, new):
        relabel(run, CONTROLLER_REVISIONS, revision, labels)


def _orphans(run: Run, api: ApiResource, old: Json, new: Json) -> list[Json]:
    """Under either selector, since a worker may have died halfway through relabelling them."""
    selectors, owner = (old["spec"]["selector"], new["spec"]["selector"]), Identity.of(old)
    prefix = f"{owner.name}-"[:58]
    return [
        each
        for each in run.client.items(api.collection(owner.namespace))
        if not any(it.get("controller") for it in each["metadata"].get("ownerReferences") or ())
        and each["metadata"]["name"].startswith(prefix)
        and any(
            Selector.of(selector).matches(each["metadata"].get("labels") or {})
            for selector in selectors
        )
    ]


def _still_running(run: Run, replica_sets: list[Json]) -> str:
    names = [
        pod["metadata"]["name"]
        for each in replica_sets
        for pod in pods_of(run.client, each)
        if pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")
    ]
    return f"Waiting for the old pods to stop: {', '.join(names)}." if names else ""
