"""Makes up for lost wake-ups and dead workers, and retires plans that were overtaken."""

from datetime import timedelta

from django.db.models import Max, Q
from django.utils import timezone

from recovery.models import Plan, State
from recovery.plans.lifecycle import go_stale
from recovery.plans.outdated import outdated_plans, why_outdated
from recovery.policy import current_freeze
from recovery.tasks import wake

RESEND_AFTER = timedelta(seconds=3)
LONGEST_RESEND = timedelta(minutes=1)


def sweep() -> None:
    for plan in outdated_plans():
        if outdated := why_outdated(plan):
            go_stale(plan, [outdated])

    now = timezone.now()
    runnable = Q(state=State.RUNNING, lease_until__lte=now)
    if current_freeze() is None:
        runnable |= Q(state=State.QUEUED)
    plans = Plan.objects.filter(runnable).annotate(approved_at=Max("approvals__at"))
    for pk, state, woken_at, approved_at in plans.values_list(
        "pk", "state", "woken_at", "approved_at"
    ):
        # Each wake-up that does not start a queued plan doubles the time until the next.
        queued_for = woken_at - approved_at if woken_at and approved_at else timedelta()
        pause = max(RESEND_AFTER, min(queued_for * (state == State.QUEUED), LONGEST_RESEND))
        is_due = woken_at is None or woken_at + pause <= now
        # Of several workers that sweep at once, one sends.
        if is_due and Plan.objects.filter(pk=pk, woken_at=woken_at).update(woken_at=now):
            wake(pk)
