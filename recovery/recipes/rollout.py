"""What a new pod template does to a workload's running pods. Pure."""

from releases.compare.drift import REPLICAS
from releases.compare.result import Resource
from releases.kube.fields import restored, value_at
from releases.kube.identity import Json
from releases.workloads import kinds
from releases.workloads.strategy import Strategy


def rolls(workload: Json) -> bool:
    return Strategy.of(workload).rolls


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
    elif Strategy.of(desired).stops_all_first:
        why = "its strategy is Recreate"
    elif kind == kinds.DEPLOYMENT and max_unavailable(desired) >= chart_replicas(desired):
        why = "its strategy lets all of them be unavailable at once"
    else:
        return ""
    return f"{resource.identity} is down while its pods are replaced: {why}."


def chart_replicas(deployment: Json | None) -> int:
    return value_at(deployment, ("spec", "replicas")) or 1


def max_surge(deployment: Json | None) -> int:
    return Strategy.of(deployment).surge(chart_replicas(deployment))


def max_unavailable(deployment: Json | None) -> int:
    return Strategy.of(deployment).unavailable(chart_replicas(deployment))
