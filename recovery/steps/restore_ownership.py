from typing import Literal

from recovery.steps.base import ObjectStep
from releases.kube.identity import Json


class RestoreOwnership(ObjectStep):
    operation: Literal["restore_ownership"] = "restore_ownership"
    # The backup's `managedFields`, less those of subresources.
    entries: list[Json]

    @property
    def description(self) -> str:
        return f"Record again who managed each field of {self.identity}. No value changes"
