"""A pod's status as kubectl would describe it. Pure."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from releases.kube.fields import mapping_at
from releases.kube.identity import Identity
from releases.workloads.pods import Container, Pod


@dataclass(frozen=True)
class PodStatus:
    namespace: str
    name: str
    # Such as "Deployment web".
    owner: str
    is_hook: bool
    state: str
    ready: bool
    restarts: int
    # Why it is not ready; empty if it is, or has completed.
    problem: str
    node: str
    created_at: datetime | None
    containers: tuple[Container, ...]


def describe_pod(pod: Pod, owner: Identity, is_hook: bool, mask: Callable[[str], str]) -> PodStatus:
    return PodStatus(
        namespace=pod.identity.namespace,
        name=pod.name,
        owner=str(owner),
        is_hook=is_hook,
        state=_state(pod),
        ready=pod.is_ready,
        restarts=sum(each.restarts for each in pod.containers),
        problem=mask(f"It {pod.symptom.text.rstrip('.')}.") if pod.symptom else "",
        node=pod.node,
        created_at=pod.created_at,
        containers=pod.containers,
    )


def _state(pod: Pod) -> str:
    if pod.terminating or pod.phase == "Succeeded":
        return "Terminating" if pod.terminating else "Completed"
    failing = (each for each in pod.containers if each.failing and each.reason)
    reasons = (f"{'Init:' * each.is_init}{each.reason}" for each in failing)
    return str(mapping_at(pod.raw, "status").get("reason") or next(reasons, pod.phase))
