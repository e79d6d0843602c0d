"""A release: what happened, and the form that proposes its recovery.

The page comes from the database alone; the part that asks the cluster follows by htmx, or by a
link to `?live=1`.
"""

import hashlib
from collections.abc import Sequence

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.views.decorators.http import require_http_methods

from access.caller import Caller, caller_of
from access.refusals import BadInput, Refusal
from access.roles import Role
from recovery.comparing import compare_with_revision
from recovery.models import OPEN
from recovery.pausing import pause_release, resume_release
from recovery.plans.queries import visible_plans
from recovery.proposing import propose_plan
from recovery.suggesting import Way, Ways, find_ways, has_failed_in_helm
from releases.diagnosis.report import Cause, diagnose, recorded_causes
from releases.documents import values_between
from releases.incidents import is_same_title, known_causes, open_incident, remember_causes
from releases.kube.client import KubeError
from releases.mirror.queries import find_release
from releases.models import Release, Revision
from releases.observe import compare_release
from web.pages.choices import chosen_in, form_for, layout_of
from web.pages.middleware import as_refusal
from web.pages.resource import whole_resource
from web.pages.responses import Context, fragment_of, respond, revision_in
from web.pages.timeline import Timeline, timeline_of
from web.pages.ways import newest_attempt, ways_for

_SAVED_FORM = "proposal"


@require_http_methods(["GET", "HEAD", "POST"])
def release(request: HttpRequest, cluster: str, namespace: str, name: str) -> HttpResponse:
    caller = caller_of(request)
    release = find_release(caller, f"{cluster}/{namespace}/{name}")
    refusal = None
    if request.method == "POST":
        caller.require(Role.OPERATOR, cluster, namespace)
        try:
            return _submit(request, caller, release)
        except (Refusal, KubeError) as error:
            refusal = as_refusal(error)
            release.refresh_from_db()

    revisions = list(release.loaded_history.values())
    timeline = timeline_of(release, revisions)
    chosen = revision_in(request, "target")
    target = chosen or _default_target(release, timeline)
    plans = visible_plans(caller).filter(cluster=cluster, namespace=namespace, name=name)
    open_plans = list(plans.filter(state__in=OPEN)[:3])
    context: Context = {
        "release": release,
        "tab": "release",
        "timeline": timeline,
        "target": target,
        "chosen_target": chosen,
        "targets": [each for each in reversed(revisions) if not each.problem],
        "seen": revision_in(request, "seen") or release.revision,
        "state": _state_of(release, [(each.pk, each.state) for each in open_plans]),
        "open_plans": open_plans,
        "incident": open_incident(release),
        "may_propose": caller.may(Role.OPERATOR, cluster, namespace),
        "layout": layout_of(request),
    }
    if "resource" in request.GET:
        comparison = compare_release(caller=caller, release=release, target=target)
        return whole_resource(request, comparison, context)
    if fragment_of(request) == "history":
        context["down"] = bool(request.GET.get("outage"))
    else:
        attempt = newest_attempt(release, timeline)
        if refusal or "live" in request.GET:
            context |= _live(request, caller, release, target, attempt, is_chosen=bool(chosen))
        diagnosis = context.get("diagnosis")
        causes = diagnosis.causes if diagnosis else recorded_causes(release)
        down = release.condition == "down" or bool(context.get("outages"))
        context |= ways_for(caller, release, timeline, context.get("found_ways"), context["target"])
        context |= _with_earlier_causes(release, causes) | {"down": down}
        context |= _what_changed(caller, release, revisions, attempt)
    fragments = ("history", "recovery")
    return respond(request, "release", context, fragments=fragments, refusal=refusal)


def _default_target(release: Release, timeline: Timeline) -> int:
    if release.is_troubled and not has_failed_in_helm(release) and timeline.last_good:
        return timeline.last_good.revision.number
    return newest_attempt(release, timeline)


def _suggested_target(release: Release, ways: Ways) -> int | None:
    """So that the page's form proposes what its head suggests."""
    first = next(iter(ways.suggestions), None)
    is_shown_here = first and release.is_troubled and first.way != Way.EDIT
    return first.request.get("target") if first and is_shown_here else None


