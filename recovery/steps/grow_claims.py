from typing import Literal

from recovery.steps.base import ConditionalStep


class GrowClaims(ConditionalStep):
    operation: Literal["grow_claims"] = "grow_claims"
    # By the name of the StatefulSet's claim template.
    sizes: dict[str, str]

    @property
    def description(self) -> str:
        listed = ", ".join(f"{template} to {size}" for template, size in self.sizes.items())
        return f"Grow the existing claims of {self.identity}: {listed}"

    @property
    def irreversible(self) -> bool:
        return True
