"""Approving, rejecting and cancelling a batch: one decision for many plans."""

import hmac
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

from django.db import transaction

from access.caller import Caller
from access.refusals import Conflict, Forbidden
from access.roles import Role
from recovery.batches.lifecycle import audit, lock, set_state, stop
from recovery.batches.models import Batch, BatchState
from recovery.batches.queries import plans_of
from recovery.deciding import add_approval, cancel_plan, why_not_approve, why_not_break_glass
from recovery.models import Approval, Plan, Scope, State
from recovery.plans.approvals import is_approved
from recovery.plans.authority import holds
from recovery.plans.reasons import optional_text, required_text
from recovery.tasks import advance_batch


@dataclass(frozen=True)
class BatchDecisions:
    approve: bool
    break_glass: bool
    reject: bool
    cancel: bool
    why_not_approve: str


def decisions_on(caller: Caller, batch: Batch) -> BatchDecisions:
    plans = _examples(caller, batch) if batch.is_open else []
    waiting = [plan for plan in plans if plan.state == State.PROPOSED]
    proposed = batch.state == BatchState.PROPOSED and not batch.ends_as and bool(waiting)
    why_not = _why_not_approve(caller, waiting, break_glass=False) if proposed else ""
    return BatchDecisions(
        approve=proposed and not why_not,
        break_glass=proposed and not _why_not_approve(caller, waiting, break_glass=True),
        reject=proposed and caller.is_person and _holds(caller, Role.APPROVER, batch, plans),
        cancel=batch.is_open
        and batch.ends_as != BatchState.CANCELLED
        and _holds(caller, Role.OPERATOR, batch, plans),
        why_not_approve=why_not,
    )


def approve_batch(
    *, caller: Caller, batch: Batch, digest: str, reason: str = "", break_glass: bool = False
) -> Batch:
    """Approves every waiting plan, or none. The batch starts when each has enough approvals."""
    reason = required_text(reason) if break_glass else optional_text(reason)
    # Its plans may all have gone stale since the last sweep.
    advance_batch(batch.pk)
    with transaction.atomic():
        lock(batch)
        plans = _examples(caller, batch)
        examples = [plan for plan in plans if plan.state == State.PROPOSED]
        if refusal := _why_not_approve(caller, examples, break_glass=break_glass):
            raise Forbidden(refusal)
        _require_proposed(batch, "approved")
        if not hmac.compare_digest(digest.encode(errors="replace"), batch.digest.encode()):
            raise Conflict("That is not this batch's digest. Read the batch again.", code="stale")
        waiting = list(plans_of(batch).filter(state=State.PROPOSED).prefetch_related("scopes"))
        if not waiting:
            raise Conflict(f"No plan of batch {batch.pk} is waiting for approval.")
        # A plan that was queued missed the approvals that were given meanwhile.
        approved = Approval.objects.filter(plan__member__batch=batch, approver=caller.user)
        done = set(approved.values_list("plan", flat=True))
        for plan in waiting:
            if plan.pk not in done:
                add_approval(caller, plan, reason, break_glass)
        detail = {"reason": reason, "break_glass": break_glass}
        audit(batch, "batch.approved", actor=caller.actor, detail=detail)
        # A list, since each plan drops the approvals that have lapsed.
        if all(list(map(is_approved, waiting))):
            set_state(batch, BatchState.QUEUED, actor=caller.actor)
    advance_batch(batch.pk)
    batch.refresh_from_db()
    return batch


def reject_batch(*, caller: Caller, batch: Batch, reason: str) -> Batch:
    _require(caller, Role.APPROVER, batch)
    if not caller.is_person:
        raise Forbidden("A bot rejects a batch only on behalf of a person.")
    why = f"Rejected by {caller.actor.name}: {required_text(reason)}"
    with transaction.atomic():
        lock(batch)
        _require_proposed(batch, "rejected")
        stop(batch, BatchState.REJECTED, why, actor=caller.actor)
    return batch


def cancel_batch(*, caller: Caller, batch: Batch, reason: str) -> Batch:
    """Its running plans stop at their next safe step."""
    _require(caller, Role.OPERATOR, batch)
    why = f"Cancelled by {caller.actor.name}: {required_text(reason)}"
    with transaction.atomic():
        lock(batch)
        if not batch.is_open:
            raise Conflict(
                f"Batch {batch.pk} has ended as {batch.state}. Nothing is left to cancel."
            )
        for plan in plans_of(batch).filter(state=State.RUNNING):
            cancel_plan(caller=caller, plan=plan, reason=reason)
        stop(batch, BatchState.CANCELLED, why, actor=caller.actor)
    return batch


def _examples(caller: Caller, batch: Batch) -> list[Plan]:
    """One plan for each way in which the rules treat this caller, so that 500 cost as few do."""
    columns = ("cluster", "state", "needs_admin", "approvals_needed")
    # First, so that none is without its scopes while a batch is still being planned.
    plans = list(plans_of(batch).values_list("pk", *columns))
    scopes: dict[int, dict[str, bool]] = defaultdict(dict)
    rows = Scope.objects.filter(plan__member__batch=batch).values_list(
        "plan", "namespace", "writes"
    )
    for pk, namespace, writes in rows:
        scopes[pk][namespace] = writes

    @cache
    def roles(cluster: str, *where: tuple[str, bool]) -> tuple[bool, ...]:
        return tuple(holds(caller, role, cluster, dict(where)) for role in Role)

    firsts: dict[object, int] = {}
    for pk, cluster, *rest in plans:
        firsts.setdefault((cluster, *rest, roles(cluster, *scopes[pk].items())), pk)
    examples = plans_of(batch).filter(pk__in=firsts.values()).defer(None)
    return list(examples.only(*columns, "proposer", "token_maker").prefetch_related("scopes"))


def _why_not_approve(caller: Caller, plans: list[Plan], *, break_glass: bool) -> str:
    why_not = why_not_break_glass if break_glass else why_not_approve
    return next((f"Plan {plan.pk}: {why}" for plan in plans if (why := why_not(caller, plan))), "")


def _holds(caller: Caller, role: Role, batch: Batch, plans: list[Plan]) -> bool:
    unplanned = batch.members.filter(plan=None, left_out="").values_list("cluster", "namespace")
    return (
        caller.may_anywhere(role)
        and all(holds(caller, role, plan.cluster, plan.writes_in) for plan in plans)
        and all(caller.may(role, cluster, namespace) for cluster, namespace in unplanned)
    )


def _require(caller: Caller, role: Role, batch: Batch) -> None:
    if not _holds(caller, role, batch, _examples(caller, batch)):
        raise Forbidden(f"This needs the {role} role wherever the batch's plans write.")


def _require_proposed(batch: Batch, verb: str) -> None:
    if batch.state != BatchState.PROPOSED or batch.ends_as:
        state = "stopping" if batch.is_open and batch.ends_as else batch.state
        code = "stale" if batch.state == BatchState.STALE else ""
        raise Conflict(f"Batch {batch.pk} is {state}, so it cannot be {verb}.", code=code)
