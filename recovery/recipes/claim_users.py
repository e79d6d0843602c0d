"""What mounts a claim."""

import re
from collections.abc import Collection

from releases.kube.builtin import PODS
from releases.kube.client import KubeClient
from releases.kube.discovery import ApiResource
from releases.kube.identity import Identity, Json
from releases.snapshots.reading import pods_of
from releases.workloads.pods import Pod
from releases.workloads.templates import PodTemplate

# The kinds that can be stopped and started again without losing anything.
STOPPABLE = {
    "Deployment": ApiResource("apps/v1", "Deployment", "deployments"),
    "StatefulSet": ApiResource("apps/v1", "StatefulSet", "statefulsets"),
    "CronJob": ApiResource("batch/v1", "CronJob", "cronjobs"),
}


def pod_spec(obj: Json | None) -> Json:
    return PodTemplate.of(obj).spec


def mounts(obj: Json, claims: Collection[str]) -> bool:
    template = PodTemplate.of(obj)
    return any(name in claims for name in template.claims.values()) or any(
        is_claim_of(obj["metadata"]["name"], each, claim)
        for each in template.claim_templates
        for claim in claims
    )


def is_claim_of(stateful_set: str, template: str, claim: str) -> bool:
    return bool(re.fullmatch(rf"{re.escape(f'{template}-{stateful_set}')}-\d+", claim))


def pods_mounting(client: KubeClient, namespace: str, claims: Collection[str]) -> list[Json]:
    return [pod for pod in client.items(PODS.collection(namespace)) if mounts(pod, claims)]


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
        pod.raw
        for pod in map(Pod.of, pods_mounting(client, namespace, claims))
        if pod.is_active
        and pod.uid not in known
        and not (pod.workload.kind == "Job" and pod.workload.name.startswith(scheduled))
    ]
    return [str(name) for each in (*workloads, *pods) if (name := Identity.of(each)) not in writers]
