"""What mounts a claim."""

import re
from collections.abc import Collection, Iterator

from releases.diagnosis.workloads import pods_of
from releases.kube.builtin import PODS
from releases.kube.client import KubeClient
from releases.kube.discovery import ApiResource
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json

# The kinds that can be stopped and started again without losing anything.
STOPPABLE = {
    "Deployment": ApiResource("apps/v1", "Deployment", "deployments"),
    "StatefulSet": ApiResource("apps/v1", "StatefulSet", "statefulsets"),
    "CronJob": ApiResource("batch/v1", "CronJob", "cronjobs"),
}


def pod_spec(obj: Json | None) -> Json:
    """Of a pod, or of a workload's template."""
    spec: Json = value_at(obj, ("spec", "jobTemplate", "spec")) or value_at(obj, ("spec",))
    return value_at(spec, ("template", "spec")) or spec


def mounts(obj: Json, claims: Collection[str]) -> bool:
    volumes = pod_spec(obj).get("volumes") or ()
    named = (value_at(each, ("persistentVolumeClaim", "claimName")) for each in volumes)
    return any(name in claims for name in named) or any(
        is_claim_of(obj["metadata"]["name"], template["metadata"]["name"], claim)
        for template in obj["spec"].get("volumeClaimTemplates") or ()
        for claim in claims
    )


def is_claim_of(stateful_set: str, template: str, claim: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(f'{template}-{stateful_set}')}-\d+", claim))


def pods_mounting(client: KubeClient, namespace: str, claims: Collection[str]) -> list[Json]:
    return [pod for pod in client.items(PODS.collection(namespace)) if mounts(pod, claims)]


def has_finished(pod: Json) -> bool:
    return value_at(pod, ("status", "phase")) in ("Succeeded", "Failed")


def other_users(
    client: KubeClient, namespace: str, claims: Collection[str], writers: Collection[Identity]
) -> list[str]:
    """What mounts the claims, or will when it next starts a pod, and is not one of `writers`."""
    apis = (*STOPPABLE.values(), ApiResource("apps/v1", "DaemonSet", "daemonsets"))
    listed = (each for api in apis for each in client.items(api.collection(namespace)))
    workloads = [each for each in listed if mounts(each, claims)]
    known = {pod["metadata"]["uid"] for each in workloads for pod in pods_of(client, each)}
    scheduled = tuple(f"{it['metadata']['name']}-" for it in workloads if it["kind"] == "CronJob")
    pods = [
        pod
        for pod in pods_mounting(client, namespace, claims)
        if not (has_finished(pod) or _is_terminating(pod) or pod["metadata"]["uid"] in known)
        and not any(job.startswith(scheduled) for job in _jobs_of(pod))
    ]
    return [str(name) for each in (*workloads, *pods) if (name := Identity.of(each)) not in writers]


def _jobs_of(pod: Json) -> Iterator[str]:
    return (
        it["name"] for it in pod["metadata"].get("ownerReferences") or () if it["kind"] == "Job"
    )


def _is_terminating(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"]
