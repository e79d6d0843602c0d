from typing import Literal

from recovery.steps.base import StepSpec
from releases.kube.identity import Json


class OpenRecord(StepSpec):
    not_in_digest = frozenset({"summary"})

    operation: Literal["open_record"] = "open_record"
    revision: int
    manifest: str
    status: str
    # What `helm history` shows after the plan's number.
    summary: str
    server_side: bool
    # Positions of hooks in the target's record.
    hooks_done: tuple[int, ...] = ()
    hooks_due: tuple[int, ...] = ()
    labels: Json
    annotations: Json
    owner_references: list[Json]

    @property
    def description(self) -> str:
        return f"Record revision {self.revision} as pending, which locks out `helm upgrade`"
