"""How a workload's controller replaces pods. Pure."""

import math

from recovery.predict.podspec import mapping
from recovery.recipes.rollout import rolls as rolls
from releases.kube.fields import value_at
from releases.kube.identity import Json


def allowed_unavailable(workload: Json, wanted: int) -> int:
    """How many pods it stops before it waits for a new one to be ready."""
    strategy = mapping(workload, "spec", "strategy") or mapping(workload, "spec", "updateStrategy")
    rolling = mapping(strategy, "rollingUpdate")
    if strategy.get("type") == "Recreate":
        return wanted
    if workload["kind"] == "Deployment":
        allowed = math.floor(_share(rolling.get("maxUnavailable", "25%"), wanted))
        return allowed if _share(rolling.get("maxSurge", "25%"), wanted) else max(allowed, 1)
    return math.ceil(_share(rolling.get("maxUnavailable", 1), wanted))


def replicas_of(workload: Json | None) -> int:
    if workload is None:
        return 0
    if workload["kind"] == "DaemonSet":
        count = value_at(workload, ("status", "desiredNumberScheduled"))
    else:
        count = value_at(workload, ("spec", "replicas"))
    return count if isinstance(count, int) else 1


def ordinals_of(stateful_set: Json | None) -> range:
    start = value_at(stateful_set, ("spec", "ordinals", "start"))
    start = start if isinstance(start, int) else 0
    return range(start, start + replicas_of(stateful_set))


def first_updated_ordinal(stateful_set: Json) -> int:
    partition = value_at(stateful_set, ("spec", "updateStrategy", "rollingUpdate", "partition"))
    return ordinals_of(stateful_set).start + (partition if isinstance(partition, int) else 0)


def _share(amount: object, whole: int) -> float:
    if isinstance(amount, str) and amount.removesuffix("%").isdecimal():
        return int(amount.removesuffix("%")) * whole / 100
    return amount if isinstance(amount, int) else 0
