"""What people can do to a running plan besides cancelling it."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F

from access.caller import Caller
from access.refusals import Conflict, Forbidden
from access.roles import Role
from recovery.execution.ending import end_early, note_error
from recovery.execution.errors import LeaseLost
from recovery.execution.lease import Lease
from recovery.execution.records import PlanRecord
from recovery.models import Plan, State, StepState
from recovery.planning.timeouts import require_seconds
from recovery.plans.authority import require
from recovery.plans.lifecycle import audit, lock, transition
from recovery.plans.reasons import optional_text, required_text
from releases.models import Cluster


def extend_wait(*, caller: Caller, plan: Plan, seconds: int, reason: str = "") -> Plan:
    """Gives the step that is waiting now that many more seconds."""
    _require_person(caller, Role.APPROVER, plan, "extends a wait")
    more, reason = require_seconds(seconds, "The extra time"), optional_text(reason)
    with transaction.atomic():
        lock(plan)
        waiting = plan.steps.filter(state=StepState.RUNNING).exclude(deadline=None)
        if not waiting.update(deadline=F("deadline") + timedelta(seconds=more)):
            raise Conflict(f"Plan {plan.pk} is not waiting for anything now.")
        detail = {"step": waiting.get().position, "seconds": more, "reason": reason}
        audit(plan, "plan.wait_extended", actor=caller.actor, detail=detail)
    return plan


def force_stop_plan(*, caller: Caller, plan: Plan, reason: str) -> Plan:
    """Ends a running plan at once, even in the middle of a step, and closes its pending record.
    It needs no worker: the plan's own one loses its lease, and so writes no more."""
    _require_person(caller, Role.ADMIN, plan, "force-stops a plan")
    reason, lease = required_text(reason), Lease(plan.pk)
    with transaction.atomic():
        lock(plan)
        if not lease.take_over():
            instead = " Cancel it instead." if plan.is_open else ""
            raise Conflict(f"Plan {plan.pk} is {plan.state}, not running.{instead}")
        audit(plan, "plan.force_stopped", actor=caller.actor, detail={"reason": reason})
        note_error(plan, lease, _stop_message(caller, plan, reason))
    if (cluster := Cluster.objects.filter(name=plan.cluster).first()) is None:
        transition(plan, State.FAILED, only_if=lease.is_mine)
        return plan
    try:
        with lease.kept_alive():
            end_early(plan, cluster, lease, PlanRecord(plan, cluster, lease), force=True)
    except LeaseLost:
        # Another admin is stopping it too.
        plan.refresh_from_db()
    return plan


def _stop_message(caller: Caller, plan: Plan, reason: str) -> str:
    message = f"Force-stopped by {caller.actor.name}: {reason}"
    step = plan.steps.filter(state=StepState.RUNNING).first()
    if step and step.notes.get("must_finish"):
        message += (
            ". The step was half done, so its object may be missing. Check the release; the "
            "backups are on this plan's page."
        )
    return message


def _require_person(caller: Caller, role: Role, plan: Plan, does: str) -> None:
    require(caller, role, plan.cluster, plan.writes_in)
    if not caller.is_person:
        raise Forbidden(f"A bot {does} only on behalf of a person.")
