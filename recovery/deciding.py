"""Approving, rejecting, cancelling and discussing a plan."""

import hmac
from dataclasses import dataclass

from django.db import IntegrityError, transaction
from django.utils import timezone

from access.caller import Caller
from access.refusals import Conflict, Forbidden
from access.roles import Role
from recovery.batches.models import batch_id_of
from recovery.models import ACTIVE, Comment, Plan, State
from recovery.plans.approvals import is_approved, policy_for
from recovery.plans.authority import holds, require
from recovery.plans.lifecycle import audit, go_stale, lock, transition
from recovery.plans.outdated import why_outdated
from recovery.plans.reasons import optional_text, required_text
from recovery.tasks import wake


@dataclass(frozen=True)
class AllowedDecisions:
    approve: bool
    break_glass: bool
    reject: bool
    cancel: bool
    replan: bool
    comment: bool
    download_backups: bool
    why_not_approve: str
    extend: bool = False
    force_stop: bool = False


def powers_over(caller: Caller, plan: Plan) -> AllowedDecisions:
    scopes = plan.writes_in
    operates, approves = (
        holds(caller, role, plan.cluster, scopes) for role in (Role.OPERATOR, Role.APPROVER)
    )
    proposed = plan.state == State.PROPOSED
    running = plan.state == State.RUNNING and caller.is_person
    in_batch = _why_not_alone(plan)
    why_not = (in_batch or why_not_approve(caller, plan)) if proposed else ""
    return AllowedDecisions(
        approve=proposed and not why_not,
        break_glass=proposed and not in_batch and not why_not_break_glass(caller, plan),
        reject=proposed and approves and caller.is_person,
        cancel=plan.is_open and operates and not plan.cancel_requested,
        replan=operates and not plan.is_open and not plan.is_completed,
        comment=operates,
        download_backups=approves and caller.is_person,
        why_not_approve=why_not,
        extend=running and approves,
        force_stop=running and holds(caller, Role.ADMIN, plan.cluster, scopes),
    )


def approve_plan(
    *, caller: Caller, plan: Plan, digest: str, reason: str = "", break_glass: bool = False
) -> Plan:
    """Queues the plan once it has the approvals that it needs."""
    if in_batch := _why_not_alone(plan):
        raise Conflict(in_batch)
    why_not = why_not_break_glass if break_glass else why_not_approve
    if refusal := why_not(caller, plan):
        raise Forbidden(refusal)
    reason = required_text(reason) if break_glass else optional_text(reason)
    _require_state(plan, State.PROPOSED, "approved")
    if not hmac.compare_digest(digest.encode(errors="replace"), plan.digest.encode()):
        raise Conflict("That is not this plan's digest. Read the plan again.", code="stale")
    if outdated := why_outdated(plan):
        go_stale(plan, [outdated])
        raise Conflict(f"{outdated} Plan again.", code="stale")
    try:
        with transaction.atomic():
            lock(plan)
            _require_state(plan, State.PROPOSED, "approved")
            add_approval(caller, plan, reason, break_glass)
            if is_approved(plan):
                transition(plan, State.QUEUED, actor=caller.actor, woken_at=timezone.now())
    except IntegrityError:
        plan.refresh_from_db()
        raise Conflict(_why_not_queued(plan)) from None
    if plan.state == State.QUEUED:
        transaction.on_commit(lambda: wake(plan.pk))
    return plan


def reject_plan(*, caller: Caller, plan: Plan, reason: str) -> Plan:
    require(caller, Role.APPROVER, plan.cluster, plan.writes_in)
    if not caller.is_person:
        raise Forbidden("A bot rejects a plan only on behalf of a person.")
    reason = required_text(reason)
    with transaction.atomic():
        lock(plan)
        _require_state(plan, State.PROPOSED, "rejected")
        error = f"Rejected by {caller.actor.name}: {reason}"
        transition(plan, State.REJECTED, actor=caller.actor, error=error, detail={"reason": reason})
    return plan


