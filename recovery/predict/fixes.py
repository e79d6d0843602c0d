"""Whether a change may be what a failing object needs. Pure."""

from collections.abc import Iterable, Sequence

from recovery.predict.changes import Change
from recovery.predict.state import EndState
from releases.kube.fields import mapping_at
from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import Service, Workload
from releases.workloads.pods import MAY_BE_WAITING, Pod, PodFault

_LACKS_ROOM = {PodFault.UNSCHEDULABLE, PodFault.ATTACH}


def possible_fix(
    failing: Change, pods: Sequence[Pod], changes: Iterable[Change], hooks: Iterable[Identity] = ()
) -> Identity | None:
    """`pods`: those of `failing`."""
    others = [it for it in changes if it.changes_content and it.identity != failing.identity]
    faults = {pod.symptom.kind for pod in pods if pod.is_active and pod.symptom}
    fixes = [it for it in (*(it.identity for it in others), *hooks) if _refers_to(failing, it)]
    old, new = failing.old, failing.new
    if isinstance(old, Workload) and isinstance(new, Workload) and old.strategy != new.strategy:
        # Old pods may hold what the new ones need.
        fixes += [failing.identity] if faults <= _LACKS_ROOM | MAY_BE_WAITING else []
    if faults & _LACKS_ROOM:
        fixes += [each.identity for each in others if each.kind in kinds.WORKLOADS and each.old]
    may_wait = failing.kind not in kinds.WORKLOADS or (faults and faults <= MAY_BE_WAITING)
    if may_wait and _has_worked(failing):
        fixes += [each.identity for each in others if _may_depend_on(failing, each)]
    return next(iter(fixes), None)


def definition_change(state: EndState, custom: Identity) -> Identity | None:
    """What may make a custom resource readable again: a change to its CRD, or to its needs."""
    for each in state.of_kind(kinds.DEFINITION):
        spec = mapping_at(each.after, "spec")
        if (spec.get("group"), mapping_at(spec, "names").get("kind")) == kinds.kind_of(custom):
            if mapping_at(each.before, "spec") != spec:
                return each.identity
            return possible_fix(each, (), state.changes)
    return None


def _refers_to(failing: Change, other: Identity) -> bool:
    found, template = failing.new, failing.template_after
    if found is None:
        return False
    if kinds.is_custom(failing.identity):
        is_settings = kinds.kind_of(other) in (kinds.SECRET, kinds.CONFIG_MAP)
        return other.name in found.words and (is_settings or kinds.is_custom(other))
    if kinds.kind_of(other) in (kinds.STORAGE_CLASS, kinds.VOLUME):
        return bool(template.claims or template.claim_templates)
    return template.waits_for(other) or any(each.identity == other for each in found.needs)


def _has_worked(failing: Change) -> bool:
    """It is as in the last good revision, so the fault is probably elsewhere."""
    target, good = (
        mapping_at(each, "spec", "template") or mapping_at(each, "spec")
        for each in (failing.target, failing.last_good)
    )
    return bool(good) and not failing.supplied and target == good


def _may_depend_on(failing: Change, other: Change) -> bool:
    """No manifest says that an application needs its database, a Service or a permission."""
    if other.identity.kind == "NetworkPolicy":
        return True
    if other.new is None:
        return False
    if other.kind in kinds.ROLLING or kinds.is_custom(other.identity):
        return other.old is None or not other.old.readiness.ready
    if isinstance(other.new, Service):
        own = failing.new
        is_workload = isinstance(own, Workload) and own.kind in kinds.ROLLING
        return is_workload and not other.new.selector.matches(failing.template_after.labels)
    return other.identity.group == kinds.RBAC
