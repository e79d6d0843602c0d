"""What needs attention, across clusters. Reads only the database."""

from collections import Counter

from django.contrib import messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST, require_safe

from access.caller import Caller, caller_of
from access.roles import Role
from recovery.models import OPEN
from recovery.plans.queries import find_plan, visible_plans, with_fixes
from recovery.unfinished import dismiss_unfinished, unfinished_plans
from releases.diagnosis.summary import CAUSES
from releases.failures import failure_groups
from releases.mirror.queries import visible_clusters, visible_releases
from releases.models import NOT_SERVING, TROUBLED, Health, Release
from releases.search import search_releases
from web.pages.badges import CONDITION, HEALTH
from web.pages.responses import Context, fragment_of, page_of, respond, word_in

_FILTERS = ("q", "cluster", "namespace", "health", "condition", "cause")
_ALWAYS_COUNTED = ("looping", "failed", "stuck", "blocked", "in_progress", "healthy")
_FOLLOW_UPS = 10


@require_safe
def triage(request: HttpRequest) -> HttpResponse:
    caller = caller_of(request)
    asked = {key: word_in(request, key) for key in _FILTERS}
    everything = visible_releases(caller)
    matching = matching_releases(everything, asked)
    counts = list(matching.order_by().values_list("health", "condition").annotate(Count("pk")))
    page = page_of(request, _in_state(matching, asked))
    context = {
        "asked": asked,
        "filtered": any(asked.values()),
        "has_grants": caller.may_anywhere(Role.VIEWER),
        "clusters": list(visible_clusters(caller)),
        **_counted(counts),
        **_follow_ups(caller, matching),
        "groups": [it for it in failure_groups(matching) if len(it.releases) > 1],
        "page": page,
        "rows": _with_open_plans(caller, list(page)),
    }
    if not fragment_of(request):
        context |= _options(everything, asked)
    return respond(request, "triage", context, fragments=("triage",))


@require_POST
def dismiss(request: HttpRequest, pk: int) -> HttpResponse:
    caller = caller_of(request)
    plan = dismiss_unfinished(caller=caller, plan=find_plan(caller, pk))
    messages.success(request, f"The unfinished work of plan {plan.pk} is dismissed.")
    return redirect("triage")


def matching_releases(releases: QuerySet[Release], asked: dict[str, str]) -> QuerySet[Release]:
    columns = {"cluster": "cluster__name", "namespace": "namespace", "cause": "cause"}
    releases = releases.filter(**{columns[key]: asked[key] for key in columns if asked[key]})
    return search_releases(releases, asked["q"])


def _in_state(releases: QuerySet[Release], asked: dict[str, str]) -> QuerySet[Release]:
    if asked["health"] == Health.HEALTHY and not asked["condition"]:
        releases = releases.exclude(condition__in=NOT_SERVING)
    return releases.filter(**{key: asked[key] for key in ("health", "condition") if asked[key]})


def _counted(counts: list[tuple[str, str, int]]) -> Context:
    healths: Counter[str] = Counter()
    conditions: Counter[str] = Counter()
    troubled = unchecked = 0
    for health, condition, count in counts:
        conditions[condition] += count
        troubled += count * (health in TROUBLED or condition in NOT_SERVING)
        unchecked += count * (condition == "unknown" and health != Health.UNINSTALLED)
        # The green tile counts nothing that is down or degraded.
        healths[health] += count * (health != Health.HEALTHY or condition not in NOT_SERVING)
    return {
        "condition_counts": [(it.value, CONDITION[it], conditions[it]) for it in NOT_SERVING],
        "counts": [
            (health, look, healths[health])
            for health, look in HEALTH.items()
            if health in _ALWAYS_COUNTED or health in healths
        ],
        "total": conditions.total(),
        "troubled": troubled,
        "unchecked": unchecked,
    }


def _follow_ups(caller: Caller, releases: QuerySet[Release]) -> Context:
    paused = list(releases.filter(paused_at__isnull=False).order_by("paused_at")[: _FOLLOW_UPS + 1])
    plans = with_fixes(unfinished_plans(caller, releases)[: _FOLLOW_UPS + 1])
    return {
        "paused": paused[:_FOLLOW_UPS],
        "unfinished": [
            (plan, caller.may(Role.OPERATOR, plan.cluster, plan.namespace))
            for plan in plans[:_FOLLOW_UPS]
        ],
        "more_follow_ups": max(len(paused), len(plans)) > _FOLLOW_UPS,
    }


def _with_open_plans(caller: Caller, releases: list[Release]) -> list[Context]:
    plans = visible_plans(caller).filter(state__in=OPEN, name__in={it.name for it in releases})
    columns = ("cluster", "namespace", "name", "state")
    newest = {plan.ref: plan for plan in plans.order_by("pk").only(*columns)}
    return [{"release": release, "plan": newest.get(release.ref)} for release in releases]


def _options(releases: QuerySet[Release], asked: dict[str, str]) -> Context:
    pairs = list(releases.order_by().values_list("namespace", "cause").distinct())
    causes = sorted({asked["cause"], *(cause for _, cause in pairs)} - {""})
    return {
        "healths": HEALTH,
        "conditions": CONDITION,
        "namespaces": sorted({asked["namespace"], *(namespace for namespace, _ in pairs)} - {""}),
        "causes": [(code, CAUSES.get(code, code)) for code in causes],
    }
