"""Every operation. A stored step is read back as the class that its `operation` names."""

from typing import Annotated

from pydantic import Field, TypeAdapter

from recovery.steps.adopt import Adopt
from recovery.steps.await_hook import AwaitHook
from recovery.steps.clean_up_hook import CleanUpHook
from recovery.steps.close_record import CloseRecord
from recovery.steps.create import Create
from recovery.steps.create_prerequisite import CreatePrerequisite
from recovery.steps.delete_leftover import DeleteLeftover
from recovery.steps.delete_records import DeleteRecords
from recovery.steps.grow_claims import GrowClaims
from recovery.steps.label_pods import LabelPods
from recovery.steps.migrate_data import MigrateData
from recovery.steps.open_record import OpenRecord
from recovery.steps.patch import Patch
from recovery.steps.prune import Prune
from recovery.steps.recreate import Recreate
from recovery.steps.restart import Restart
from recovery.steps.restart_pods import RestartPods
from recovery.steps.restore_ownership import RestoreOwnership
from recovery.steps.retire_replica_sets import RetireReplicaSets
from recovery.steps.run_hook import RunHook
from recovery.steps.skip_hook import SkipHook
from recovery.steps.wait import Wait
from recovery.steps.wait_for_containers import WaitForContainers

AnyStep = Annotated[
    Adopt
    | AwaitHook
    | CleanUpHook
    | CloseRecord
    | Create
    | CreatePrerequisite
    | DeleteLeftover
    | DeleteRecords
    | GrowClaims
    | LabelPods
    | MigrateData
    | OpenRecord
    | Patch
    | Prune
    | Recreate
    | Restart
    | RestartPods
    | RestoreOwnership
    | RetireReplicaSets
    | RunHook
    | SkipHook
    | WaitForContainers
    | Wait,
    Field(discriminator="operation"),
]

STEP: TypeAdapter[AnyStep] = TypeAdapter(AnyStep, config={"hide_input_in_errors": True})
