"""End states made by hand, for the rules' table tests."""

from copy import deepcopy

from recovery.predict.changes import Change, Fate
from recovery.predict.facts import ClusterFacts
from recovery.predict.state import EndState
from releases.kube.identity import Identity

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


def end_state(*changes, pods=None, outside=(), absent=(), hooks=(), **facts):
    """By default every workload that exists runs all its pods."""
    if pods is None:
        workloads = (each.before for each in changes if each.identity.group == "apps")
        pods = [pod for each in workloads if each for pod in pods_of(each)]
    objects = {name_of(each): placed(each) for each in outside}
    objects |= dict.fromkeys(map(name_of, absent))
    objects |= facts.pop("objects", {})
    known = ClusterFacts(pods={NAMESPACE: tuple(pods)}, objects=objects, **facts)
    return EndState(NAMESPACE, changes, known, {name_of(each): each for each in hooks})
