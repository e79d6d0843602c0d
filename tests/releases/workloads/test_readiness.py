import pytest

from releases.workloads.readiness import assess

GROUPS = {
    "Job": "batch/v1",
    "Pod": "v1",
    "PersistentVolumeClaim": "v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
}
READY, WAITING, FAILED = (True, False), (False, False), (False, True)


def made(kind, spec=None, metadata=None, **status):
    return {
        "apiVersion": GROUPS.get(kind, "apps/v1"),
        "kind": kind,
        "metadata": {"name": "it", "generation": 2, **(metadata or {})},
        "spec": spec or {},
        "status": {"observedGeneration": 2, **status},
    }


def holds(type_, status="True", **more):
    return {"conditions": [{"type": type_, "status": status, **more}]}


def deployment(replicas, updated, available, spec=None, **status):
    counts = {"replicas": replicas, "updatedReplicas": updated, "availableReplicas": available}
    return made("Deployment", {"replicas": 3, **(spec or {})}, **counts, **status)


def stateful(ready, updated, replicas=3, **spec):
    counts = {"replicas": replicas, "readyReplicas": ready, "updatedReplicas": updated}
    return made("StatefulSet", {"replicas": 3, **spec}, **counts)


def daemons(updated, available, **spec):
    counts = {"updatedNumberScheduled": updated, "numberAvailable": available}
    return made("DaemonSet", spec, desiredNumberScheduled=2, **counts)


def claim(phase, annotations=None, **spec):
    return made("PersistentVolumeClaim", spec, {"annotations": annotations}, phase=phase)


LATE = holds("Progressing", "False", reason="ProgressDeadlineExceeded")
PARTITION = {"rollingUpdate": {"partition": 2}}
ASKED = {"volume.kubernetes.io/storage-provisioner": "disks"}
TABLE = {
    "rolled out": (deployment(3, 3, 3), READY),
    "scaled to zero": (deployment(0, 0, 0, {"replicas": 0}), READY),
    "status of the generation before": (deployment(3, 3, 3, observedGeneration=1), WAITING),
    "only old pods are available": (deployment(4, 1, 3), WAITING),
    "an old pod remains": (deployment(4, 3, 4), WAITING),
    "still scaling down": (deployment(5, 5, 5), WAITING),
    "updated but unavailable": (deployment(3, 3, 2), WAITING),
    "past its deadline": (deployment(4, 1, 3, **LATE), FAILED),
    "an earlier rollout's deadline": (deployment(4, 1, 3, observedGeneration=1, **LATE), WAITING),
    "paused and serving": (deployment(3, 0, 3, {"paused": True}), READY),
    "paused and not serving": (deployment(3, 0, 1, {"paused": True}), WAITING),
    "stateful and rolled out": (stateful(3, 3), READY),
    "stateful between two pods": (stateful(3, 2), WAITING),
    "stateful with a pod down": (stateful(2, 3), WAITING),
    "stateful scaling down": (stateful(4, 4, replicas=4), WAITING),
    "stateful within minReadySeconds": (stateful(3, 3, minReadySeconds=5), WAITING),
    "partition reached": (stateful(3, 1, updateStrategy=PARTITION), READY),
    "partition not reached": (stateful(3, 0, updateStrategy=PARTITION), WAITING),
    "stateful on delete": (stateful(3, 0, updateStrategy={"type": "OnDelete"}), READY),
    "daemons rolled out": (daemons(2, 2), READY),
    "daemons outdated": (daemons(1, 2), WAITING),
    "daemons unavailable": (daemons(2, 1), WAITING),
    "daemons on delete": (daemons(0, 2, updateStrategy={"type": "OnDelete"}), READY),
    "replica set short": (made("ReplicaSet", {"replicas": 2}, availableReplicas=1), WAITING),
    "replica set full": (made("ReplicaSet", replicas=1, availableReplicas=1), READY),
    "job running": (made("Job", active=1), WAITING),
    "job retrying": (made("Job", failed=1), WAITING),
    "job complete": (made("Job", **holds("Complete")), READY),
    "job failed": (made("Job", **holds("Failed")), FAILED),
    "job suspended": (made("Job", {"suspend": True}), READY),
    "pod ready": (made("Pod", phase="Running", **holds("Ready")), READY),
    "pod unready": (made("Pod", phase="Running", **holds("Ready", "False")), WAITING),
    "pod done": (made("Pod", phase="Succeeded"), READY),
    "pod failed": (made("Pod", phase="Failed"), FAILED),
    "claim bound": (claim("Bound"), READY),
    "claim awaits a first consumer": (claim("Pending", storageClassName="late"), READY),
    "claim being provisioned": (claim("Pending", ASKED, storageClassName="late"), WAITING),
    "claim without a class": (claim("Pending"), WAITING),
    "claim lost": (claim("Lost"), FAILED),
    "kind established": (made("CustomResourceDefinition", **holds("Established")), READY),
    "kind just created": (made("CustomResourceDefinition"), WAITING),
    "kind taken": (made("CustomResourceDefinition", **holds("NamesAccepted", "False")), FAILED),
    "being deleted": (made("Anything", metadata={"deletionTimestamp": "2030-01-01"}), WAITING),
    "a custom namesake": (made("Deployment") | {"apiVersion": "example.com/v1"}, READY),
    "custom and ready": (made("Key", **holds("Ready")), READY),
    "custom and not ready": (made("Key", **holds("Ready", "False")), WAITING),
    "custom and unsure": (made("Key", **holds("Ready", "Unknown")), WAITING),
    "custom, ready before": (made("Key", **holds("Ready", observedGeneration=1)), WAITING),
    "custom and stalled": (made("Key", **holds("Stalled")), FAILED),
    "custom, stalled before": (made("Key", observedGeneration=1, **holds("Stalled")), WAITING),
    "custom, never reconciled": (made("Key", observedGeneration=-1), WAITING),
    "custom without conditions": (made("Key", observedGeneration=1), READY),
    "custom with odd conditions": (made("Key", conditions=["Ready"]), READY),
    "custom with a word as status": (made("Key") | {"status": "fine"}, READY),
}


@pytest.mark.parametrize(("obj", "expected"), TABLE.values(), ids=TABLE)
def test_readiness(obj, expected):
    readiness = assess(obj)
    assert (readiness.ready, readiness.failed) == expected
    assert readiness.ready or readiness.reason


def test_refused_pods_are_a_value_even_after_the_deadline():
    refused = holds("ReplicaFailure")["conditions"]

    assert assess(deployment(0, 0, 0, conditions=refused)).pods_refused
    assert assess(deployment(0, 0, 0, conditions=refused + LATE["conditions"])).pods_refused
    assert not assess(deployment(0, 0, 0, **LATE)).pods_refused
