from typing import Literal

from recovery.steps.base import ObjectStep


class AwaitHook(ObjectStep):
    """For a Job that the failed attempt started, and that must not run twice."""

    operation: Literal["await_hook"] = "await_hook"
    hook: int
    event: str
    uid: str

    @property
    def description(self) -> str:
        return f"See that the {self.event} hook {self.identity}, which Helm started, has completed"
