from typing import Literal

from recovery.steps.base import ConditionalStep


class Adopt(ConditionalStep):
    operation: Literal["adopt"] = "adopt"

    @property
    def description(self) -> str:
        return f"Hand {self.identity} to the release, changing no value"
