"""Uninstall the release, keeping all that holds data.

It opens a pending revision like any plan, which locks out `helm upgrade` and lets each write check
that the release is still the plan's. At the end all records are deleted.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from access.refusals import NotFound
from recovery.choices.available import Offer, ReleaseComparison
from recovery.choices.choices import Choices
from recovery.goals.goal import Goal, Hooks
from recovery.goals.request import Location, Request
from recovery.recipes.custom import deletion_risk
from recovery.recipes.recipe import Topic
from recovery.steps.actions import Action, Direction
from releases.base import base_of
from releases.compare.result import Comparison, Resource, Subject
from releases.compare.target import Origin, Target
from releases.helm.history import UNINSTALLING
from releases.kube.fields import value_at
from releases.observe import record_of
from releases.workloads import kinds

_POLICY = ("metadata", "annotations", "helm.sh/resource-policy")


@dataclass(frozen=True, kw_only=True)
class Uninstall(Goal):
    name = "uninstall"
    direction = Direction.UNINSTALL
    removes_release = True
    prediction = "The release will be uninstalled, and will stop serving."
    result = "The release is uninstalled."
    # What `helm uninstall --keep-history` left can be removed too.
    may_install = True

    only_history: bool = False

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
        if newest.status == "uninstalled":
            return cls(subject=Subject(release.name, namespace, target), only_history=True)
        subject = Subject(release.name, namespace, target, *base_of(release))
        return cls(subject=subject, hooks=Hooks("delete"))

    @property
    def title(self) -> str:
        return "Delete the release's history" if self.only_history else "Uninstall the release"

    @property
    def opens_record(self) -> bool:
        return not self.only_history

    @property
    def description(self) -> str:
        return UNINSTALLING

    @property
    def confirmation(self) -> str:
        if self.only_history:
            return f"{self.subject.name} is uninstalled already, and this deletes its history."
        return f"Uninstalling stops {self.subject.name} and deletes its history."

    def removes(self, resource: Resource) -> bool:
        return not _has_policy(resource)

    def narrowed(self, resource: Resource, offer: Offer) -> Offer:
        if Action.PRUNE not in offer.actions:
            return offer
        why = f"It has a `{_POLICY[-1]}`, and Helm's uninstall spares it whatever the value."
        stays = {Action.ABANDON: offer.consequences[Action.ABANDON]}
        return Offer(stays, Action.ABANDON, {Action.PRUNE: why})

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


def _has_policy(resource: Resource) -> bool:
    sides = (resource.live, resource.origin.body if resource.origin else None)
    return any(value_at(each, _POLICY) is not None for each in sides)
