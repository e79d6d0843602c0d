"""Work that a recovery left for later: abandoned resources, kept fields, a chart that fails again.

The next revision that Helm or a plan deploys resolves those. A fix stays until its source has it.
An operator can dismiss either.
"""

from django.db import transaction
from django.db.models import Exists, F, OuterRef, Q, QuerySet

from access.caller import Caller
from access.refusals import Conflict
from access.roles import Role
from recovery.models import LEFT_WORK, Plan, State
from recovery.plans.lifecycle import audit
from recovery.plans.queries import visible_plans
from recovery.plans.reasons import optional_text
from releases.models import TO_DO, Fix, FixState, Health, Release, Revision


def unfinished_plans(caller: Caller, releases: QuerySet[Release] | None = None) -> QuerySet[Plan]:
    """Of these releases, or of all; newest first."""
    # Triage polls this, and the query below takes ten times as long to build.
    fixes = Fix.objects.filter(state__in=TO_DO)
    if not (Plan.objects.filter(LEFT_WORK).exists() or fixes.exists()):
        return Plan.objects.none()
    names = {name: OuterRef(name) for name in ("cluster", "namespace", "name")}
    same = {"cluster__name" if name == "cluster" else name: it for name, it in names.items()}
    release = (Release.objects.all() if releases is None else releases).filter(
        ~Q(health=Health.UNINSTALLED), dismissed_plan__lt=OuterRef("pk"), **same
    )
    deployed_since = Revision.objects.filter(
        Q(number__gt=OuterRef("revision")) | Q(deployed_at__gt=OuterRef("finished_at")),
        current=True,
        succeeded=True,
        **{f"release__{column}": value for column, value in same.items()},
    )
    later_plan = Plan.objects.filter(state=State.SUCCEEDED, pk__gt=OuterRef("pk"), **names)
    unresolved = LEFT_WORK & ~Exists(deployed_since) & ~Exists(later_plan)
    return visible_plans(caller).filter(
        unresolved | Q(pk__in=fixes.values("plan")), Exists(release)
    )


def dismiss_unfinished(*, caller: Caller, plan: Plan, reason: str = "") -> Plan:
    caller.require(Role.OPERATOR, plan.cluster, plan.namespace)
    reason = optional_text(reason)
    release = Release.objects.filter(
        cluster__name=plan.cluster, namespace=plan.namespace, name=plan.name
    )
    with transaction.atomic():
        listed = unfinished_plans(caller).filter(pk=plan.pk).exists()
        earlier = release.filter(dismissed_plan__lt=plan.pk)
        if not listed or not earlier.update(dismissed_plan=plan.pk, stamp=F("stamp") + 1):
            raise Conflict(f"Plan {plan.pk} has no unfinished work to dismiss.")
        Fix.objects.filter(plan=plan.pk, state__in=TO_DO).update(state=FixState.DISMISSED)
        audit(plan, "plan.dismissed", actor=caller.actor, detail={"reason": reason})
    return plan
