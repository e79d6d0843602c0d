"""How running pods pass from a deleted workload to its successor."""

from collections.abc import Mapping
from enum import StrEnum

# A label on a ReplicaSet that lost its Deployment, so that a later plan can finish what one began.
ORPHANED_FROM = "refloat/orphaned-from"

# None removes a label.
Labels = Mapping[str, str | None]


class Handover(StrEnum):
    """What is done to a deleted workload's dependants before its replacement is created."""

    NONE = "none"
    LABEL_REPLICA_SETS = "label_replica_sets"
    KEEP_REPLICA_SETS = "keep_replica_sets"
    STOP_REPLICA_SETS = "stop_replica_sets"
    LABEL_PODS = "label_pods"
