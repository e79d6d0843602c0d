"""Whether a namespace's quotas have room for the new pods, summed over all workloads. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from recovery.predict.changes import Fate
from recovery.predict.podspec import is_ready, items, mapping, name_of
from recovery.predict.rollouts import Rollout
from recovery.predict.state import EndState
from releases.kube.identity import Identity, Json
from releases.kube.quantity import amount

_ZERO = Decimal(0)


@dataclass(frozen=True)
class Shortage:
    workload: Identity
    quota: str
    resource: str
    limit: str
    # Deleting the workloads that the plan prunes makes enough room.
    fixed_by_pruning: bool


def shortages(state: EndState) -> Iterator[Shortage]:
    for namespace, quotas in state.facts.quotas.items():
        for quota in quotas:
            identity = Identity("", "ResourceQuota", namespace, name_of(quota))
            after = state.after(identity) if identity in state.by_identity else quota
            if not is_scoped(quota):
                for resource, limit in mapping(after, "spec", "hard").items():
                    yield from _of_resource(state, quota, resource, str(limit))


def is_scoped(quota: Json) -> bool:
    """It counts only some pods."""
    return bool(items(quota, "spec", "scopes") or mapping(quota, "spec", "scopeSelector"))


def _of_resource(state: EndState, quota: Json, resource: str, limit: str) -> Iterator[Shortage]:
    def total(pods: tuple[Json, ...]) -> Decimal:
        return sum((usage(pod, resource) for pod in pods), _ZERO)

    def one_new(rollout: Rollout) -> Decimal:
        return usage(state.admission(rollout).pod or rollout.template, resource)

    def growth(rollout: Rollout) -> Decimal:
        return rollout.new_pods * one_new(rollout) - total(rollout.outdated)

    rollouts = state.rollouts_in(quota["metadata"]["namespace"])
    pruned = sum((total(it.pods) for it in rollouts if it.change.fate == Fate.DELETED), _ZERO)
    used = amount(mapping(quota, "status", "used").get(resource)) or _ZERO
    free = (amount(limit) or _ZERO) - used
    # Those that shrink come first: they make room for the others, which keep trying.
    for rollout in sorted((it for it in rollouts if it.change.after), key=growth):
        needed = growth(rollout)
        if rollout.outdated and not rollout.allowed_unavailable:
            # The first new pod starts beside all the old ones that are ready.
            unready = tuple(pod for pod in rollout.outdated if not is_ready(pod))
            needed = max(needed, one_new(rollout) - total(unready))
        if rollout.new_pods and one_new(rollout) and needed > free:
            fits = needed <= free + pruned
            yield Shortage(rollout.identity, name_of(quota), resource, limit, fits)
            if not fits:
                continue
        free -= growth(rollout)


def usage(pod: Json, resource: str) -> Decimal:
    """What one pod counts towards an entry of a quota, such as `requests.cpu`."""
    if resource in ("pods", "count/pods"):
        return Decimal(1)
    side, _, name = resource.partition(".")
    if side not in ("requests", "limits"):
        side, name = "requests", resource

    def asks(holder: Json) -> Decimal:
        # A request defaults to the limit.
        given = mapping(holder, "resources", "limits") | mapping(holder, "resources", side)
        return amount(given.get(name)) or _ZERO

    initial = items(pod, "spec", "initContainers")
    sidecars = [each for each in initial if mapping(each).get("restartPolicy") == "Always"]
    running = sum(map(asks, [*items(pod, "spec", "containers"), *sidecars]), _ZERO)
    return max([running, asks(mapping(pod, "spec")), *map(asks, initial)])
