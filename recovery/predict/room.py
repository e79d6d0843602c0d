"""What must be pruned before the new workloads can be ready. The rest is pruned later. Pure."""

from recovery.predict.changes import Change, Fate
from recovery.predict.podspec import (
    CLAIM,
    claims_of,
    containers_of,
    items,
    labels_of,
    mapping,
    template_of,
)
from recovery.predict.quota import shortages
from recovery.predict.rules.pods import is_policy
from recovery.predict.state import EndState
from recovery.recipes.labels import selects
from recovery.steps import kinds
from releases.kube.identity import Identity, Json

_RESTRICTIONS = ("NetworkPolicy", "HorizontalPodAutoscaler", "PodDisruptionBudget")
_ANTI_AFFINITY = (
    "spec",
    "affinity",
    "podAntiAffinity",
    "requiredDuringSchedulingIgnoredDuringExecution",
)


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
    before, after = template_of(old.before), template_of(new.after)
    if _host_ports(before) & _host_ports(after):
        return f"{new.identity} needs its host port"
    if (namespace := new.identity.namespace) != old.identity.namespace:
        return ""
    for name in sorted({*claims_of(before).values()} & {*claims_of(after).values()}):
        modes = items(state.after(Identity(*CLAIM, namespace, name)), "spec", "accessModes")
        if "ReadWriteMany" not in modes and "ReadOnlyMany" not in modes:
            return f"{new.identity} needs its claim {name}"
    if _repels(before, after) or _repels(after, before):
        return f"the pods of {new.identity} may not run next to its own"
    return ""


def _host_ports(template: Json) -> set[str]:
    key = "containerPort" if mapping(template, "spec").get("hostNetwork") else "hostPort"
    ports = (mapping(port) for each in containers_of(template) for port in items(each, "ports"))
    return {str(port[key]) for port in ports if port.get(key)}


def _repels(template: Json, other: Json) -> bool:
    selectors = (mapping(term, "labelSelector") for term in items(template, *_ANTI_AFFINITY))
    return any(each and selects(each, labels_of(other)) for each in selectors)
