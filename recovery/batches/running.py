"""Queues a batch's plans as their turn comes, and ends the batch.

It works from the rows alone, so any worker may do it at any time, and a killed one loses nothing.
"""

from collections.abc import Sequence
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.utils import timezone

from audit.trail import Actor
from recovery.batches.lifecycle import lock, set_state, stop
from recovery.batches.models import APPROVED, Batch, BatchState
from recovery.batches.order import PlanProgress, first_failure, next_to_start
from recovery.batches.queries import plans_of, progress_of
from recovery.models import OPEN, State
from recovery.plans.approvals import drop_lapsed_approvals, is_approved
from recovery.plans.lifecycle import transition
from recovery.policy import current_freeze


def advance(batch_id: int, *, plan_ended: bool = False) -> list[int]:
    """Returns the plans that it queued, for the caller to wake."""
    batch = Batch.objects.get(pk=batch_id)
    # Most sweeps find nothing to do, and take no lock.
    if not (plan_ended or _is_due(batch, progress_of(batch))):
        return []
    with transaction.atomic():
        lock(batch)
        plans = progress_of(batch)
        if not _is_due(batch, plans):
            return []
        if batch.ends_as or first_failure(plans):
            stop(batch, BatchState.FAILED, first_failure(plans))
        elif any(plan.state in OPEN for plan in plans):
            return _queue(batch, _startable(batch, plans))
        elif all(plan.state == State.SUCCEEDED for plan in plans):
            set_state(batch, BatchState.SUCCEEDED)
        elif any(plan.state == State.SUCCEEDED for plan in plans):
            stop(batch, BatchState.PARTIAL, _why_skipped(batch, plans))
        elif any(plan.state == State.STALE for plan in plans):
            stop(batch, BatchState.STALE, f"{_why_skipped(batch, plans)} Nothing was written.")
        else:
            stop(batch, BatchState.CANCELLED, "Each of its plans was rejected or cancelled.")
    return []


def close_approved_batches(*, actor: Actor, reason: str) -> None:
    """After a restore, the database may not know of plans that have run."""
    for batch in Batch.objects.filter(state__in=APPROVED):
        with transaction.atomic():
            lock(batch)
            stop(batch, BatchState.CANCELLED, reason, actor=actor)


def _why_skipped(batch: Batch, plans: Sequence[PlanProgress]) -> str:
    skipped = [plan for plan in plans if plan.is_skipped]
    first = skipped[0]
    changes = plans_of(batch).values_list("stale_changes", flat=True).get(pk=first.id)
    why = " ".join(changes[:1]) or first.error
    count = f"Skipped {len(skipped)} of {len(plans)} plans."
    return f"{count} Plan {first.id} for {first.release}: {why}"


def _is_due(batch: Batch, plans: Sequence[PlanProgress]) -> bool:
    if batch.state not in (BatchState.PROPOSED, *APPROVED):
        return False
    if not any(plan.state in OPEN for plan in plans):
        return True
    return not batch.ends_as and bool(first_failure(plans) or _startable(batch, plans))


def _startable(batch: Batch, plans: Sequence[PlanProgress]) -> list[int]:
    if batch.state not in APPROVED:
        return []
    ids = next_to_start(plans, canary=batch.canary, at_once=batch.at_once)
    return ids if ids and current_freeze() is None else []


def _queue(batch: Batch, ids: list[int]) -> list[int]:
    plans = list(plans_of(batch).filter(pk__in=ids))
    if not all(map(is_approved, plans)):
        # A cluster's policy was raised after the approval, or an approver may no longer approve.
        for plan in plans_of(batch).filter(state=State.PROPOSED).prefetch_related("scopes"):
            drop_lapsed_approvals(plan)
        set_state(batch, BatchState.PROPOSED)
        return []
    queued = []
    for plan in plans:
        # While another plan is active on the release, this one waits. It may then be stale.
        with suppress(IntegrityError):
            if transition(plan, State.QUEUED, woken_at=timezone.now(), detail={"batch": batch.pk}):
                queued.append(plan.pk)
    if queued and batch.state == BatchState.QUEUED:
        set_state(batch, BatchState.RUNNING)
    return queued
