"""Ending a run, so that no record of the plan stays pending."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from django.utils import timezone

from audit.trail import SYSTEM
from recovery.execution.errors import StepFailed, is_transient
from recovery.execution.lease import Lease
from recovery.execution.records import PlanRecord
from recovery.execution.run import ticks
from recovery.models import Plan, State, Step, StepState
from recovery.plans.lifecycle import audit, transition
from releases.helm.record import UnreadableRecord
from releases.kube.client import KubeError
from releases.kube.identity import Json
from releases.masking.hiding import redact
from releases.mirror.refresh import refresh_release
from releases.models import Cluster

# After that the sweeper keeps coming back, until the cluster answers.
_CLOSING_SECONDS = 20


def note_error(plan: Plan, lease: Lease, error: str, *, ending: State = State.FAILED) -> None:
    """Commits why the plan ends, before its record is closed."""
    with lease.fenced():
        row = plan.steps.filter(state=StepState.RUNNING).first()
        in_step = row and ending == State.FAILED
        plan.error = (
            f"Step {row.position} ({row.description}): {error}" if row and in_step else error
        )
        plan.ending = ending
        plan.save(update_fields=["error", "ending"])
        if row:
            close_step(plan, row, StepState.FAILED if in_step else StepState.CANCELLED, error)


def end_early(
    plan: Plan,
    cluster: Cluster,
    lease: Lease,
    record: PlanRecord,
    *,
    masked: Callable[[str], str] = redact,
    force: bool = False,
    observe: Callable[[], Json] | None = None,
) -> None:
    """While the cluster does not answer, the plan stays running, unless `force` is set."""
    error, outcome = plan.error, plan.outcome
    if not plan.steps.exclude(started_at=None).exists():
        error = f"{error.rstrip('.')}. Nothing was written."
    elif failure := _close_record(record, plan.error, 0 if force else _CLOSING_SECONDS):
        if isinstance(failure, KubeError) and is_transient(failure) and not force:
            return
        error += f" Revision {record.revision} could not be marked failed: {masked(str(failure))}"
    elif observe:
        outcome = observe()
    finish(plan, cluster, lease, State(plan.ending or State.FAILED), error=error, outcome=outcome)


def finish(plan: Plan, cluster: Cluster, lease: Lease, ending: State, **fields: Any) -> None:
    # So that whoever sees the plan end sees its revision too. The mirror would catch up anyway.
    with suppress(KubeError):
        refresh_release(cluster=cluster, namespace=plan.namespace, name=plan.name)
    transition(plan, ending, only_if=lease.is_mine, **fields)


def close_step(plan: Plan, row: Step, state: StepState, result: str) -> None:
    row.state, row.result, row.finished_at, row.deadline = state, result, timezone.now(), None
    row.save(update_fields=["state", "result", "finished_at", "deadline"])
    detail = {"step": row.position, "description": row.description, "result": result}
    audit(plan, f"step.{state}", actor=SYSTEM, detail=detail)


def _close_record(record: PlanRecord, cause: str, seconds: float) -> Exception | None:
    failure: Exception | None = None
    for _ in ticks(seconds):
        try:
            record.mark_failed(cause)
        except (StepFailed, KubeError, UnreadableRecord) as error:
            failure = error
            if isinstance(error, KubeError) and is_transient(error):
                continue
            return error
        return None
    return failure
