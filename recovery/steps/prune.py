from typing import Literal

from recovery.steps.base import DeletingStep


class Prune(DeletingStep):
    operation: Literal["prune"] = "prune"
    # A later write needs its name, address or quota, or is blocked by it.
    makes_room: bool = False

    @property
    def description(self) -> str:
        return f"Back up and delete {self.identity}"
