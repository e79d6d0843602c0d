"""The one table of a plan's transitions. Each is a conditional update plus an audit entry."""

from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from audit.trail import SYSTEM, Actor, record
from recovery.models import ACTIVE, OPEN, Plan, State, StepState
from recovery.plans.notices import announce
from releases.fixes.tracking import open_fix

TRANSITIONS: dict[str, tuple[State, ...]] = {
    State.PROPOSED: (State.QUEUED, State.REJECTED, State.CANCELLED, State.STALE),
    State.QUEUED: (State.PROPOSED, State.RUNNING, State.CANCELLED, State.STALE),
    State.RUNNING: (State.SUCCEEDED, State.FAILED, State.CANCELLED, State.STALE),
}


def transition(
    plan: Plan,
    to: State,
    *,
    actor: Actor = SYSTEM,
    only_if: Q | None = None,
    detail: dict[str, Any] | None = None,
    **fields: Any,
) -> bool:
    """False, with nothing changed, if the row has left the state that `plan` was read in."""
    if to not in TRANSITIONS.get(plan.state, ()):
        return False
    if to not in OPEN:
        fields |= {"finished_at": timezone.now(), "lease_holder": "", "lease_until": None}
    with transaction.atomic():
        row = Plan.objects.filter(only_if or Q(), pk=plan.pk, state=plan.state)
        if not row.update(state=to, **fields):
            return False
        plan.refresh_from_db()
        if to not in OPEN:
            plan.steps.filter(state=StepState.RUNNING).update(state=StepState.FAILED)
            plan.steps.filter(state=StepState.PENDING).update(
                state=StepState.SKIPPED, result="Not run."
            )
        if to not in OPEN and plan.is_completed and plan.revision:
            open_fix(plan.ref, plan.pk, plan.revision)
        outcome = {"error": plan.error, "revision": plan.revision, "changes": plan.stale_changes}
        told = {name: value for name, value in outcome.items() if value}
        audit(plan, f"plan.{to}", actor=actor, detail=told | (detail or {}))
        announce(plan)
    return True


def go_stale(plan: Plan, changes: list[str], *, only_if: Q | None = None) -> bool:
    error = "The plan is out of date, and nothing was written. Plan again."
    return transition(plan, State.STALE, only_if=only_if, error=error, stale_changes=changes)


def close_active_plans(*, actor: Actor, reason: str) -> int:
    """Ends every queued and running plan without touching a cluster, as after a restore."""
    return sum(
        transition(
            plan,
            State.STALE if plan.state == State.QUEUED else State.FAILED,
            actor=actor,
            error=reason,
        )
        for plan in Plan.objects.filter(state__in=ACTIVE)
    )


def audit(plan: Plan, action: str, *, actor: Actor, detail: dict[str, Any]) -> None:
    record(
        actor=actor,
        action=action,
        release=plan.ref,
        plan=str(plan.pk),
        detail={**detail, "digest": plan.digest, "scopes": sorted(plan.writes_in)},
    )


def lock(plan: Plan) -> None:
    """Serialises the decisions on one plan until the transaction ends, and re-reads it."""
    plan.refresh_from_db(from_queryset=Plan.objects.select_for_update(no_key=True))
