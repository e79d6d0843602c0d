"""A DaemonSet never looks ready while one of its nodes is down, whatever a plan does."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from recovery.predict.podspec import is_active, is_ready, items, labels_of, mapping
from recovery.predict.strategy import allowed_unavailable, rolls
from releases.diagnosis.workloads import pods_of
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import ApiResource
from releases.kube.identity import Json

NODES = ApiResource("v1", "Node", "nodes", namespaced=False)
_AFFINITY = ("spec", "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def node_of(pod: Json) -> str:
    """A DaemonSet's pod names its node before it is scheduled."""
    pinned = (
        name
        for term in items(pod, *_AFFINITY, "nodeSelectorTerms")
        for match in items(term, "matchFields")
        for name in items(match, "values")
    )
    return str(pod["spec"].get("nodeName") or next(pinned, ""))


def dead_nodes(client: KubeClient, pods: Iterable[Json]) -> frozenset[str]:
    """Of the nodes of these pods. One that Refloat may not read counts as alive."""
    dead = set()
    for name in {node_of(pod) for pod in pods if not (is_ready(pod) and is_active(pod))} - {""}:
        with suppress(KubeError):
            node = client.get(NODES.path("", name))
            if node is None or not is_ready(node):
                dead.add(name)
    return frozenset(dead)


def ready_on_live_nodes(client: KubeClient, daemon_set: Json) -> str:
    """If only dead nodes keep it from being ready, a sentence that says so."""
    try:
        pods = pods_of(client, daemon_set)
    except KubeError:
        return ""
    return ready_apart_from(daemon_set, pods, dead_nodes(client, pods))


def ready_apart_from(daemon_set: Json, pods: Sequence[Json], dead: Collection[str]) -> str:
    metadata, status = daemon_set["metadata"], mapping(daemon_set, "status")
    wanted = status.get("desiredNumberScheduled", 0)
    others = [pod for pod in pods if node_of(pod) not in dead]
    if (
        not dead
        or status.get("observedGeneration") != metadata["generation"]
        or len(others) < max(wanted - len(dead), 1)
        or not all(is_ready(pod) and is_active(pod) for pod in others)
    ):
        return ""
    text = f"Ready on every node except {', '.join(sorted(dead))} (not ready)."
    generation = mapping(metadata, "annotations").get("deprecated.daemonset.template.generation")
    old = [pod for pod in others if labels_of(pod).get("pod-template-generation") != generation]
    if not old or not rolls(daemon_set):
        return text
    if not 0 < allowed_unavailable(daemon_set, wanted) <= len(dead):
        return ""
    return (
        f"{text} That uses up its maxUnavailable, so {len(old)} of its pods keep the old template "
        "until the node is back or is deleted."
    )
