"""The plans that a caller may see, for pages, API and chat alike."""

from collections.abc import Iterable

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from access.caller import Caller
from access.patterns import EVERYTHING
from access.refusals import NotFound
from access.roles import Role
from recovery.models import OPEN, Approval, Plan, Scope, State
from releases.mirror.queries import visible_releases
from releases.models import Fix, Release


def visible_plans(caller: Caller) -> QuerySet[Plan]:
    return Plan.objects.defer("script").filter(_within(caller, Role.VIEWER, Scope.objects.all()))


def find_plan(caller: Caller, plan_id: int | str) -> Plan:
    text = str(plan_id)
    is_id = text.isascii() and text.isdigit() and len(text) < 19
    if is_id and (plan := visible_plans(caller).filter(pk=int(text)).first()):
        return plan
    raise NotFound("There is no such plan, or it is outside your grants.")


def plans_of(caller: Caller, ref: str) -> QuerySet[Plan]:
    cluster, namespace, name = ref.split("/")
    plans = visible_plans(caller).filter(cluster=cluster, namespace=namespace, name=name)
    return plans.defer("resources", "premises")


def open_plans_of(caller: Caller, ref: str) -> QuerySet[Plan]:
    """For whoever is about to propose one more."""
    return plans_of(caller, ref).filter(state__in=OPEN)


def release_of(caller: Caller, plan: Plan) -> Release | None:
    names = {"namespace": plan.namespace, "name": plan.name}
    return visible_releases(caller).filter(cluster__name=plan.cluster, **names).first()


def rejected_before(caller: Caller, plan: Plan) -> Plan | None:
    """The last one for the same trouble."""
    same_trouble = Q(pk=plan.replaces_id) | Q(newest=plan.newest, pk__lt=plan.pk)
    return plans_of(caller, plan.ref).filter(same_trouble, state=State.REJECTED).first()


def awaiting_approval(caller: Caller) -> QuerySet[Plan]:
    """The plans that this caller's approval would bring closer to running."""
    if not caller.may_anywhere(Role.APPROVER) or not caller.is_person:
        return Plan.objects.none()
    written = Scope.objects.filter(writes=True)
    approved = Approval.objects.filter(plan=OuterRef("pk"), approver=caller.user)
    others_may_help = Q(needs_admin=False) | Q(approvals_needed__gt=1)
    return (
        visible_plans(caller)
        .filter(state=State.PROPOSED, expires_at__gt=timezone.now(), member=None)
        .filter(_within(caller, Role.APPROVER, written), ~Exists(approved))
        .filter(others_may_help | _within(caller, Role.ADMIN, written))
        .exclude(proposer=caller.user)
        .exclude(token_maker=caller.user)
    )


def _within(caller: Caller, role: Role, scopes: QuerySet[Scope]) -> Q:
    if caller.may(role, EVERYTHING, None):
        return Q(pk__isnull=False)
    allowed = caller.scope(role, cluster_field="plan__cluster", namespace_field="namespace")
    return Q(~Exists(scopes.filter(plan=OuterRef("pk")).exclude(allowed)))


def with_fixes(plans: Iterable[Plan]) -> list[Plan]:
    """Reads the fixes of a page of plans in one query."""
    plans = list(plans)
    fixes = Fix.objects.defer("payload").in_bulk([it.pk for it in plans], field_name="plan")
    for plan in plans:
        plan.fix = fixes.get(plan.pk)
    return plans
