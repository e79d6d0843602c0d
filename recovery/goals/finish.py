"""Finish an install or an upgrade that failed, without running again the hooks that succeeded."""

from recovery.goals.revision import RevisionGoal
from recovery.steps.actions import Direction


class Finish(RevisionGoal):
    name = "finish"
    direction = Direction.FORWARD

    @property
    def title(self) -> str:
        return f"Finish the {self.hooks.operation} of revision {self.number}{self.with_edits}"

    @property
    def description(self) -> str:
        return f"finished revision {self.number}{self.with_edits}"
