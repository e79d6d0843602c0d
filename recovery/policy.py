"""What admins decide for everyone: approvals by cluster, and the freeze."""

from django.db import transaction

from access.caller import Caller
from access.patterns import EVERYTHING
from access.refusals import BadInput, Conflict, Forbidden
from access.roles import Role
from audit.trail import record
from recovery.models import Freeze, Plan, Policy, State
from recovery.plans.approvals import apply_policy
from recovery.plans.approvals import policy_for as policy_for
from recovery.plans.lifecycle import lock
from recovery.plans.reasons import optional_text, required_text

MAX_APPROVALS = 5


def version_of(setting: Policy | Freeze) -> str:
    """A form sends this back as `seen`, so that it cannot undo a change made since it was shown."""
    if isinstance(setting, Freeze):
        return setting.at.isoformat()
    return f"{setting.approvals} {setting.break_glass}"


def set_policy(
    *, caller: Caller, cluster: str, approvals: int, break_glass: bool, seen: str = ""
) -> Policy:
    caller.require(Role.ADMIN, cluster, None)
    _require_person(caller)
    if not 1 <= approvals <= MAX_APPROVALS:
        raise BadInput(f"A plan needs between 1 and {MAX_APPROVALS} approvals.")
    values = {"approvals": approvals, "break_glass": break_glass}
    with transaction.atomic():
        current, _ = Policy.objects.select_for_update().get_or_create(cluster=cluster)
        if seen not in ("", version_of(current)):
            raise Conflict(
                f"Someone changed the policy of {cluster} after you opened this page, so nothing "
                "was saved. Check the current policy, and change it again if you need to."
            )
        policy, _ = Policy.objects.update_or_create(cluster=cluster, defaults=values)
        waiting = Plan.objects.filter(cluster=cluster, state__in=(State.PROPOSED, State.QUEUED))
        # Plans are locked before the audit trail, in the order that workers and batches use.
        list(waiting.select_for_update(no_key=True).values_list("pk"))
        record(actor=caller.actor, action="policy.changed", detail={"cluster": cluster, **values})
        for plan in waiting.defer("script"):
            lock(plan)
            if plan.state in (State.PROPOSED, State.QUEUED):
                apply_policy(plan, actor=caller.actor)
    return policy


def current_freeze() -> Freeze | None:
    return Freeze.objects.first()


def freeze(*, caller: Caller, reason: str) -> Freeze:
    """Approved plans stay queued until the thaw; a running one finishes."""
    caller.require(Role.ADMIN, EVERYTHING, None)
    reason = required_text(reason)
    with transaction.atomic():
        frozen, created = Freeze.objects.get_or_create(
            pk=1, defaults={"by": caller.actor.name, "reason": reason}
        )
        if not created:
            raise Conflict(f"Executions are already frozen, by {frozen.by}.")
        record(actor=caller.actor, action="executions.frozen", detail={"reason": reason})
    return frozen


def thaw(*, caller: Caller, reason: str = "", seen: str = "") -> None:
    caller.require(Role.ADMIN, EVERYTHING, None)
    _require_person(caller)
    reason = optional_text(reason)
    with transaction.atomic():
        frozen = Freeze.objects.select_for_update().first()
        if frozen is None:
            raise Conflict("Executions are not frozen.")
        if seen not in ("", version_of(frozen)):
            raise Conflict(
                f"{frozen.by} started a new freeze after you opened this page, so it was not "
                "lifted. Read its reason first."
            )
        frozen.delete()
        record(actor=caller.actor, action="executions.thawed", detail={"reason": reason})


def _require_person(caller: Caller) -> None:
    if not caller.is_person:
        raise Forbidden("A bot may freeze, but it changes a policy or thaws only for a person.")
