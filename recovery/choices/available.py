"""What a person may choose for a release, as pages, API and chat show it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recovery.choices.edits.edit import AppliedEdit
from recovery.steps.actions import Action, Direction
from releases.charts.changing import RenderFacts
from releases.compare.result import Comparison
from releases.controllers.detect import Controller
from releases.kube.identity import Identity

# In a plan's `confirm`: the controller that manages the release was stopped by hand.
CONTROLLER = "controller"
# Likewise: the Helm process that left the newest revision pending is no longer running.
HELM_STOPPED = "helm-stopped"
# Likewise: an edit is to leave the fields that seem to belong with it as they are.
OTHER_FIELDS = "other-fields"


@dataclass(frozen=True)
class Offer:
    """The choices for one resource."""

    # Each available action with its consequence, the recommended one first.
    consequences: Mapping[Action, str] = field(default_factory=dict)
    recommended: Action | None = None
    # Why an action that one might expect is not available.
    withheld: Mapping[Action, str] = field(default_factory=dict)
    # Actions that need the resource's key in `confirm`, with what is being confirmed.
    confirmations: Mapping[Action, str] = field(default_factory=dict)
    # A workload that is in sync but failing: why. A plan needs its key in `confirm`.
    failing: str = ""

    @property
    def actions(self) -> list[Action]:
        return list(self.consequences)


@dataclass(frozen=True)
class HookOffer:
    """A hook that a plan would run, or a leftover it would delete; `name` goes in `skip_hooks`."""

    name: str
    kind: str
    event: str
    description: str


@dataclass(frozen=True)
class RestartOffer:
    """A workload whose pods a plan can restart."""

    identity: Identity
    # The ConfigMaps and Secrets that its pods read, and that the target changes.
    reads: tuple[Identity, ...] = ()
    recommended: bool = False
    # Why a restart would do nothing.
    withheld: str = ""


@dataclass(frozen=True)
class ReleaseComparison:
    comparison: Comparison
    # The target's revision number; None if it is not a stored revision.
    target: int | None
    direction: Direction
    # By resource key.
    offers: Mapping[str, Offer]
    hooks: tuple[HookOffer, ...] = ()
    controller: Controller | None = None
    # Why no plan can be proposed now, whatever is chosen.
    obstacles: tuple[str, ...] = ()
    # The kind of plan: "finish", "back", "adopt", "deploy", "undo" or "uninstall".
    goal: str = ""
    writes_revision: bool = True
    # If set, a plan needs `goal` in its `confirm`, and this is what is confirmed.
    confirmation: str = ""
    edits: tuple[AppliedEdit, ...] = ()
    restarts: tuple[RestartOffer, ...] = ()
    # The one of the obstacles that HELM_STOPPED lifts.
    helm_may_run: str = ""
    # What OTHER_FIELDS confirms, if a plan needs that.
    other_fields: tuple[str, ...] = ()
    # Set if Helm rendered the target for this plan.
    rendering: RenderFacts | None = None

    @property
    def firm_obstacles(self) -> tuple[str, ...]:
        """Those that no confirmation lifts."""
        return tuple(each for each in self.obstacles if each != self.helm_may_run)
