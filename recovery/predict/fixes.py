"""Whether a change to another object may be what a failing one needs. Pure."""

from collections.abc import Iterable, Sequence

from recovery.predict.changes import Change
from recovery.predict.podspec import (
    claim_templates_of,
    claims_of,
    mapping,
    references_of,
    template_of,
)
from recovery.predict.rollouts import ROLLING
from recovery.recipes.labels import pod_labels, serves
from recovery.steps import kinds
from releases.diagnosis.pods import symptom_of
from releases.kube.fields import leaves, value_at
from releases.kube.identity import Identity, Json
from releases.kube.readiness import assess

# What a program does when it cannot reach something. "starting": an init container waits for it.
_MAY_BE_WAITING = {"crash", "unready", "starting"}


def possible_fix(
    failing: Change, pods: Sequence[Json], changes: Iterable[Change], hooks: Iterable[Identity] = ()
) -> Identity | None:
    """`pods`: those of `failing`, if it is a workload."""
    others = [it for it in changes if it.changes_content and it.identity != failing.identity]
    fixes = [it for it in (*(it.identity for it in others), *hooks) if _refers_to(failing, it)]
    if _has_worked(failing) and _may_be_waiting(failing, pods):
        fixes += [each.identity for each in others if _may_depend_on(failing, each)]
    return next(iter(fixes), None)


def _refers_to(failing: Change, other: Identity) -> bool:
    obj = failing.after
    if kinds.is_custom(failing.identity):
        is_settings = kinds.kind_of(other) in (kinds.SECRET, kinds.CONFIG_MAP)
        spec = mapping(obj, "spec")
        is_named = any(value_at(spec, path) == other.name for path in leaves(spec))
        return is_named and (is_settings or kinds.is_custom(other))
    if other.kind in ("StorageClass", "PersistentVolume"):
        return bool(claims_of(template_of(obj)) or claim_templates_of(obj))
    return any(each.identity == other for each in references_of(obj, failing.identity.namespace))


def _has_worked(failing: Change) -> bool:
    """It is as in the last good revision, so the fault is probably elsewhere."""
    target, good = (
        template_of(each) or mapping(each, "spec") for each in (failing.target, failing.last_good)
    )
    return bool(good) and not failing.supplied and target == good


def _may_be_waiting(failing: Change, pods: Sequence[Json]) -> bool:
    symptoms = {symptom.kind for pod in pods if (symptom := symptom_of(pod))}
    return kinds.is_custom(failing.identity) or (bool(symptoms) and symptoms <= _MAY_BE_WAITING)


def _may_depend_on(failing: Change, other: Change) -> bool:
    """No manifest says that an application needs its database, a Service or a permission."""
    if other.identity.kind == "NetworkPolicy":
        return True
    if other.after is None:
        return False
    if other.kind in ROLLING or kinds.is_custom(other.identity):
        return other.before is None or not assess(other.before).ready
    if other.kind == kinds.SERVICE:
        is_workload = failing.kind in ROLLING
        return is_workload and not serves(other.after, pod_labels(failing.after))
    return other.identity.group == kinds.RBAC
