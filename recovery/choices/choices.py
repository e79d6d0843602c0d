"""What a person chose for a plan."""

from collections.abc import Mapping
from dataclasses import dataclass

from recovery.steps.actions import Action
from releases.compare.result import Patch, Replacement, Resource
from releases.kube.identity import Json


@dataclass(frozen=True)
class Choices:
    # Every resource that has a choice, by key.
    actions: Mapping[str, Action]
    confirm: tuple[str, ...] = ()
    take_fields: tuple[str, ...] = ()
    skip_hooks: tuple[str, ...] = ()
    # Keys of the workloads whose pods are restarted.
    restart: tuple[str, ...] = ()

    def as_json(self) -> Json:
        return {
            "actions": {key: action.value for key, action in self.actions.items()},
            "confirm": list(self.confirm),
            "take_fields": list(self.take_fields),
            "skip_hooks": list(self.skip_hooks),
            "restart": list(self.restart),
        }

    def action(self, resource: Resource) -> Action | None:
        return self.actions.get(resource.key)

    def patch(self, resource: Resource) -> Patch | None:
        """The write in place that was chosen for it, if one was."""
        if self.action(resource) not in (Action.PATCH, Action.ADOPT):
            return None
        return resource.forced_patch if resource.key in self.take_fields else resource.patch

    def replacement(self, resource: Resource) -> Replacement | None:
        """What is created in its place, if that was chosen."""
        if self.action(resource) not in (Action.RECREATE, Action.MIGRATE):
            return None
        takes = resource.key in self.take_fields
        return resource.forced_replacement if takes else resource.replacement

    def written(self, resource: Resource) -> Patch | Replacement | None:
        return self.patch(resource) or self.replacement(resource)

    def unapplied(self, resource: Resource) -> tuple[str, ...]:
        """The paths at which the chosen write keeps the live value against the target."""
        if patch := self.patch(resource):
            return patch.kept + patch.left
        return new.left if (new := self.replacement(resource)) else ()

    def after(self, resource: Resource) -> Json | None:
        """The object as the plan leaves it."""
        if written := self.written(resource):
            return written.result
        if self.action(resource) == Action.PRUNE:
            return None
        return resource.desired if self.action(resource) == Action.CREATE else resource.live
