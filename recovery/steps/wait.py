from typing import Literal

from recovery.steps.base import ObjectStep
from releases.workloads import kinds


class Wait(ObjectStep):
    operation: Literal["wait"] = "wait"

    @property
    def description(self) -> str:
        if self.kind == kinds.JOB:
            return f"Wait until {self.identity} is complete"
        text = f"Wait until {self.identity} is ready"
        return (
            f"{text}, replacing any pod that is stuck on another revision" if self.writes else text
        )

    @property
    def writes(self) -> bool:
        return self.kind == kinds.STATEFUL_SET

    @property
    def kind(self) -> kinds.Kind:
        return kinds.kind_of(self.identity)
