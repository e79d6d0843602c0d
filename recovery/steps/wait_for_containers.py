from typing import Literal

from recovery.steps.base import ObjectStep


class WaitForContainers(ObjectStep):
    """Before a Service switches to pods with readiness gates. A load balancer opens the gate only
    for pods that its Service selects, so to wait until they are ready would never end."""

    operation: Literal["wait_for_containers"] = "wait_for_containers"

    @property
    def description(self) -> str:
        return f"Wait until the containers of {self.identity} are ready"

    @property
    def listed_as(self) -> str:
        return "wait"

    @property
    def writes(self) -> bool:
        return False
