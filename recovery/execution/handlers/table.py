"""Finds how a step runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from recovery.execution.handlers import (
    adopt,
    await_hook,
    clean_up_hook,
    close_record,
    create,
    create_prerequisite,
    delete_leftover,
    delete_records,
    grow_claims,
    label_pods,
    migrate_data,
    open_record,
    patch,
    prune,
    recreate,
    restart,
    restart_pods,
    restore_ownership,
    retire_replica_sets,
    run_hook,
    skip_hook,
    wait,
    wait_for_containers,
)
from recovery.execution.preconditions import require_unchanged
from recovery.execution.run import Run
from recovery.steps.adopt import Adopt
from recovery.steps.await_hook import AwaitHook
from recovery.steps.base import ConditionalStep, StepSpec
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

S = TypeVar("S", bound=StepSpec)


@dataclass(frozen=True)
class Handler(Generic[S]):
    carry_out: Callable[[Run, S], str]
    check_unchanged: Callable[[Run, S], None] | None = None
    check_still_live: Callable[[Run, S], None] | None = None


def carry_out(run: Run, step: StepSpec) -> str:
    """Returns the result in words. Safe to start over at any point."""
    return HANDLERS[type(step)].carry_out(run, step)


def check_unchanged(run: Run, step: StepSpec) -> None:
    """Raises if the object is no longer as it was approved. Writes nothing."""
    if check := HANDLERS[type(step)].check_unchanged:
        check(run, step)
    elif isinstance(step, ConditionalStep):
        require_unchanged(run, step)


def check_still_live(run: Run, step: StepSpec) -> None:
    """Raises if what the step wrote has been undone since."""
    if check := HANDLERS[type(step)].check_still_live:
        check(run, step)


HANDLERS: dict[type[StepSpec], Handler[Any]] = {
    Adopt: Handler(adopt.carry_out, check_still_live=adopt.check_still_live),
    AwaitHook: Handler(await_hook.carry_out),
    CleanUpHook: Handler(clean_up_hook.carry_out),
    CloseRecord: Handler(partial(close_record.carry_out, check_still_live=check_still_live)),
    Create: Handler(
        create.carry_out,
        check_unchanged=create.check_unchanged,
        check_still_live=create.check_still_live,
    ),
    CreatePrerequisite: Handler(create_prerequisite.carry_out),
    DeleteLeftover: Handler(delete_leftover.carry_out),
    DeleteRecords: Handler(delete_records.carry_out),
    GrowClaims: Handler(grow_claims.carry_out),
    LabelPods: Handler(label_pods.carry_out),
    MigrateData: Handler(migrate_data.carry_out, check_still_live=migrate_data.check_still_live),
    OpenRecord: Handler(open_record.carry_out),
    Patch: Handler(patch.carry_out, check_still_live=patch.check_still_live),
    Prune: Handler(prune.carry_out, check_still_live=prune.check_still_live),
    Recreate: Handler(recreate.carry_out, check_still_live=recreate.check_still_live),
    Restart: Handler(restart.carry_out),
    RestartPods: Handler(restart_pods.carry_out),
    RestoreOwnership: Handler(restore_ownership.carry_out),
    RetireReplicaSets: Handler(retire_replica_sets.carry_out),
    RunHook: Handler(run_hook.carry_out),
    SkipHook: Handler(skip_hook.carry_out),
    Wait: Handler(wait.carry_out),
    WaitForContainers: Handler(wait_for_containers.carry_out),
}
