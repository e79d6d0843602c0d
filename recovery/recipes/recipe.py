"""What it takes to recreate one resource, and what its users would notice."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from recovery.steps.actions import Action
from recovery.steps.approved import ApprovedState
from recovery.steps.base import StepSpec
from recovery.steps.handover import Handover, Labels
from recovery.steps.recreate import Recreate
from releases.compare.drift import REPLICAS
from releases.compare.renewal import without_refreshed
from releases.compare.result import Replacement, Resource
from releases.kube.fields import differences, restored, value_at
from releases.kube.identity import Json


class Topic(StrEnum):
    DATA = "data"
    DOWNTIME = "downtime"
    RESTARTS = "restarts"
    ADDRESSES = "addresses"
    JOBS = "jobs"
    UNCHECKED = "unchecked"
    WARNINGS = "warnings"


@dataclass(frozen=True)
class Recipe:
    consequence: str = ""
    # Why it cannot be recreated. If set, only `preferred` matters too.
    withheld: str = ""
    confirmation: str = ""
    preferred: Action = Action.RECREATE
    # Before any resource is applied; in its place in the install order; after all are applied.
    prepare: tuple[StepSpec, ...] = ()
    steps: tuple[StepSpec, ...] = ()
    finish: tuple[StepSpec, ...] = ()
    # Keys of the Services whose own steps are held back to the end of `steps` or into `finish`.
    switch_at_once: tuple[str, ...] = ()
    switch_when_ready: tuple[str, ...] = ()
    impact: Mapping[Topic, str] = field(default_factory=dict)
    still_differs: tuple[str, ...] = ()
    # For the action `migrate`, where the resource has data that needs another volume.
    migration: "Recipe | None" = None
    # The same for a replacement that takes the conflicting fields from their managers.
    taking_fields: "Recipe | None" = None

    def for_action(self, action: Action | None) -> "Recipe | None":
        if action == Action.MIGRATE:
            return self.migration
        return self if action == Action.RECREATE else None


def unavailable(reason: str) -> Recipe:
    """Nothing is recommended instead: a patch that keeps the old values would look like a fix."""
    return Recipe(withheld=reason)


def live_and_new(resource: Resource) -> tuple[Json, Json]:
    """An `immutable` resource and its replacement. That has the chart's replica count here, since
    an autoscaler's must not change a plan."""
    assert resource.live is not None
    return resource.live, restored(replacement_of(resource).result, resource.desired, [REPLICAS])


def replacement_of(resource: Resource) -> Replacement:
    assert resource.replacement is not None
    return resource.replacement


def stored_body(resource: Resource) -> Json:
    """What a step keeps of the replacement."""
    new, origin = replacement_of(resource), resource.origin.body if resource.origin else {}
    return without_refreshed(new.body, resource.desired or {}, origin, keeps_count=new.keeps_count)


def changes_template(resource: Resource) -> bool:
    old, new = (value_at(each, ("spec", "template")) for each in live_and_new(resource))
    return any(differences(old, new))


def recreate_step(
    resource: Resource,
    *,
    orphan: bool = True,
    handover: Handover = Handover.NONE,
    labels: Labels | None = None,
    keep_endpoints: bool = False,
) -> Recreate:
    new = replacement_of(resource)
    return Recreate.on(
        resource,
        before=ApprovedState.of(resource, scales=not new.keeps_count),
        desired=stored_body(resource),
        keeps_count=new.keeps_count,
        owned_by_others=new.left,
        propagation="Orphan" if orphan else "Background",
        handover=handover,
        labels=labels or {},
        keep_endpoints=keep_endpoints,
    )
