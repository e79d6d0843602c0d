"""What a new pod template does to a workload's running pods. Pure."""

import math

from recovery.steps import kinds
from releases.compare.drift import REPLICAS
from releases.compare.result import Resource
from releases.kube.fields import restored, value_at
from releases.kube.identity import Json


def rolls(workload: Json) -> bool:
    on_delete = value_at(workload, ("spec", "updateStrategy", "type")) == "OnDelete"
    return not on_delete and not value_at(workload, ("spec", "paused"))


def old_pods_stay(resource: Resource) -> str:
    is_paused = kinds.kind_of(resource.identity) == kinds.DEPLOYMENT
    until = "it is resumed" if is_paused else "they are deleted"
    return f"The pods of {resource.identity} keep the old template until {until}."


def rollout_outage(resource: Resource) -> str:
    """By the chart's replica count, since an autoscaler's must not change a plan."""
    written, kind = resource.replacement or resource.patch, kinds.kind_of(resource.identity)
    desired = (
        restored(written.result, resource.desired, [REPLICAS]) if written else resource.desired
    )
    replicas = value_at(desired, ("spec", "replicas"))
    if kind == kinds.STATEFUL_SET and replicas == 1:
        why = "it has only one"
    elif value_at(desired, ("spec", "strategy", "type")) == "Recreate":
        why = "its strategy is Recreate"
    elif kind == kinds.DEPLOYMENT and max_unavailable(desired) >= chart_replicas(desired):
        why = "its strategy lets all of them be unavailable at once"
    else:
        return ""
    return f"{resource.identity} is down while its pods are replaced: {why}."


def chart_replicas(deployment: Json | None) -> int:
    return value_at(deployment, ("spec", "replicas")) or 1


def max_surge(deployment: Json | None) -> int:
    return math.ceil(_in_pods(deployment, "maxSurge"))


def max_unavailable(deployment: Json | None) -> int:
    """The controller makes it one if neither limit would let a rollout start."""
    return math.floor(_in_pods(deployment, "maxUnavailable")) or int(not max_surge(deployment))


def _in_pods(deployment: Json | None, limit: str) -> float:
    value = value_at(deployment, ("spec", "strategy", "rollingUpdate", limit))
    if isinstance(value, int):
        return value
    return int((value or "25%").removesuffix("%")) * chart_replicas(deployment) / 100
