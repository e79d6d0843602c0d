from typing import Literal

from recovery.steps.base import ObjectStep

RESTARTED_AT = ("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")


class Restart(ObjectStep):
    operation: Literal["restart"] = "restart"

    @property
    def description(self) -> str:
        return f"Restart the pods of {self.identity}, as `kubectl rollout restart` does"

    @property
    def irreversible(self) -> bool:
        return True
