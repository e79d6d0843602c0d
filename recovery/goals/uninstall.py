"""Uninstall the release, keeping all that holds data.

It opens a pending revision like any plan, which locks out `helm upgrade` and lets each write check
that the release is still the plan's. At the end all records are deleted.
"""

from collections.abc import Iterator
from typing import Self

from access.refusals import NotFound
from recovery.choices.available import ReleaseComparison
from recovery.choices.choices import Choices
from recovery.goals.goal import Goal, Hooks
from recovery.goals.request import Location, Request
from recovery.recipes.custom import deletion_risk
from recovery.recipes.recipe import Topic
from recovery.steps import kinds
from recovery.steps.actions import Action, Direction
from releases.base import base_of
from releases.compare.result import Comparison, Subject
from releases.compare.target import Origin, Target
from releases.observe import record_of


class Uninstall(Goal):
    name = "uninstall"
    direction = Direction.UNINSTALL
    removes_release = True
    prediction = "The release will be uninstalled, and will stop serving."
    result = "The release is uninstalled."

    @classmethod
    def resolve(cls, request: Request, location: Location) -> Self:
        release, newest = location.release, location.newest()
        if release is None or newest is None:
            raise NotFound("The release no longer exists.")
        record = record_of(release, newest.number)
        namespace, target = (
            record.namespace or release.namespace,
            Target(Origin.NOTHING, (), record),
        )
        subject = Subject(release.name, namespace, target, *base_of(release))
        return cls(subject=subject, hooks=Hooks("delete"))

    @property
    def title(self) -> str:
        return "Uninstall the release"

    @property
    def description(self) -> str:
        return "uninstalling"

    @property
    def confirmation(self) -> str:
        return f"Uninstalling stops {self.subject.name} and deletes its history."

    def manifest(self, comparison: Comparison, choices: Choices) -> str:
        """If the plan fails, its revision still names all that may be left."""
        return comparison.target.record.manifest if comparison.target.record else ""

    def notes(self, compared: ReleaseComparison, choices: Choices) -> Iterator[tuple[Topic, str]]:
        yield Topic.WARNINGS, f"{self.confirmation} `helm rollback` cannot bring it back."
        for resource in compared.comparison.resources:
            name, action = resource.identity, choices.action(resource)
            if action == Action.PRUNE and kinds.is_custom(name):
                yield Topic.DATA, deletion_risk(resource)
            elif action == Action.ABANDON:
                why = compared.offers[resource.key].withheld.get(Action.PRUNE, "")
                yield Topic.DATA, f"{name} stays. {why}".strip()
