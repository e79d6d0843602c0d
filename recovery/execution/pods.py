"""Deleting a StatefulSet's pods where its own controller will not."""

from recovery.execution.run import Run
from releases.compare.writes import deletion
from releases.kube.builtin import PODS
from releases.kube.identity import Identity
from releases.workloads.objects import Workload
from releases.workloads.pods import Pod
from releases.workloads.snapshot import Snapshot


def replace_stuck_pod(run: Run, snapshot: Snapshot, identity: Identity) -> None:
    """The controller waits for a pod to be ready before replacing it, so one that never will be
    blocks the rollout for ever. At most one goes at a time."""
    workload = snapshot.get(identity, Workload)
    if workload is None or not workload.is_observed or not workload.strategy.rolls:
        return
    unready = [pod for pod in snapshot.pods_of(identity) if not pod.is_ready]
    if any(pod.terminating or snapshot.is_current(pod) for pod in unready):
        return
    for pod in sorted(unready, key=lambda each: each.ordinal):
        # A pod of the revision that served until now may merely be slow to come back.
        has_served = pod.labels.get("controller-revision-hash") == workload.settled_revision
        is_lost = not has_served or (pod.symptom and pod.symptom.hopeless)
        if is_lost and pod.ordinal >= workload.first_ordinal + workload.strategy.partition:
            delete_pod(run, pod)
            run.note(replaced=sorted({*run.notes.get("replaced", ()), pod.name}))
            return


def delete_pod(run: Run, pod: Pod) -> None:
    run.must(deletion(PODS.path_of(pod.identity), uid=pod.uid), tolerating=(404, 409))
