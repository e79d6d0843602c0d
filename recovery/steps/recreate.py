from typing import Literal

from recovery.steps.base import ConditionalStep
from recovery.steps.handover import Handover
from releases.kube.identity import Json
from releases.workloads import kinds

_ADOPTING = (Handover.LABEL_REPLICA_SETS, Handover.LABEL_PODS)


class Recreate(ConditionalStep):
    not_in_digest = frozenset({"owned_by_others"})

    operation: Literal["recreate"] = "recreate"
    # The replacement, less what controllers change by themselves: that is read at the last moment.
    desired: Json
    keeps_count: bool = False
    # Paths that stay with another field manager.
    owned_by_others: tuple[str, ...] = ()
    # False in a script of format 1 or 2, where `desired` is only the target's document.
    is_merged: bool = True
    propagation: Literal["Orphan", "Background"]
    handover: Handover = Handover.NONE
    # For the pods that are handed over. None removes a label.
    labels: dict[str, str | None] = {}
    # Kubernetes deletes hand-written Endpoints along with their Service.
    keep_endpoints: bool = False

    @property
    def description(self) -> str:
        kind = kinds.kind_of(self.identity)
        if self.handover in _ADOPTING:
            how = "delete it leaving its pods running, and recreate it to adopt them"
        elif self.handover == Handover.KEEP_REPLICA_SETS:
            how = "delete it leaving its pods running, and recreate it"
        elif self.handover == Handover.STOP_REPLICA_SETS:
            how = "delete it, stop its old pods, and recreate it"
        elif kind == kinds.JOB:
            how = "delete it with its finished pods, and run it again"
        elif kind in kinds.BARE_POD_KINDS:
            how = "delete it with its pods, and recreate it"
        elif kinds.is_custom(self.identity):
            how = "delete it leaving its dependants, and recreate it"
        else:
            how = "delete it, and recreate it"
        if self.owned_by_others:
            how += f", keeping its live {', '.join(self.owned_by_others)}"
        return f"Back up {self.identity}, {how}"

    @property
    def irreversible(self) -> bool:
        return True

    @property
    def body(self) -> Json:
        return self.desired
