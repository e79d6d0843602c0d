"""Deleting a StatefulSet's pods where its own controller will not."""

from recovery.execution.run import Run
from releases.compare.writes import deletion
from releases.diagnosis.pods import symptom_of
from releases.diagnosis.workloads import pods_of
from releases.kube.builtin import PODS
from releases.kube.fields import value_at
from releases.kube.identity import Json
from releases.kube.readiness import condition


def replace_stuck_pod(run: Run, stateful_set: Json) -> None:
    """The controller waits for a pod to be ready before replacing it, so one that never will be
    blocks the rollout for ever. At most one goes at a time."""
    status, strategy = stateful_set.get("status") or {}, stateful_set["spec"]["updateStrategy"]
    is_seen = status.get("observedGeneration") == stateful_set["metadata"]["generation"]
    if not is_seen or strategy.get("type") == "OnDelete":
        return
    unready = [pod for pod in pods_of(run.client, stateful_set) if not is_ready(pod)]
    if any(is_terminating(pod) or _revision(pod) == status["updateRevision"] for pod in unready):
        return
    partition = value_at(strategy, ("rollingUpdate", "partition")) or 0
    for pod in sorted(unready, key=_ordinal):
        symptom = symptom_of(pod)
        # A pod of the revision that served until now may merely be slow to come back.
        is_lost = _revision(pod) != status.get("currentRevision") or (symptom and symptom.hopeless)
        if is_lost and _ordinal(pod) >= partition:
            delete_pod(run, pod)
            run.note(replaced=sorted({*run.notes.get("replaced", ()), pod["metadata"]["name"]}))
            return


def delete_pod(run: Run, pod: Json) -> None:
    metadata = pod["metadata"]
    path = PODS.path(metadata["namespace"], metadata["name"])
    run.must(deletion(path, uid=metadata["uid"]), tolerating=(404, 409))


def is_ready(pod: Json) -> bool:
    return condition(pod, "Ready").get("status") == "True" and not is_terminating(pod)


def is_terminating(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]


def _revision(pod: Json) -> object:
    return value_at(pod, ("metadata", "labels", "controller-revision-hash"))


def _ordinal(pod: Json) -> int:
    return int(pod["metadata"]["name"].rpartition("-")[2])
