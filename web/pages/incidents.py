"""The overview of incidents, and one incident with its export. Reads only the database."""

from urllib.parse import quote

from django.conf import settings
from django.db.models import F, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from access.caller import caller_of
from access.roles import Role
from releases.acknowledging import acknowledge
from releases.incidents import find_incident, incidents_under, visible_incidents
from releases.mirror.queries import visible_releases
from releases.models import Incident
from web.incidents import CAUSE_LABELS, Item, fixes_in, incident_markdown, span, timeline_of
from web.pages.badges import Badge, look_of
from web.pages.plots import PERIODS, overview_of, period_start
from web.pages.responses import page_of, respond, word_in

_PERIOD_NAMES = dict(
    zip(PERIODS, ("24 hours", "7 days", "30 days", "90 days", "Year"), strict=True)
)
_LOOKS = {
    "failed": Badge("", "bad", "bad"),
    "rejected": Badge("", "ban", "calm"),
    "approved": Badge("", "check", "info"),
    "succeeded": Badge("", "good", "good"),
    "closed": Badge("", "flag", "good"),
    "firing": Badge("", "warn", "bad"),
    "resolved": Badge("", "check", "good"),
    "paused": Badge("", "pause", "warn"),
    "resumed": Badge("", "play", "info"),
}


@require_safe
def incidents(request: HttpRequest) -> HttpResponse:
    release, now = word_in(request, "release"), timezone.now()
    default = PERIODS[-1] if release else 30
    days = next((it for it in PERIODS if str(it) == word_in(request, "days")), default)
    found = incidents_under(visible_incidents(caller_of(request)), release).filter(
        Q(closed_at=None) | Q(closed_at__gte=period_start(days, now))
    )
    overview = overview_of(list(found), days, now)
    page = page_of(
        request, found.order_by(F("closed_at").desc(nulls_first=True), "-opened_at", "pk")
    )
    median = overview.median_recovery
    context = {
        "release": release,
        "days": days,
        "periods": _PERIOD_NAMES,
        "overview": overview,
        "downtime": span(overview.downtime),
        "median": "None yet" if median is None else span(median),
        "page": page,
        "rows": [(it, span(it.duration), it.downtime and span(it.downtime)) for it in page],
    }
    return respond(request, "incidents", context)


@require_safe
def incident(request: HttpRequest, pk: int) -> HttpResponse:
    caller = caller_of(request)
    found = find_incident(caller, pk)
    timeline = timeline_of(caller, found)
    names = {"cluster__name": found.cluster, "namespace": found.namespace, "name": found.name}
    context = {
        "incident": found,
        "release": visible_releases(caller).filter(**names).first(),
        "duration": span(found.duration),
        "downtime": found.downtime and span(found.downtime),
        "causes": [(CAUSE_LABELS.get(it["code"], "Other"), it) for it in found.ranked_causes],
        "may_acknowledge": caller.may(Role.OPERATOR, found.cluster, found.namespace),
        "fixes": fixes_in(timeline),
        "timeline": [(it, _look(it)) for it in timeline],
        "markdown": _markdown(request, found, timeline),
    }
    return respond(request, "incident", context, fragments=("incident",))


@require_POST
def take(request: HttpRequest, pk: int) -> HttpResponse:
    caller, silence = caller_of(request), request.POST.get("silence", "")
    found = acknowledge(
        caller=caller,
        incident=find_incident(caller, pk),
        note=request.POST.get("note", ""),
        silence_seconds=int(silence[:9]) if silence.isdecimal() else None,
    )
    return redirect(f"/releases/{quote(found.ref)}/" if "then" in request.POST else found)


@require_safe
def export(request: HttpRequest, pk: int) -> HttpResponse:
    caller = caller_of(request)
    found = find_incident(caller, pk)
    return HttpResponse(
        _markdown(request, found, timeline_of(caller, found)),
        content_type="text/markdown; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="incident-{found.pk}.md"'},
    )


def _markdown(request: HttpRequest, found: Incident, timeline: list[Item]) -> str:
    origin = (settings.REFLOAT_PUBLIC_URL or request.build_absolute_uri("/")).rstrip("/")
    return incident_markdown(found, timeline, origin + found.get_absolute_url())


def _look(item: Item) -> Badge:
    if item.kind == "condition":
        return look_of("condition", item.state)
    usual = Badge("", "upload", "calm") if item.kind == "revision" else Badge("", "list", "info")
    return _LOOKS.get(item.state, usual)
