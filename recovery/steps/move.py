from pydantic import BaseModel, ConfigDict

from releases.kube.builtin import CLAIMS
from releases.kube.identity import Identity, Json


class Move(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    claim: Identity
    uid: str
    old_volume: str
    # The claim as it should be.
    target: Json

    @property
    def path(self) -> str:
        return CLAIMS.path_of(self.claim)

    def temporary_name(self, plan: int) -> str:
        """Of its temporary claim, and of its Job."""
        return f"refloat-copy-{plan}-{self.uid[:8]}"
