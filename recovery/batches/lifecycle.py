"""A batch's changes of state. Call each inside a transaction, after `lock`."""

from typing import Any

from django.db.models import Exists, OuterRef
from django.utils import timezone

from audit.trail import SYSTEM, Actor, record
from recovery import models
from recovery.batches.models import OPEN, UNPLANNED, Batch, BatchState
from recovery.batches.notices import announce
from recovery.batches.queries import plans_of
from recovery.models import Plan, State, Step
from recovery.plans import lifecycle


def lock(batch: Batch, *, with_plans: bool = True) -> None:
    """Serialises the changes to one batch until the transaction ends, and reads it again."""
    batch.refresh_from_db(from_queryset=Batch.objects.select_for_update(no_key=True))
    if with_plans:
        # Before the audit trail is locked: a worker takes the two locks in this order too.
        plans = Plan.objects.filter(member__batch=batch, state__in=models.OPEN)
        list(plans.select_for_update(of=["self"], no_key=True).values_list("pk"))


def set_state(batch: Batch, state: str, *, actor: Actor = SYSTEM) -> None:
    batch.state = state
    if state == BatchState.RUNNING:
        batch.started_at = batch.started_at or timezone.now()
    elif state not in OPEN:
        batch.finished_at = timezone.now()
    batch.save()
    audit(batch, f"batch.{state}", actor=actor, detail={"error": batch.error})
    announce(batch)


def stop(batch: Batch, ends_as: BatchState, why: str, *, actor: Actor = SYSTEM) -> None:
    """Ends all that has not started. The batch itself ends when no plan of it is running."""
    if not batch.ends_as:
        batch.ends_as, batch.error = ends_as, why
        batch.save(update_fields=["ends_as", "error"])
    batch.members.filter(UNPLANNED).update(left_out="The batch was stopped before it was planned.")
    # Not `why`: it may name a release that the readers of this plan may not see.
    error = f"Not started, because batch {batch.pk} stopped at a failure."
    if ends_as != BatchState.FAILED:
        error = why
    for plan in plans_of(batch).filter(state__in=(State.PROPOSED, State.QUEUED)):
        is_rejected = ends_as == BatchState.REJECTED and plan.state == State.PROPOSED
        state = State.REJECTED if is_rejected else State.CANCELLED
        lifecycle.transition(plan, state, actor=actor, error=error, detail={"batch": batch.pk})
    started = Step.objects.filter(plan=OuterRef("pk")).exclude(started_at=None)
    running = plans_of(batch).filter(state=State.RUNNING)
    # One that is still checking the cluster has written nothing.
    running.filter(cancel_requested="").exclude(Exists(started)).update(cancel_requested=error)
    if not running.exists():
        set_state(batch, batch.ends_as, actor=actor)


def audit(batch: Batch, action: str, *, actor: Actor, detail: dict[str, Any]) -> None:
    """Each plan has its own entries, which those who see its release can read."""
    given = {name: value for name, value in {**detail, "digest": batch.digest}.items() if value}
    record(actor=actor, action=action, detail={"batch": batch.pk, **given})
