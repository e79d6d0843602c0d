"""What needs attention, across clusters. Reads only the database."""

import threading
from collections import defaultdict
from collections.abc import Hashable
from datetime import datetime

from cachetools import TTLCache, cached
from django.contrib import messages
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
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
from releases.models import NEEDS_ATTENTION, NOT_SERVING, Alert, Health, Incident, Release
from releases.search import is_among, number_in, search_releases
from web.pages.badges import ALERTING, CONDITION, PLAN, look_of, state_of
from web.pages.responses import Context, fragment_of, page_of, respond, word_in

_FILTERS = ("q", "cluster", "namespace", "health", "condition", "cause")
_FOLLOW_UPS = 10
_GROUPS = 5
_VIEWS_KEPT = 64
# Less than the time between two polls, so that a poll never shows less than the page before it.
_SHARED_SECONDS = 1
# One that is being recovered must not vanish as if it were well.
_UNSETTLED = NEEDS_ATTENTION | Q(health=Health.IN_PROGRESS)


@require_safe
def triage(request: HttpRequest) -> HttpResponse:
    if fragment_of(request) == "triage":
        return respond(request, "triage", _polled(request), fragments=("triage",))
    releases = visible_releases(caller_of(request)).order_by()
    namespaces = {
        word_in(request, "namespace"),
        *releases.values_list("namespace", flat=True).distinct(),
    }
    return respond(
        request, "triage", {**_current(request), "namespaces": sorted(namespaces - {""})}
    )


def _same_view(request: HttpRequest) -> Hashable:
    grants = frozenset((it.role, it.cluster, it.namespace) for it in caller_of(request).grants)
    return grants, request.GET.urlencode()


@cached(TTLCache(_VIEWS_KEPT, _SHARED_SECONDS), key=_same_view, condition=threading.Condition())
def _polled(request: HttpRequest) -> Context:
    """In an outage everyone polls at once, so people with the same grants share one reading."""
    return _current(request)


def _current(request: HttpRequest) -> Context:
    """It may depend on the caller's grants, and on nothing else about them."""
    caller = caller_of(request)
    asked = filters_in(request)
    filtered, shows_all = any(asked.values()), bool(word_in(request, "all"))
    matching = matching_releases(caller, visible_releases(caller), asked)
    counts = _counts(matching)
    if filtered or shows_all:
        page = page_of(request, matching, count=counts["total"])
    else:
        page = page_of(request, matching.filter(_UNSETTLED), count=counts["unsettled"])
    return {
        "asked": asked,
        "filtered": filtered,
        "shows_all": shows_all,
        "narrowed_to": _narrowed_to(asked),
        "has_grants": caller.may_anywhere(Role.VIEWER),
        "operates": caller.may_anywhere(Role.OPERATOR),
        "clusters": list(visible_clusters(caller)),
        **{name: counts[name] for name in ("total", "troubled", "unchecked")},
        **_follow_ups(caller, matching, has_paused=bool(counts["paused"])),
        **_groups(caller, matching),
        "page": page,
        "rows": _rows(caller, list(page)),
    }


@require_POST
def dismiss(request: HttpRequest, pk: int) -> HttpResponse:
    caller = caller_of(request)
    plan = dismiss_unfinished(caller=caller, plan=find_plan(caller, pk))
    messages.success(request, f"The unfinished work of plan {plan.pk} is dismissed.")
    return redirect("triage")


def filters_in(request: HttpRequest) -> dict[str, str]:
    # A search can be a whole error.
    return {key: word_in(request, key, longest=1000) for key in _FILTERS}


