"""What must be pruned before the new workloads can be ready. The rest is pruned later. Pure."""

from recovery.predict.changes import Change, Fate
from recovery.predict.quota import shortages
from recovery.predict.rules.pods import is_policy
from recovery.predict.state import EndState
from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import Claim

_RESTRICTIONS = ("NetworkPolicy", "HorizontalPodAutoscaler", "PodDisruptionBudget")


def pruned_first(state: EndState) -> dict[Identity, str]:
    """With the reason, for a workload. An object that only restricts others needs none."""
    short = {each.workload.namespace: each for each in shortages(state) if each.fixed_by_pruning}
    first = {}
    for old in state.changes:
        name = old.identity
        if old.fate != Fate.DELETED:
            continue
        if is_policy(name) or name.kind in _RESTRICTIONS:
            first[name] = ""
        elif old.kind in kinds.WORKLOADS:
            reasons = [_conflict(state, old, new) for new in state.of_kind(*kinds.WORKLOADS)]
            if shortage := short.get(name.namespace):
                reasons.append(f"{shortage.workload} needs its room in the quota {shortage.quota}")
            if why := next(filter(None, reasons), ""):
                first[name] = why
    return first


def _conflict(state: EndState, old: Change, new: Change) -> str:
    together = old.last_good is not None and new.last_good is not None
    if new.after is None or new.fate == Fate.ABANDONED or together:
        return ""
    before, after = old.template_before, new.template_after
    if before.host_ports & after.host_ports:
        return f"{new.identity} needs its host port"
    if (namespace := new.identity.namespace) != old.identity.namespace:
        return ""
    for name in sorted({*before.claims.values()} & {*after.claims.values()}):
        claim = state.after(Identity(*kinds.CLAIM, namespace, name))
        if not (isinstance(claim, Claim) and claim.is_shared):
            return f"{new.identity} needs its claim {name}"
    if before.keeps_away_from(after.labels) or after.keeps_away_from(before.labels):
        return f"the pods of {new.identity} may not run next to its own"
    return ""
