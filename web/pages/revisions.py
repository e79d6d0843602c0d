"""A release's other tabs. They show what the mirror has stored."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from django.views.decorators.http import require_http_methods, require_safe

from access.caller import Caller, caller_of
from access.refusals import BadInput, Refusal
from access.roles import Role
from recovery.plans.queries import visible_plans
from releases.documents import Shown, edits_between, hooks_of, manifest_of, values_between
from releases.helm.manifest import dump_yaml
from releases.mirror.queries import find_release
from releases.models import Release
from releases.observe import reveal_values
from web.pages.choices import ROWS_PER_PAGE, ROWS_PER_RESOURCE, layout_of
from web.pages.diff.blocks import diff_texts
from web.pages.diff.markup import render_diff
from web.pages.responses import Context, page_of, respond, revision_in
from web.pages.timeline import entry_of

_VIEWS = {
    "revisions": "Changes",
    "manifest": "Manifest",
    "values": "Values",
    "hooks": "Hooks",
}


@require_safe
def revisions(request: HttpRequest, **ref: str) -> HttpResponse:
    context = _tab(request, "revisions", ref, picked_by="to")
    release, newer = context["release"], context["number"]
    earlier = (each.number for each in context["readable"] if each.number < newer)
    older = revision_in(request, "from") or next(earlier, None)
    page = page_of(request, release.history().reverse())
    context |= {"older": older, "page": page, "entries": [entry_of(each) for each in page]}
    if older:
        try:
            context["changed"] = values_between(caller_of(request), release, older, newer)
            context["diffs"] = _diffs(request, context)
        except BadInput as refusal:
            return respond(request, "revisions", context, refusal=refusal)
    return respond(request, "revisions", context)


@require_safe
def manifest(request: HttpRequest, **ref: str) -> HttpResponse:
    context = _tab(request, "manifest", ref)
    return _documents(request, context, manifest_of)


@require_safe
def hooks(request: HttpRequest, **ref: str) -> HttpResponse:
    context = _tab(request, "hooks", ref)
    return _documents(request, context, hooks_of)


@require_http_methods(["GET", "HEAD", "POST"])
def values(request: HttpRequest, **ref: str) -> HttpResponse:
    caller, context = caller_of(request), _tab(request, "values", ref)
    release, reason = context["release"], request.POST.get("reason", "")
    context["may_reveal"] = caller.may(Role.APPROVER, release.cluster.name, release.namespace)
    context["reason"] = reason
    if request.method == "POST":
        try:
            shown = reveal_values(
                caller=caller, release=release, revision=context["number"], reason=reason
            )
        except Refusal as refusal:
            return respond(request, "values", context, refusal=refusal)
        text = dump_yaml(shown.values) if shown.values else ""
        context["revealed"] = {"values": text, "notes": shown.notes}
    return respond(request, "values", context)


@require_safe
def plans(request: HttpRequest, **ref: str) -> HttpResponse:
    context = _tab(request, "plans", ref)
    rows = visible_plans(caller_of(request)).filter(**ref).defer("resources", "premises")
    return respond(request, "release_plans", {**context, "page": page_of(request, rows)})


def _tab(
    request: HttpRequest, tab: str, ref: dict[str, str], *, picked_by: str = "revision"
) -> Context:
    release = find_release(caller_of(request), "{cluster}/{namespace}/{name}".format(**ref))
    return {
        "release": release,
        "tab": tab,
        "revision_views": _VIEWS,
        "number": revision_in(request, picked_by) or release.revision,
        "readable": list(release.history().filter(problem="").reverse()),
        "layout": layout_of(request),
    }


def _documents(
    request: HttpRequest, context: Context, read: Callable[[Caller, Release, int], list[Shown]]
) -> HttpResponse:
    try:
        documents = read(caller_of(request), context["release"], context["number"])
    except BadInput as refusal:
        return respond(request, "documents", context, refusal=refusal)
    return respond(request, "documents", {**context, "documents": documents})


def _diffs(request: HttpRequest, context: Context) -> list[Context]:
    older, newer = context["older"], context["number"]
    edits = edits_between(caller_of(request), context["release"], older, newer)
    only = request.GET.get("resource")
    entries, rows_left = [], ROWS_PER_PAGE
    for edit in edits:
        if only in (None, edit.identity.key):
            diff = diff_texts(edit.before, edit.after)
            limit = min(ROWS_PER_RESOURCE, rows_left)
            rows_left -= min(limit, diff.size)
            url = f"?from={older}&to={newer}&resource={edit.identity.key}"
            markup = render_diff(diff, limit=None if only else limit, whole_url=url)
            entries.append({"identity": edit.identity, "diff": diff, "markup": markup})
    return entries
