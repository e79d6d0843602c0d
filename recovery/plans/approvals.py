"""Whether a plan has the approvals that the policy asks for now."""

from access.caller import Caller
from access.roles import Role
from audit.trail import SYSTEM, Actor
from recovery.models import Plan, Policy, State
from recovery.plans.authority import holds, lapsed_approvals
from recovery.plans.lifecycle import audit, transition


def policy_for(cluster: str) -> Policy:
    return Policy.objects.filter(cluster=cluster).first() or Policy(cluster=cluster)


def drop_lapsed_approvals(plan: Plan) -> None:
    """Someone else can then approve in their place. The audit trail keeps them."""
    for approval in lapsed_approvals(plan):
        approval.delete()
        detail = {"approver": approval.approver_name}
        audit(plan, "plan.approval_lapsed", actor=SYSTEM, detail=detail)


def is_approved(plan: Plan) -> bool:
    """A policy that was tightened since the proposal applies; one that was loosened does not.
    Call it in a transaction that has locked the plan."""
    drop_lapsed_approvals(plan)
    policy = policy_for(plan.cluster)
    if policy.approvals > plan.approvals_needed:
        plan.approvals_needed = policy.approvals
        plan.save(update_fields=["approvals_needed"])
    approvals = list(plan.approvals.select_related("approver"))
    if policy.break_glass and any(each.break_glass for each in approvals):
        return True
    approvers = [each.approver for each in approvals if not each.break_glass]
    if len(approvers) < plan.approvals_needed:
        return False
    scopes = plan.writes_in
    return not plan.needs_admin or any(
        holds(Caller.of(user), Role.ADMIN, plan.cluster, scopes) for user in approvers if user
    )


def apply_policy(plan: Plan, *, actor: Actor = SYSTEM) -> None:
    """Sends a queued plan back for approval if the policy was tightened since. Call it in a
    transaction that has locked the plan."""
    policy = policy_for(plan.cluster)
    tightened = policy.approvals > plan.approvals_needed or (
        not policy.break_glass and plan.approvals.filter(break_glass=True).exists()
    )
    if tightened and not is_approved(plan) and plan.state == State.QUEUED:
        detail = {"reason": "The cluster's policy asks for more approvals now."}
        transition(plan, State.PROPOSED, actor=actor, detail=detail)