def cancel_plan(*, caller: Caller, plan: Plan, reason: str) -> Plan:
    """A running plan stops at its next safe step."""
    require(caller, Role.OPERATOR, plan.cluster, plan.writes_in)
    reason = required_text(reason)
    why, detail = f"Cancelled by {caller.actor.name}: {reason}", {"reason": reason}
    with transaction.atomic():
        lock(plan)
        if not plan.is_open:
            raise Conflict(f"Plan {plan.pk} has ended as {plan.state}; nothing is left to cancel.")
        if plan.state != State.RUNNING:
            transition(plan, State.CANCELLED, actor=caller.actor, error=why, detail=detail)
        elif not plan.cancel_requested:
            plan.cancel_requested = why
            plan.save(update_fields=["cancel_requested"])
            audit(plan, "plan.cancel_requested", actor=caller.actor, detail=detail)
    return plan


def comment_on_plan(*, caller: Caller, plan: Plan, text: str) -> Comment:
    require(caller, Role.OPERATOR, plan.cluster, plan.writes_in)
    text = required_text(text, "comment")
    with transaction.atomic():
        comment = plan.comments.create(author_name=caller.actor.name, text=text)
        audit(plan, "plan.commented", actor=caller.actor, detail={"text": text})
    return comment


def add_approval(caller: Caller, plan: Plan, reason: str, break_glass: bool) -> None:
    plan.approvals.create(
        approver=caller.user,
        approver_name=caller.actor.name,
        via=caller.actor.via,
        break_glass=break_glass,
        reason=reason,
    )
    detail = {"reason": reason, "break_glass": break_glass}
    audit(plan, "plan.approved", actor=caller.actor, detail=detail)


def _why_not_alone(plan: Plan) -> str:
    batch = batch_id_of(plan)
    return f"This plan is part of batch {batch}, and is approved only with it." if batch else ""


def why_not_approve(caller: Caller, plan: Plan) -> str:
    scopes = plan.writes_in
    if not caller.is_person:
        return "A bot approves only on behalf of a person with a linked chat identity."
    if not holds(caller, Role.APPROVER, plan.cluster, scopes):
        places = ", ".join(sorted(name or "cluster-wide" for name in scopes if scopes[name]))
        return f"Approving needs the approver role wherever the plan writes: {places}."
    if caller.user.pk == plan.proposer_id:
        return "You proposed this plan, so another person must approve it."
    if caller.user.pk == plan.token_maker_id:
        return (
            "You made the token with which a bot proposed this plan, so another person must "
            "approve it."
        )
    if plan.state == State.PROPOSED and plan.approvals.filter(approver=caller.user).exists():
        return "You have approved this plan. It waits for another approver."
    is_only_approval = max(plan.approvals_needed, policy_for(plan.cluster).approvals) == 1
    if (
        plan.needs_admin
        and is_only_approval
        and not holds(caller, Role.ADMIN, plan.cluster, scopes)
    ):
        return "This plan writes Roles or bindings, so an admin must approve it."
    return ""


def why_not_break_glass(caller: Caller, plan: Plan) -> str:
    if not caller.is_person or not holds(caller, Role.ADMIN, plan.cluster, plan.writes_in):
        return "Only an admin may break the glass."
    if caller.user.pk not in (plan.proposer_id, plan.token_maker_id):
        return "Break-glass is for your own plan. Approve this one in the ordinary way."
    if not policy_for(plan.cluster).break_glass:
        return f"The policy of cluster {plan.cluster} allows no break-glass. Ask an approver."
    return ""


def _why_not_queued(plan: Plan) -> str:
    same_release = Plan.objects.filter(
        cluster=plan.cluster, namespace=plan.namespace, name=plan.name, state__in=ACTIVE
    )
    if other := same_release.exclude(pk=plan.pk).first():
        return f"Plan {other.pk} is {other.state} for this release. Wait for it, or cancel it."
    return "Another decision on this release came first. Read the plan again."


def _require_state(plan: Plan, state: State, verb: str) -> None:
    if plan.state != state:
        code = "stale" if plan.state == State.STALE else ""
        raise Conflict(f"Plan {plan.pk} is {plan.state}, so it cannot be {verb}.", code=code)
