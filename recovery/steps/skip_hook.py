from typing import Literal

from recovery.steps.base import StepSpec


class SkipHook(StepSpec):
    """Only listed, so that the approver sees what is left out."""

    operation: Literal["skip_hook"] = "skip_hook"
    skipped: bool = True
    hook: int
    event: str
    # Its kind and name. A hook that cannot be read has no identity.
    name: str

    @property
    def description(self) -> str:
        return f"Skip the {self.event} hook {self.name}"

    @property
    def listed_as(self) -> str:
        return "run_hook"