def _state_of(release: Release, plans: list[tuple[int, str]]) -> str:
    """When this changes, an open page asks for its diagnosis again."""
    helm = release.revision, release.status, release.health, release.last_good_revision
    state = helm, release.condition, release.condition_reason, release.firing, plans
    return hashlib.sha256(repr(state).encode()).hexdigest()[:12]


def _live(
    request: HttpRequest,
    caller: Caller,
    release: Release,
    target: int,
    attempt: int,
    *,
    is_chosen: bool,
) -> Context:
    posted = posted_form(request)
    try:
        ways = find_ways(caller=caller, release=release)
        if not is_chosen:
            target = _suggested_target(release, ways) or target
        if target not in ways.compared:
            ways.compared[target] = compare_with_revision(
                caller=caller, release=release, target=target
            )
        attempted = ways.compared.get(attempt)
        diagnosis = diagnose(
            caller=caller, release=release, comparison=attempted.comparison if attempted else None
        )
        if diagnosis.outages and not release.is_troubled:
            # The stored condition waits before it raises an alarm. A person who looks need not.
            release.condition, release.condition_reason = "down", diagnosis.outages[0]
            compared, ways = ways.compared, find_ways(caller=caller, release=release)
            ways.compared |= compared
    except (Refusal, KubeError) as error:
        return {"live": True, "posted": request.POST, "problem": as_refusal(error)}
    remember_causes(release, diagnosis.causes)
    form = form_for(ways.compared[target], posted, page_url=f"{request.path}?target={target}&")
    found = {"diagnosis": diagnosis, "found_ways": ways, "outages": list(diagnosis.outages)}
    return {**form, **found, "target": target, "live": True}


def _with_earlier_causes(release: Release, causes: Sequence[Cause]) -> Context:
    """The cluster's evidence expires, and what was known from it must not."""
    earlier = [
        known
        for known in known_causes(release)
        if not any(is_same_title(known.title, each.title) for each in causes)
    ]
    return {"causes": [*causes, *earlier], "earlier_causes": earlier}


def _what_changed(
    caller: Caller, release: Release, revisions: Sequence[Revision], attempt: int
) -> Context:
    """Since the last good revision, or else since the one before."""
    earlier = [each.number for each in revisions if each.number < attempt and not each.problem]
    if not earlier:
        return {}
    older = release.last_good_revision if release.last_good_revision in earlier else None
    try:
        return {"changed": values_between(caller, release, older or earlier[-1], attempt)}
    except (BadInput, KubeError):
        return {}


def _submit(request: HttpRequest, caller: Caller, release: Release) -> HttpResponse:
    target = revision_in(request, "target")
    if request.POST.get("do") == "propose":
        choices = chosen_in(request.POST)
        return redirect(propose_plan(caller=caller, ref=release.ref, target=target, **choices))
    switch_controller(request, caller, release)
    query = f"target={target}&" if target else ""
    return redirect(f"{request.path}?{query}live=1#recovery")


def switch_controller(request: HttpRequest, caller: Caller, release: Release) -> None:
    """Pause sends the whole proposal form, which `posted_form` gives back after the redirect."""
    reason = request.POST.get("controller_reason", "")
    match request.POST.get("do"):
        case "pause":
            pause_release(caller=caller, release=release, reason=reason)
            form = request.POST.copy()
            for name in ("csrfmiddlewaretoken", "controller_reason"):
                form.pop(name, None)
            request.session[_SAVED_FORM] = [request.path, form.urlencode()]
        case "resume":
            resume_release(caller=caller, release=release, reason=reason)
        case _:
            raise BadInput("The form did not say what to do. Reload the page and try again.")


def posted_form(request: HttpRequest) -> QueryDict:
    path, form = request.session.get(_SAVED_FORM) or ("", "")
    if request.method == "POST" or path != request.path:
        return request.POST
    del request.session[_SAVED_FORM]
    return QueryDict(form)
