"""Takes an approved plan through its steps, from wherever the last worker left it."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from django.db import DatabaseError
from django.utils import timezone

from audit.keys import KeyProblem
from recovery.execution.deviations import with_deviations
from recovery.execution.ending import close_step, end_early, finish, note_error
from recovery.execution.errors import (
    Cancelled,
    Interrupted,
    LeaseLost,
    Stale,
    StepFailed,
    is_transient,
)
from recovery.execution.handlers.table import carry_out, check_unchanged
from recovery.execution.lease import Lease
from recovery.execution.observing import observed_outcome
from recovery.execution.records import PlanRecord
from recovery.execution.run import Run
from recovery.execution.slots import Slot
from recovery.execution.verifying import verify
from recovery.models import Plan, State, Step, StepState
from recovery.plans.lifecycle import go_stale, transition
from recovery.plans.outcomes import why_not_recovered
from recovery.steps.base import StepSpec
from recovery.steps.open_record import OpenRecord
from recovery.steps.wait import Wait
from recovery.stored.script import Script, UnreadableScript
from releases.kube.client import KubeError
from releases.kube.identity import Json
from releases.models import Cluster

logger = logging.getLogger(__name__)

T = TypeVar("T")

# How long a plan that has written nothing yet waits for a cluster that does not answer.
START_PATIENCE_SECONDS = 60


def execute(plan_id: int, held_back: Callable[[Plan], bool] = lambda plan: False) -> None:
    """Does nothing unless the plan is there to be claimed, so a repeated wake-up is harmless.

    If the database or the key fails, this raises; the lease runs out and the plan is resumed.
    """
    lease, slot = Lease(plan_id), Slot()
    try:
        # While it waits its turn, the sweeper sees that the wake-up was not lost.
        slot.take(lambda: Plan.objects.filter(pk=plan_id).update(woken_at=timezone.now()))
        if plan := lease.claim(held_back):
            with lease.kept_alive():
                _execute(plan, lease, slot)
    except LeaseLost:
        logger.warning("Another worker has taken over a plan", extra={"plan": plan_id})
    finally:
        slot.release()


def _execute(plan: Plan, lease: Lease, slot: Slot) -> None:
    cluster = Cluster.objects.filter(name=plan.cluster).first()
    if cluster is None:
        error = f"The cluster {plan.cluster} was removed from Refloat."
        transition(plan, State.FAILED, only_if=lease.is_mine, error=error)
        return
    try:
        run = Run(plan, Script.unsealed(bytes(plan.script)), cluster, lease, slot)
    except UnreadableScript as unreadable:
        if not plan.error:
            note_error(
                plan, lease, f"The stored plan cannot be read. {unreadable} Propose it again."
            )
        end_early(plan, cluster, lease, PlanRecord(plan, cluster, lease))
        return
    # A running plan with an error is one whose last worker was already ending it.
    if not plan.error:
        try:
            _take_steps(run)
        except Stale as stale:
            go_stale(plan, stale.changes, only_if=lease.is_mine)
            return
        except Cancelled as cancelled:
            why = f"{run.cancel_request()}. {cancelled}" if cancelled.args else run.cancel_request()
            note_error(plan, lease, why, ending=State.CANCELLED)
        except (StepFailed, Interrupted, KubeError) as failure:
            note_error(plan, lease, run.masked(str(failure)))
        except (LeaseLost, DatabaseError, KeyProblem):
            raise
        except Exception as bug:
            logger.exception("A step raised an unexpected error", extra={"plan": plan.pk})
            error = f"Refloat hit an internal error ({type(bug).__name__}); see its log."
            note_error(plan, lease, error)

    def observe() -> Json:
        return with_deviations(run, observed_outcome(run))

    if plan.error:
        end_early(plan, cluster, lease, run.record, masked=run.masked, observe=observe)
    else:
        outcome = observe() | {"completed": True}
        error = why_not_recovered(plan, outcome)
        ending = State.FAILED if error else State.SUCCEEDED
        finish(plan, cluster, lease, ending, outcome=outcome, error=error)


def _take_steps(run: Run) -> None:
    steps = list(zip(run.plan.steps.all(), run.script.steps, strict=True))
    started = [step for row, step in steps if row.started_at]

    def verify_unless_written() -> None:
        opening = len(started) == 1 and isinstance(started[0], OpenRecord)
        if not started or (opening and not run.record.find()):
            verify(run)
            run.has_waited = False

    _retrying(run, verify_unless_written, min(START_PATIENCE_SECONDS, run.plan.wait_seconds))
    for row, step in steps:
        if row.state in (StepState.PENDING, StepState.RUNNING):
            _take_step(run, row, step)


def _take_step(run: Run, row: Step, step: StepSpec) -> None:
    run.row, seconds = row, run.plan.wait_seconds
    if row.state == StepState.PENDING:
        if not step.follows_at_once:
            run.slot.take()
            _retrying(run, lambda: _check_before(run, step), seconds)
        row.state, row.started_at = StepState.RUNNING, timezone.now()
        with run.lease.fenced():
            row.save(update_fields=["state", "started_at"])
    result = _retrying(run, lambda: carry_out(run, step), seconds, in_step=True)
    with run.lease.fenced():
        close_step(run.plan, row, StepState.SUCCEEDED, result)


def _check_before(run: Run, step: StepSpec) -> None:
    """After a wait, checks every object that is still to be written: to stop before the first
    of them is better than to stop halfway. Each step checks its own again as it writes."""
    # The first checks the records itself, and the second writes nothing before it has.
    if isinstance(step, OpenRecord | Wait):
        run.stop_if_cancelled()
    else:
        run.stop_if_due()
    if not run.has_waited or not step.writes:
        return
    written = {each.identity for each in run.script.steps[: run.row.position - 1] if each.writes}
    for later in run.script.steps[run.row.position - 1 :]:
        if later.writes and later.identity not in written:
            check_unchanged(run, later)
            written.add(later.identity)
    run.has_waited = False


def _retrying(run: Run, attempt: Callable[[], T], seconds: float, *, in_step: bool = False) -> T:
    """Starts `attempt` over after each transient fault, until one outage has lasted `seconds`.
    A step that has deleted what it must now replace is never given up."""
    run.failing_since, pause = None, 0.1
    while True:
        try:
            return attempt()
        except KubeError as error:
            run.failing_since = run.failing_since or time.monotonic()
            is_late = time.monotonic() - run.failing_since > seconds
            must_finish = in_step and run.must_finish
            if not is_transient(error) or (is_late and not must_finish):
                raise
            if in_step:
                run.report(f"Trying again: {error}")
        run.lease.renew()
        run.sleep(pause)
        pause = min(pause * 2, 3.0)
        at_once = in_step and run.script.steps[run.row.position - 1].follows_at_once
        if not must_finish and not at_once and run.cancel_request():
            raise Cancelled
