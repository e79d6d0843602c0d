"""What it takes to recreate one resource, and what its users would notice."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from recovery.recipes.copies import keeps_replicas
from recovery.steps.actions import Action
from recovery.steps.approved import ApprovedState
from recovery.steps.base import StepSpec
from recovery.steps.handover import Handover, Labels
from recovery.steps.recreate import Recreate
from releases.compare.result import Resource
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

    def for_action(self, action: Action | None) -> "Recipe | None":
        if action == Action.MIGRATE:
            return self.migration
        return self if action == Action.RECREATE else None


def unavailable(reason: str) -> Recipe:
    """Nothing is recommended instead: a patch that keeps the old values would look like a fix."""
    return Recipe(withheld=reason)


def live_and_desired(resource: Resource) -> tuple[Json, Json]:
    """Live and desired, both of which an `immutable` resource has."""
    assert resource.live is not None
    assert resource.desired is not None
    return resource.live, resource.desired


def recreate_step(
    resource: Resource,
    *,
    orphan: bool = True,
    handover: Handover = Handover.NONE,
    labels: Labels | None = None,
    keep_endpoints: bool = False,
) -> Recreate:
    desired, origin = live_and_desired(resource)[1], resource.origin.body if resource.origin else {}
    return Recreate.on(
        resource,
        before=ApprovedState.of(resource, scales=not keeps_replicas(desired, origin)),
        desired=desired,
        origin=origin,
        propagation="Orphan" if orphan else "Background",
        handover=handover,
        labels=labels or {},
        keep_endpoints=keep_endpoints,
    )
