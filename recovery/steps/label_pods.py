from typing import Literal

from recovery.steps.base import ConditionalStep


class LabelPods(ConditionalStep):
    operation: Literal["label_pods"] = "label_pods"
    labels: dict[str, str]

    @property
    def description(self) -> str:
        return f"Add the new labels to the running pods of {self.identity}"
