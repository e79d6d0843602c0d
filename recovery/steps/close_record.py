from typing import Literal

from recovery.steps.base import StepSpec


class CloseRecord(StepSpec):
    operation: Literal["close_record"] = "close_record"
    revision: int

    @property
    def description(self) -> str:
        return f"Mark revision {self.revision} as deployed"
