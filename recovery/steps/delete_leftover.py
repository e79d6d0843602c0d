from typing import Literal

from recovery.steps.base import DeletingStep


class DeleteLeftover(DeletingStep):
    operation: Literal["delete_leftover"] = "delete_leftover"

    @property
    def description(self) -> str:
        return (
            f"Back up and delete {self.identity}, left behind by a hook and blocking its next run"
        )
