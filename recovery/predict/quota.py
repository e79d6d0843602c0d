"""Whether a namespace's quotas have room for the new pods, summed over all workloads. Pure."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal

from recovery.predict.changes import Fate
from recovery.predict.rollouts import Rollout
from recovery.predict.state import EndState
from releases.kube.identity import Identity
from releases.kube.quantity import amount
from releases.workloads.objects import Quota
from releases.workloads.pods import Pod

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
    for quota in (each for quotas in state.snapshot.quotas.values() for each in quotas):
        after = state.after(quota.identity) if quota.identity in state.by_identity else quota
        if isinstance(after, Quota) and not quota.is_scoped:
            for resource, limit in after.hard.items():
                yield from _of_resource(state, quota, resource, limit)


def _of_resource(state: EndState, quota: Quota, resource: str, limit: str) -> Iterator[Shortage]:
    def total(pods: Iterable[Pod]) -> Decimal:
        return sum((pod.spec.usage(resource) for pod in pods), _ZERO)

    def one_new(rollout: Rollout) -> Decimal:
        return (state.admission(rollout).pod or rollout.template).usage(resource)

    def growth(rollout: Rollout) -> Decimal:
        return rollout.new_pods * one_new(rollout) - total(rollout.outdated)

    rollouts = state.rollouts_in(quota.identity.namespace)
    pruned = sum((total(it.pods) for it in rollouts if it.change.fate == Fate.DELETED), _ZERO)
    free = (amount(limit) or _ZERO) - (amount(quota.used.get(resource)) or _ZERO)
    # Those that shrink come first: they make room for the others, which keep trying.
    for rollout in sorted((it for it in rollouts if it.change.after), key=growth):
        needed = growth(rollout)
        if rollout.outdated and not rollout.allowed_unavailable:
            # The first new pod starts beside all the old ones that are ready.
            unready = (pod for pod in rollout.outdated if not pod.is_ready)
            needed = max(needed, one_new(rollout) - total(unready))
        if rollout.new_pods and one_new(rollout) and needed > free:
            fits = needed <= free + pruned
            yield Shortage(rollout.identity, quota.identity.name, resource, limit, fits)
            if not fits:
                continue
        free -= growth(rollout)
