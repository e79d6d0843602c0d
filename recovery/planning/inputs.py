"""All that a plan is drafted from, as frozen values. `gathering` reads them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recovery.choices.available import ReleaseComparison
from recovery.choices.choices import Choices
from recovery.goals.goal import Goal
from recovery.planning.hooks import Schedule
from recovery.planning.prerequisites import Prerequisites
from recovery.predict.facts import ClusterFacts
from recovery.recipes.recipe import Recipe
from releases.kube.identity import Json


@dataclass(frozen=True)
class ClusterId:
    name: str
    uid: str


@dataclass(frozen=True)
class StoredRevision:
    """The Secret or ConfigMap that holds a revision."""

    number: int
    uid: str
    status: str
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    owner_references: list[Json] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class PlanInputs:
    goal: Goal
    compared: ReleaseComparison
    cluster: ClusterId
    # Where the release's records are, or would be.
    namespace: str
    # None if the release has no record.
    newest: StoredRevision | None = None
    # The one whose labels and annotations the new record takes: the target, or else the newest.
    target: StoredRevision | None = None
    schedule: Schedule = field(default_factory=Schedule)
    # For each `immutable` resource.
    recipes: Mapping[str, Recipe] = field(default_factory=dict)
    # The Deployments whose old ReplicaSets an earlier plan left running.
    with_orphans: frozenset[str] = frozenset()
    prerequisites: Prerequisites = field(default_factory=Prerequisites)
    facts: ClusterFacts = field(default_factory=ClusterFacts)

    @property
    def next_revision(self) -> int:
        return self.newest.number + 1 if self.newest else 1

    def chosen_recipes(self, choices: Choices) -> dict[str, Recipe]:
        """Of the resources that are to be recreated or migrated."""
        chosen = {}
        for key, recipe in self.recipes.items():
            variant = recipe.taking_fields if key in choices.take_fields else None
            if way := (variant or recipe).for_action(choices.actions.get(key)):
                chosen[key] = way
        return chosen
