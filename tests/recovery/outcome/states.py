"""End states made by hand, for the rules' table tests."""

from copy import deepcopy
from dataclasses import replace

from recovery.predict.changes import Change, Fate
from recovery.predict.facts import ClusterFacts
from recovery.predict.state import EndState
from releases.kube.identity import Identity
from releases.workloads.expected import expected_in
from releases.workloads.objects import parse
from releases.workloads.pods import Event, Pod
from releases.workloads.snapshot import Snapshot
from releases.workloads.templates import PodTemplate

NAMESPACE = "shop"


def placed(obj):
    return obj and {**obj, "metadata": {**obj["metadata"], "namespace": NAMESPACE}}


def name_of(obj):
    return Identity.of(placed(obj))


def change(fate, before, after, **more):
    """Unless told otherwise, `before` is of the last good revision and `after` of the target."""
    more = {"last_good": before, "target": after} | more
    more |= {key: placed(more[key]) for key in ("last_good", "target")}
    identity = name_of(before or after or more["target"])
    return Change(identity, fate, placed(before), placed(after), **more)


def same(obj, **more):
    return change(Fate.UNCHANGED, obj, obj, **more)


def patched(before, after, **more):
    return change(Fate.PATCHED, before, after, **more)


def created(obj):
    return change(Fate.CREATED, None, obj)


def deleted(obj, **more):
    return change(Fate.DELETED, obj, None, **more)


def abandoned(live, target):
    return change(Fate.ABANDONED, live, live, target=target)


def pods_of(workload, *, count=None, first=0, waiting="", labels=None):
    """Ready, unless `waiting` gives the reason why their containers have not started."""
    kind, name, spec = workload["kind"], workload["metadata"]["name"], workload["spec"]
    template = spec["template"]
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": True}
    labels = template["metadata"]["labels"] | (labels or {})
    if kind == "Deployment":
        owner |= {"kind": "ReplicaSet", "name": f"{name}-abc"}
        labels["pod-template-hash"] = "abc"
    state = {"waiting": {"reason": waiting}} if waiting else {"running": {}}
    status = {
        "phase": "Pending" if waiting else "Running",
        "conditions": [{"type": "Ready", "status": str(not waiting)}],
        "containerStatuses": [
            {"name": each["name"], "state": state} for each in template["spec"]["containers"]
        ],
    }
    pods = []
    for ordinal in range(first, first + (spec.get("replicas", 1) if count is None else count)):
        pod, pod_spec = f"{name}-{ordinal}", deepcopy(template["spec"])
        for volume in (each["metadata"]["name"] for each in spec.get("volumeClaimTemplates", ())):
            claim = {"name": volume, "persistentVolumeClaim": {"claimName": f"{volume}-{pod}"}}
            pod_spec.setdefault("volumes", []).append(claim)
        metadata = {"name": pod, "uid": pod, "labels": labels, "ownerReferences": [owner]}
        pods.append(placed({"metadata": metadata, "spec": pod_spec, "status": status}))
    return pods


def snapshot_of(*objects, pods=(), made_from=None, **parts):
    """`made_from`: templates by pod name."""
    templates = {name: PodTemplate(raw) for name, raw in (made_from or {}).items()}
    typed = tuple(replace(it, made_from=templates.get(it.name)) for it in map(Pod.of, pods))
    found = {each.identity: each for each in map(parse, objects)}
    return Snapshot(namespace=NAMESPACE, objects=found, pods={NAMESPACE: typed}, **parts)


def failed_pull(image):
    about = Identity("", "Pod", NAMESPACE, "gone")
    return {NAMESPACE: (Event(about, "", "Failed", f'Failed to pull image "{image}"', 1, None),)}


def end_state(
    *changes, pods=None, outside=(), absent=(), hooks=(), later_hooks=(), objects=(), **facts
):
    """By default every workload that exists runs all its pods."""
    if pods is None:
        workloads = (each.before for each in changes if each.identity.group == "apps")
        pods = [pod for each in workloads if each for pod in pods_of(each)]
    parts = {key: facts.pop(key) for key in ("made_from", "events", "quotas") if key in facts}
    live = [*(each.before for each in changes if each.before), *map(placed, outside), *objects]
    good = {each.identity: each.last_good for each in changes if each.last_good}
    snapshot = snapshot_of(*live, pods=pods, expected=expected_in([good]), **parts)
    snapshot = replace(snapshot, objects=dict.fromkeys(map(name_of, absent)) | snapshot.objects)
    first, later = ({name_of(each): each for each in some} for some in (hooks, later_hooks))
    return EndState(NAMESPACE, changes, ClusterFacts(snapshot, **facts), first, later)
