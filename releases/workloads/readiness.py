"""Whether an object has finished rolling out, judged from the object alone.

Stricter than `helm --wait`, which accepts a rollout that is under way: here no old pod remains.
Kinds without a rule of their own follow the conventions of kstatus.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from releases.kube.fields import children, value_at
from releases.kube.identity import Json, group_of


@dataclass(frozen=True, slots=True)
class Readiness:
    """`failed`: its controller has given up, so waiting will not help. `reason` is unmasked."""

    ready: bool
    failed: bool = False
    reason: str = ""
    # Its controller tries to create pods, and admission or a quota refuses them.
    pods_refused: bool = False
    # The condition by which its controller says that something is wrong, such as "Ready=False",
    # and the message with it. That can be about an earlier spec.
    reported: str = ""
    message: str = ""


READY = Readiness(ready=True)
PODS_REFUSED = "pods are refused"


def assess(obj: Json) -> Readiness:
    """An object that reports nothing about its readiness is ready."""
    if obj.get("metadata", {}).get("deletionTimestamp"):
        return _waiting("it is being deleted")
    rule = _RULES.get((group_of(obj.get("apiVersion", "")), obj.get("kind", "")))
    return (
        rule(obj, obj.get("spec") or {}, obj.get("status") or {}) if rule else _by_conventions(obj)
    )


def condition(obj: Json, type_: str) -> Json:
    """The status condition of that type, or an empty one."""
    # A custom resource's status can have any shape.
    conditions = children(value_at(obj, ("status", "conditions"))).values()
    return next((each for each in conditions if value_at(each, ("type",)) == type_), {})


def _holds(obj: Json, type_: str) -> bool:
    return condition(obj, type_).get("status") in ("True", True)


def _says(source: Json) -> str:
    return str(source.get("message") or source.get("reason") or "no reason is given")


def _waiting(reason: str) -> Readiness:
    return Readiness(ready=False, reason=reason)


def _failed(reason: str) -> Readiness:
    return Readiness(ready=False, failed=True, reason=reason)


_UNSEEN = _waiting("its controller has not seen the latest change yet")


def _unseen(obj: Json, status: Json) -> bool:
    return bool(status.get("observedGeneration", 0) < obj["metadata"].get("generation", 1))


def _deployment(obj: Json, spec: Json, status: Json) -> Readiness:
    if _unseen(obj, status):
        return _UNSEEN
    wanted = spec.get("replicas", 1)
    updated, available = status.get("updatedReplicas", 0), status.get("availableReplicas", 0)
    surplus = status.get("replicas", 0) - min(updated, wanted)
    if spec.get("paused"):
        # It will not roll until someone resumes it, so all that can be asked is that it serves.
        if available >= wanted:
            return Readiness(ready=True, reason="it is paused, so its pods are not replaced")
        return _waiting(f"it is paused with {available} of {wanted} pods available")
    if updated < wanted:
        lag = f"{updated} of {wanted} pods are updated"
    elif surplus > 0:
        lag = f"{surplus} old {'pod is' if surplus == 1 else 'pods are'} still running"
    elif available < wanted:
        lag = f"{available} of {wanted} pods are available"
    else:
        return READY
    if condition(obj, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        return _lagging(obj, f"its progress deadline has passed, and {lag}", failed=True)
    return _lagging(obj, lag)


def _lagging(obj: Json, lag: str, *, failed: bool = False) -> Readiness:
    if refused := _holds(obj, "ReplicaFailure"):
        lag += f", and {PODS_REFUSED}: {_says(condition(obj, 'ReplicaFailure'))}"
    return Readiness(ready=False, failed=failed, reason=lag, pods_refused=refused)


def _replica_set(obj: Json, spec: Json, status: Json) -> Readiness:
    if _unseen(obj, status):
        return _UNSEEN
    wanted, available = spec.get("replicas", 1), status.get("availableReplicas", 0)
    if available < wanted:
        return _lagging(obj, f"{available} of {wanted} pods are available")
    if status.get("replicas", 0) > wanted:
        return _waiting(f"it is still scaling down to {wanted}")
    return READY


def _stateful_set(obj: Json, spec: Json, status: Json) -> Readiness:
    if _unseen(obj, status):
        return _UNSEEN
    wanted, ready = spec.get("replicas", 1), status.get("readyReplicas", 0)
    if spec.get("minReadySeconds"):
        ready = status.get("availableReplicas", 0)
    if ready < wanted:
        return _waiting(f"{ready} of {wanted} pods are ready")
    if status.get("replicas", 0) > wanted:
        return _waiting(f"it is still scaling down to {wanted}")
    strategy = spec.get("updateStrategy") or {}
    if strategy.get("type") == "OnDelete":
        return READY
    due = max(wanted - (strategy.get("rollingUpdate") or {}).get("partition", 0), 0)
    if (updated := status.get("updatedReplicas", 0)) < due:
        return _waiting(f"{updated} of {due} pods are updated")
    return READY


def _daemon_set(obj: Json, spec: Json, status: Json) -> Readiness:
    if _unseen(obj, status):
        return _UNSEEN
    wanted = status.get("desiredNumberScheduled", 0)
    rolls = (spec.get("updateStrategy") or {}).get("type") != "OnDelete"
    if rolls and (updated := status.get("updatedNumberScheduled", 0)) < wanted:
        return _waiting(f"{updated} of {wanted} nodes run the updated pod")
    if (available := status.get("numberAvailable", 0)) < wanted:
        return _waiting(f"{available} of {wanted} nodes have an available pod")
    return READY


def _job(obj: Json, spec: Json, status: Json) -> Readiness:
    if _holds(obj, "Complete"):
        return READY
    for type_ in ("Failed", "FailureTarget"):
        if _holds(obj, type_):
            return _failed(f"it failed: {_says(condition(obj, type_))}")
    if spec.get("suspend"):
        return Readiness(ready=True, reason="it is suspended, so it does not run")
    return _waiting("it has not finished")


def _pod(obj: Json, spec: Json, status: Json) -> Readiness:
    phase = status.get("phase", "Pending")
    if phase == "Failed":
        return _failed(f"it failed: {_says(status)}" if status.get("reason") else "it failed")
    if phase == "Succeeded" or _holds(obj, "Ready"):
        return READY
    return _waiting("it is running but not ready" if phase == "Running" else "it has not started")


def _claim(obj: Json, spec: Json, status: Json) -> Readiness:
    phase = status.get("phase", "Pending")
    if phase == "Bound":
        return READY
    if phase == "Lost":
        return _failed("its volume is gone")
    # The binder names a provisioner as soon as it asks for a volume. Until then, a claim with a
    # class may be waiting for its first pod, and that pod's workload is what to wait on.
    annotations = obj["metadata"].get("annotations") or {}
    requested = any(key.endswith("kubernetes.io/storage-provisioner") for key in annotations)
    if spec.get("storageClassName") and not spec.get("volumeName") and not requested:
        return Readiness(ready=True, reason="no volume has been asked for yet")
    return _waiting("it is not bound to a volume")


def _definition(obj: Json, spec: Json, status: Json) -> Readiness:
    if (names := condition(obj, "NamesAccepted")).get("status") == "False":
        return _failed(f"its names are refused: {_says(names)}")
    return READY if _holds(obj, "Established") else _waiting("it is not established yet")


def _api_service(obj: Json, spec: Json, status: Json) -> Readiness:
    available = condition(obj, "Available")
    if available.get("status") == "False":
        return _reporting(_waiting(f"it is not available: {_says(available)}"), available)
    return READY if available else _UNSEEN


def _by_conventions(obj: Json) -> Readiness:
    ready, stalled, busy = (condition(obj, it) for it in ("Ready", "Stalled", "Reconciling"))
    seen = observed_generation(obj)
    # Flux starts an object at -1, with no conditions.
    reports = ready or stalled or busy or seen == -1
    if reports and seen is not None and seen < obj["metadata"].get("generation", 1):
        found = _UNSEEN
    elif _holds(obj, "Stalled"):
        found = _failed(f"it reports Stalled=True: {_says(stalled)}")
    elif ready and not _holds(obj, "Ready"):
        found = _waiting(f"it reports Ready={ready.get('status')}: {_says(ready)}")
    elif _holds(obj, "Reconciling"):
        found = _waiting(f"it reports Reconciling=True: {_says(busy)}")
    else:
        return READY
    if _holds(obj, "Stalled"):
        return _reporting(found, stalled)
    return _reporting(found, ready) if str(ready.get("status")) in ("False", "Unknown") else found


def observed_generation(obj: Json) -> int | None:
    """The generation that a custom resource's status is about; None if it does not say."""
    whole = value_at(obj, ("status", "observedGeneration"))
    seen = condition(obj, "Ready").get("observedGeneration", whole)
    return seen if isinstance(seen, int) else None


def status_written_at(obj: Json) -> str:
    return _written_at(obj, "f:status")


def may_predate_spec(obj: Json) -> bool | None:
    """Whether it reports `Ready` from before its spec last changed, and cannot say so itself.
    None if both were written within the same second."""
    has_changed = obj["metadata"].get("generation", 1) > 1
    if not (has_changed and condition(obj, "Ready")) or observed_generation(obj) is not None:
        return False
    status, spec = status_written_at(obj), _written_at(obj, "f:spec")
    return None if status == spec or not status else status < spec


def _written_at(obj: Json, part: str) -> str:
    entries = obj["metadata"].get("managedFields") or ()
    return max((it.get("time", "") for it in entries if part in it.get("fieldsV1", ())), default="")


def _reporting(readiness: Readiness, source: Json) -> Readiness:
    reported = f"{source['type']}={source['status']}"
    return replace(readiness, reported=reported, message=_says(source))


_RULES: dict[tuple[str, str], Callable[[Json, Json, Json], Readiness]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("", "ReplicationController"): _replica_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
    ("", "PersistentVolumeClaim"): _claim,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _definition,
    ("apiregistration.k8s.io", "APIService"): _api_service,
}
