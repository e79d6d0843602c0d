from typing import Literal

from recovery.steps.base import ObjectStep


class RestartPods(ObjectStep):
    """A StatefulSet cannot add a claim to a running pod, and stops at the first that lacks one."""

    operation: Literal["restart_pods"] = "restart_pods"
    # The names of the added claim templates.
    volumes: tuple[str, ...]

    @property
    def description(self) -> str:
        return (
            f"Restart the pods of {self.identity} from the first to the last, to give them their "
            "new claims"
        )
