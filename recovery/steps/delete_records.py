from typing import Literal

from recovery.steps.base import StepSpec


class DeleteRecords(StepSpec):
    operation: Literal["delete_records"] = "delete_records"
    # The plan's own. It goes last, so that the release stays locked until then.
    revision: int

    @property
    def description(self) -> str:
        return "Back up and delete Helm's records of the release"

    @property
    def irreversible(self) -> bool:
        return True
