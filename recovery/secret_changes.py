"""Which of a plan's supplied secret values differ from the live ones.

That would let a proposer test guesses, so it is told only to those who may reveal secrets.
"""

from access.caller import Caller
from access.roles import Role
from audit.models import Entry
from recovery.models import Plan
from recovery.plans.authority import holds
from recovery.plans.lifecycle import audit
from recovery.steps.shown import SecretChange
from recovery.stored.script import Script, UnreadableScript

_ACTION = "secrets.compared"


def secret_changes(*, caller: Caller, plan: Plan) -> tuple[SecretChange, ...]:
    """Empty for anyone else. The first time that a person is told goes on the audit trail."""
    if not any(each.get("has_uncompared_secrets") for each in plan.resources):
        return ()
    if not caller.is_person or not holds(caller, Role.APPROVER, plan.cluster, plan.writes_in):
        return ()
    try:
        changes = Script.unsealed(bytes(plan.script)).shown.secrets
    except UnreadableScript:
        return ()
    told = Entry.objects.filter(action=_ACTION, plan=str(plan.pk), actor=caller.actor.name)
    if changes and not told.exists():
        detail = {"resources": [str(each.identity) for each in changes]}
        audit(plan, _ACTION, actor=caller.actor, detail=detail)
    return changes
