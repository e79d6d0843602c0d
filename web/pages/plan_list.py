"""One list of plans and batches, in three views: waiting for the caller, all, and batches."""

from django.db.models import Exists, OuterRef, Q, QuerySet, Value
from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_safe

from access.caller import caller_of
from access.roles import Role
from recovery.batches.models import Batch, BatchDirection, Member
from recovery.batches.queries import batches_awaiting_approval, visible_batches
from recovery.models import Plan
from recovery.plans.queries import awaiting_approval, visible_plans
from releases.search import is_among, number_in, words_in
from web.pages.badges import BATCH
from web.pages.responses import page_of, respond, word_in


@require_safe
def inbox(request: HttpRequest) -> HttpResponse:
    caller = caller_of(request)
    return _list(request, "inbox", awaiting_approval(caller), batches_awaiting_approval(caller))


@require_safe
def plans(request: HttpRequest) -> HttpResponse:
    caller = caller_of(request)
    plans, batches = visible_plans(caller), visible_batches(caller)
    if not (word_in(request, "q") or word_in(request, "state")):
        # A batch stands for its plans, until someone looks for one.
        plans = plans.filter(~Exists(Member.objects.filter(plan=OuterRef("pk"), batch__in=batches)))
    return _list(request, "plans", plans, batches)


@require_safe
def batches(request: HttpRequest) -> HttpResponse:
    return _list(request, "batches", Plan.objects.none(), visible_batches(caller_of(request)))


def _list(
    request: HttpRequest, view: str, plans: QuerySet[Plan], batches: QuerySet[Batch]
) -> HttpResponse:
    caller, q, state = caller_of(request), word_in(request, "q"), word_in(request, "state")
    for word in words_in(q):
        plans, batches = plans.filter(_plan_has(word)), batches.filter(_batch_has(word))
    if state:
        plans, batches = plans.filter(state=state), batches.filter(state=state)
    columns = ("created_at", "id", "kind")
    keys = (
        plans.order_by()
        .annotate(kind=Value("plan"))
        .values_list(*columns)
        .union(batches.order_by().annotate(kind=Value("batch")).values_list(*columns), all=True)
    )
    page = page_of(request, keys.order_by("-created_at", "-id"))
    ids = {name: [pk for _, pk, kind in page if kind == name] for name in ("plan", "batch")}
    rows: list[Plan | Batch] = [
        *Plan.objects.filter(pk__in=ids["plan"]).defer("script", "resources", "premises"),
        *Batch.objects.filter(pk__in=ids["batch"]).defer("edits"),
    ]
    context = {
        "view": view,
        "page": page,
        "rows": sorted(rows, key=lambda it: (it.created_at, it.pk), reverse=True),
        "q": q,
        "state": state,
        "states": BATCH,
        "approves": caller.may_anywhere(Role.APPROVER),
        "operates": caller.may_anywhere(Role.OPERATOR),
    }
    return respond(request, "plans", context, fragments=("plans",))


def _plan_has(word: str) -> Q:
    return _either_has(word, "plan") | _in_columns(word, "cluster", "namespace", "name", "summary")


def _batch_has(word: str) -> Q:
    # Whoever sees a batch sees its plans, but perhaps not the releases that were left out.
    planned = Member.objects.filter(batch=OuterRef("pk"), plan__isnull=False)
    named = planned.filter(_in_columns(word, "cluster", "namespace", "name"))
    directions = [each for each in BatchDirection if is_among(word, each.label)]
    return _either_has(word, "batch") | Q(direction__in=directions) | Q(Exists(named))


def _either_has(word: str, kind: str) -> Q:
    states = [state for state, look in BATCH.items() if is_among(word, f"{kind} {look.label}")]
    found = Q(state__in=states) | Q(pk__in=number_in(word))
    return found | _in_columns(word, "proposer_name", "reason")


def _in_columns(word: str, *columns: str) -> Q:
    return Q(*((f"{column}__icontains", word) for column in columns), _connector=Q.OR)
