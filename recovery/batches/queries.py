"""The batches that a caller may see, and how far each has come."""

from django.db.models import Exists, Min, OuterRef, Q, QuerySet, Subquery

from access.caller import Caller
from access.refusals import NotFound
from access.roles import Role
from recovery.batches.models import UNPLANNED, Batch, BatchState, Member, batch_id_of
from recovery.batches.order import PlanProgress, first_failure
from recovery.models import Approval, Plan, Scope, State
from recovery.plans.queries import visible_plans
from releases.models import Alert


def visible_batches(caller: Caller) -> QuerySet[Batch]:
    """Seeing a batch takes seeing every plan of it."""
    members = Member.objects.filter(batch=OuterRef("pk"))
    granted = _granted(caller)
    hidden_plans = members.exclude(plan=None).exclude(plan__in=visible_plans(caller).values("pk"))
    return Batch.objects.defer("edits").filter(
        Q(proposer=caller.user) | Exists(members.filter(granted)),
        ~Exists(hidden_plans),
        ~Exists(members.filter(UNPLANNED).exclude(granted)),
    )


def find_batch(caller: Caller, batch_id: int) -> Batch:
    if batch_id < 2**63 and (batch := visible_batches(caller).filter(pk=batch_id).first()):
        return batch
    raise NotFound("There is no such batch, or some of its releases are outside your grants.")


def batches_awaiting_approval(caller: Caller) -> QuerySet[Batch]:
    """Those that this caller's approval would bring closer to running."""
    if not caller.may_anywhere(Role.APPROVER) or not caller.is_person:
        return Batch.objects.none()
    waiting = {"plan__member__batch": OuterRef("pk"), "plan__state": State.PROPOSED}
    written = Scope.objects.filter(writes=True, **waiting)

    def outside(role: Role) -> QuerySet[Scope]:
        scope = caller.scope(role, cluster_field="plan__cluster", namespace_field="namespace")
        return written.exclude(scope)

    return (
        visible_batches(caller)
        .filter(
            ~Exists(outside(Role.APPROVER)),
            ~Exists(outside(Role.ADMIN).filter(plan__needs_admin=True, plan__approvals_needed=1)),
            ~Exists(Approval.objects.filter(approver=caller.user, **waiting)),
            state=BatchState.PROPOSED,
        )
        .exclude(proposer=caller.user)
        .exclude(token_maker=caller.user)
    )


def plans_of(batch: Batch) -> QuerySet[Plan]:
    """In the order in which they run."""
    plans = Plan.objects.filter(member__batch=batch).order_by("member__position")
    return plans.defer("script", "premises")


def progress_of(batch: Batch) -> list[PlanProgress]:
    """One query, whatever the size of the batch."""
    columns = ("state", "error", "revision", "ending", "outcome__observed", "alert")
    alerts = Alert.objects.filter(
        cluster__name=OuterRef("cluster"),
        release__namespace=OuterRef("namespace"),
        release__name=OuterRef("name"),
        first_sent_at__gte=OuterRef("started_at"),
    )
    plans = plans_of(batch).annotate(alert=Subquery(alerts.values("name")[:1]))
    rows = plans.values_list("pk", "cluster", "namespace", "name", *columns)
    return [
        PlanProgress(pk, "/".join(ref), state, error, revision, ending, observed or "", alert or "")
        for pk, *ref, state, error, revision, ending, observed, alert in rows
    ]


def is_in_failed_batch(plan: Plan) -> bool:
    batch_id = batch_id_of(plan)
    return batch_id is not None and bool(first_failure(progress_of(Batch(pk=batch_id))))


def left_out_of(caller: Caller, batch: Batch) -> QuerySet[Member]:
    """The proposer sees all that they named. Others see the releases within their grants."""
    members = batch.members.exclude(left_out="")
    return members if caller.user.pk == batch.proposer_id else members.filter(_granted(caller))


def approvals_of(batch: Batch) -> list[Approval]:
    """Each person's approval is on every plan that was waiting; this is the first copy of each."""
    given = Approval.objects.filter(plan__member__batch=batch)
    if batch.state == BatchState.PROPOSED:
        given = given.filter(plan__state=State.PROPOSED, approver__is_active=True)
    firsts = given.values("approver_name")
    ids = firsts.order_by().annotate(first=Min("pk")).values("first")
    return list(Approval.objects.filter(pk__in=ids))


def _granted(caller: Caller) -> Q:
    return caller.scope(Role.VIEWER, cluster_field="cluster", namespace_field="namespace")
