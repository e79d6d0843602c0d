from typing import Literal

from recovery.steps.base import ObjectStep


class RetireReplicaSets(ObjectStep):
    operation: Literal["retire_replica_sets"] = "retire_replica_sets"

    @property
    def description(self) -> str:
        return f"Remove the old ReplicaSets of {self.identity}"