def matching_releases(
    caller: Caller, releases: QuerySet[Release], asked: dict[str, str]
) -> QuerySet[Release]:
    def with_open_plan(word: str) -> Q:
        states = [it for it in OPEN if is_among(word, f"plan is {PLAN[it].label}")]
        if not (states or number_in(word)):
            return Q()
        plans = visible_plans(caller).filter(
            Q(state__in=states) | Q(state__in=OPEN, pk__in=number_in(word)),
            cluster=OuterRef("cluster__name"),
            namespace=OuterRef("namespace"),
            name=OuterRef("name"),
        )
        return Q(Exists(plans))

    if asked["health"] == Health.HEALTHY and not asked["condition"]:
        releases = releases.exclude(NEEDS_ATTENTION)
    columns = {key: "cluster__name" if key == "cluster" else key for key in _FILTERS if key != "q"}
    releases = releases.filter(**{columns[key]: asked[key] for key in columns if asked[key]})
    return search_releases(releases, asked["q"], with_open_plan)


def _counts(releases: QuerySet[Release]) -> dict[str, int]:
    unchecked = Q(condition="unknown") & ~Q(health=Health.UNINSTALLED)
    return releases.aggregate(
        total=Count("pk"),
        troubled=Count("pk", filter=NEEDS_ATTENTION),
        unsettled=Count("pk", filter=_UNSETTLED),
        unchecked=Count("pk", filter=unchecked),
        paused=Count("paused_at"),
    )


def _narrowed_to(asked: dict[str, str]) -> list[str]:
    """The filters that only an address can set, in words."""
    states = [look_of(key, asked[key]).label for key in ("health", "condition") if asked[key]]
    return [*states, CAUSES.get(asked["cause"], asked["cause"])] if asked["cause"] else states


def _groups(caller: Caller, releases: QuerySet[Release]) -> Context:
    groups = [it for it in failure_groups(releases) if len(it.releases) > 1]
    return {
        "group_count": len(groups),
        "groups": [
            (it, any(caller.may(Role.OPERATOR, *ref.split("/")[:2]) for ref in it.releases))
            for it in groups[:_GROUPS]
        ],
    }


def _follow_ups(caller: Caller, releases: QuerySet[Release], *, has_paused: bool) -> Context:
    paused = []
    if has_paused:
        paused = list(releases.exclude(paused_at=None).order_by("paused_at")[: _FOLLOW_UPS + 1])
    plans = with_fixes(unfinished_plans(caller, releases)[: _FOLLOW_UPS + 1])
    return {
        "paused": paused[:_FOLLOW_UPS],
        "unfinished": [
            (plan, caller.may(Role.OPERATOR, plan.cluster, plan.namespace))
            for plan in plans[:_FOLLOW_UPS]
        ],
        "more_follow_ups": max(len(paused), len(plans)) > _FOLLOW_UPS,
    }


def _rows(caller: Caller, releases: list[Release]) -> list[Context]:
    names = {it.name for it in releases}
    plans = visible_plans(caller).filter(state__in=OPEN, name__in=names)
    columns = ("cluster", "namespace", "name", "state")
    newest = {plan.ref: plan for plan in plans.order_by("pk").only(*columns)}
    incidents = Incident.objects.filter(closed_at=None, name__in=names).exclude(acknowledged_by="")
    taken = {incident.ref: incident for incident in incidents.defer("causes")}
    alerts = defaultdict(list)
    for alert in Alert.objects.filter(release__in=[it for it in releases if it.firing]):
        alerts[alert.release_id].append(alert)
    return [
        {
            "release": release,
            "plan": newest.get(release.ref),
            "alerts": alerts[release.pk],
            "taken": taken.get(release.ref),
            "since": _since(release, alerts[release.pk]),
        }
        for release in releases
    ]


def _since(release: Release, alerts: list[Alert]) -> datetime:
    """When the state that its row shows began."""
    state = state_of(release)
    if state == ALERTING and alerts:
        return alerts[0].since
    if state in (CONDITION[each] for each in NOT_SERVING):
        return release.condition_since
    # The first is when Refloat noticed. It is the older one only in a loop.
    noticed = release.is_troubled and release.troubled_since
    return min(noticed or release.changed_at, release.changed_at)
