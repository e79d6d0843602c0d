from typing import Literal

from recovery.steps.base import ConditionalStep
from recovery.steps.move import Move
from releases.kube.builtin import CLAIMS
from releases.kube.identity import Identity, Json


class MigrateData(ConditionalStep):
    """Its own object is the one claim that moves, or the StatefulSet whose claims do."""

    operation: Literal["migrate"] = "migrate"
    moves: tuple[Move, ...]
    writers: tuple[Identity, ...]
    # False in a script of format 2, where a claim's target is only the chart's document.
    is_merged: bool = True
    image: str
    # The fields of a pod that let the copy run where the writers do.
    placement: Json = {}

    @property
    def description(self) -> str:
        what = str(self.identity) if self.is_claim else f"the claims of {self.identity}"
        move = f"copy {what} to {'a new volume' if self.is_claim else 'new volumes'}"
        if not self.writers:
            return f"{move[0].upper()}{move[1:]}, verify the copy, and switch to it"
        stopped = ", ".join(map(str, self.writers))
        return f"Stop {stopped}, {move}, verify the copy, switch to it, and start again"

    @property
    def irreversible(self) -> bool:
        return True

    @property
    def body(self) -> Json | None:
        return self.moves[0].target if self.is_claim else None

    @property
    def is_claim(self) -> bool:
        return self.identity.kind == CLAIMS.kind

    @property
    def claims(self) -> list[str]:
        return [move.claim.name for move in self.moves]
