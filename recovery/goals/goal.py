"""What differs from one kind of plan to the next. Everything else in planning is shared.

To add a kind: subclass `Goal` in a file of this package, and list it in registry.py.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from recovery.choices.available import Offer, ReleaseComparison
from recovery.choices.choices import Choices
from recovery.choices.edits.edit import AppliedEdit
from recovery.goals.recorded import recorded_manifest
from recovery.goals.request import Location, Request
from recovery.recipes.recipe import Topic
from recovery.steps.actions import Direction
from releases.compare.result import Comparison, Resource, Subject
from releases.kube.identity import Identity, Json


@dataclass(frozen=True)
class Hooks:
    """Which of the target's hooks are due."""

    # As in `pre-upgrade`: "install", "upgrade", "rollback" or "delete". Empty for none.
    operation: str = ""
    # Whether the phases in the target's record are those of an attempt that is being finished.
    resuming: bool = False
    # The revisions of failed plans that tried to finish it, and may have got further.
    retries: frozenset[int] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Goal(ABC):
    name: ClassVar[str]
    direction: ClassVar[Direction]
    # The fields of a request that it needs, and those that it also takes.
    needs: ClassVar[frozenset[str]] = frozenset()
    takes: ClassVar[frozenset[str]] = frozenset()
    # Whether it can do without an installed release.
    may_install: ClassVar[bool] = False
    # Without a revision it only hands objects to Helm, and changes nothing that runs.
    writes_revision: ClassVar[bool] = True
    removes_release: ClassVar[bool] = False
    # Where the release's condition is no measure of it: what it will do, and what it did.
    prediction: ClassVar[str] = ""
    result: ClassVar[str] = ""

    subject: Subject
    hooks: Hooks = Hooks()
    edits: tuple[AppliedEdit, ...] = ()
    # For each edit that leaves fields behind which seem to belong with it: a sentence.
    other_fields: tuple[str, ...] = ()
    # Whether the release's namespace is created if it is missing.
    creates_namespace: bool = False

    @classmethod
    @abstractmethod
    def resolve(cls, request: Request, location: Location) -> Self:
        """Reads the database, and raises a `Refusal`. Every other method is pure."""

    @property
    @abstractmethod
    def title(self) -> str:
        """How the plan's summary begins: "Go back to revision 3"."""

    @property
    def description(self) -> str:
        """For `helm history`: "went back to revision 3"."""
        return self.title[0].lower() + self.title[1:]

    @property
    def opens_record(self) -> bool:
        """Whether it begins with a pending revision, and runs hooks."""
        return self.writes_revision

    @property
    def confirmation(self) -> str:
        """What a person must confirm by putting the goal's name in `confirm`; mostly nothing."""
        return ""

    def relevant(self, comparison: Comparison) -> Comparison:
        return comparison

    def removes(self, resource: Resource) -> bool:
        """Whether deleting this `extra` resource is the point of the plan."""
        return self.removes_release

    def narrowed(self, resource: Resource, offer: Offer) -> Offer:
        """The usual offer, less what does not suit this kind of plan."""
        return offer

    def restarts_for(self, workload: Identity, config: Resource) -> bool:
        """Whether a change to this ConfigMap or Secret restarts the workload by default."""
        return self.subject.target.is_edited(config.document)

    def earlier_managers(self, identity: Identity) -> list[Json]:
        """The `managedFields` that an object gets back once it is written."""
        return []

    def manifest(self, comparison: Comparison, choices: Choices) -> str:
        """The new revision's."""
        return recorded_manifest(comparison, choices)

    def notes(self, compared: ReleaseComparison, choices: Choices) -> Iterator[tuple[Topic, str]]:
        """What the approver is told on top of the usual impact."""
        return iter(())
