"""Go back to a revision that worked, as `helm rollback` would."""

from recovery.goals.revision import RevisionGoal
from recovery.steps.actions import Direction


class GoBack(RevisionGoal):
    name = "back"
    direction = Direction.BACK

    @property
    def title(self) -> str:
        if self._is_current and self.edits:
            return f"Apply revision {self.number}{self.with_edits}"
        if self._is_current:
            return f"Record revision {self.number} as deployed again"
        return f"Go back to revision {self.number}{self.with_edits}"

    @property
    def description(self) -> str:
        if self._is_current and self.edits:
            return f"edited revision {self.number}"
        return f"went back to revision {self.number}{self.with_edits}"

    @property
    def _is_current(self) -> bool:
        is_newest = [each.version for each in self.subject.base[-1:]] == [self.number]
        return is_newest and not self.hooks.operation
