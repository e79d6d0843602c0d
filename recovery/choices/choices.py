"""What a person chose for a plan."""

from collections.abc import Mapping
from dataclasses import dataclass

from recovery.steps.actions import Action
from releases.compare.result import Patch, Resource
from releases.kube.identity import Json


@dataclass(frozen=True)
class Choices:
    # Every resource that has a choice, by key.
    actions: Mapping[str, Action]
    confirm: tuple[str, ...] = ()
    take_fields: tuple[str, ...] = ()
    skip_hooks: tuple[str, ...] = ()

    def as_json(self) -> Json:
        return {
            "actions": {key: action.value for key, action in self.actions.items()},
            "confirm": list(self.confirm),
            "take_fields": list(self.take_fields),
            "skip_hooks": list(self.skip_hooks),
        }

    def action(self, resource: Resource) -> Action | None:
        return self.actions.get(resource.key)

    def patch(self, resource: Resource) -> Patch | None:
        """The write in place that was chosen for it, if one was."""
        if self.action(resource) not in (Action.PATCH, Action.ADOPT):
            return None
        return resource.forced_patch if resource.key in self.take_fields else resource.patch
