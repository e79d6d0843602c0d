from typing import Literal

from recovery.steps.base import ObjectStep
from releases.kube.identity import Json
from releases.workloads import kinds


class Create(ObjectStep):
    operation: Literal["create"] = "create"
    desired: Json
    # Keys of the resources that were pruned to make room, and go back if this is refused.
    displaces: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return f"Create {self.identity}"

    @property
    def irreversible(self) -> bool:
        return kinds.kind_of(self.identity) == kinds.JOB

    @property
    def body(self) -> Json:
        return self.desired
