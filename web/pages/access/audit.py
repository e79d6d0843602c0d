import codecs
import json
from itertools import chain
from typing import Any

from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_GET, require_safe

from access.caller import caller_of
from access.trail import export_trail, filter_entries, visible_entries
from audit.models import Entry
from recovery.plans.queries import visible_plans
from releases.search import number_in
from web.audit_entries import masked_again
from web.pages.access.forms import AuditFilter

PAGE_SIZE = 50
_SUBJECTS = ("plan", "release", "cluster", "grant", "group", "token", "user", "identity", "key")


@require_safe
def entries(request: HttpRequest) -> HttpResponse:
    form = AuditFilter(request.GET)
    filters = dict(form.cleaned_data)
    found = visible_entries(caller_of(request)) if form.is_valid() else Entry.objects.none()
    if before := filters.pop("before", None):
        found = found.filter(pk__lt=before)
    page = list(filter_entries(found, **filters)[: PAGE_SIZE + 1])
    named = [number for entry in page for number in number_in(entry.plan)]
    plans = visible_plans(caller_of(request)).filter(pk__in=named).values_list("pk", flat=True)
    context = {
        "form": form,
        "visible_plans": {str(pk) for pk in plans},
        "rows": [_row(entry) for entry in page[:PAGE_SIZE]],
        "older": page[PAGE_SIZE - 1].pk if len(page) > PAGE_SIZE else None,
        "is_first_page": not before,
        "is_filtered": any(filters.values()) or not form.is_valid(),
        "actions": sorted({*_SUBJECTS, *(entry.action for entry in page)}),
    }
    return render(request, "audit/entries.html", context, status=form.status)


@require_GET
def export(request: HttpRequest) -> StreamingHttpResponse:
    filters = AuditFilter(request.GET).require_valid()
    del filters["before"]
    format = request.GET.get("format", "jsonl")
    response = export_trail(caller=caller_of(request), format=format, mask=masked_again, **filters)
    if format == "csv":
        # Without this mark, Excel does not read a CSV file as UTF-8. Scripts use the API's export.
        response.streaming_content = chain([codecs.BOM_UTF8], iter(response))
    return response


def _row(entry: Entry) -> dict[str, Any]:
    facts = {
        name.replace("_", " "): _in_words(value)
        for name, value in masked_again(entry).detail.items()
        if value not in ("", None, [], {}) and name != "scopes"
    }
    reason = facts.pop("reason", "")
    # Choices, digests and long texts are a click away.
    brief = [
        name
        for name, text in facts.items()
        if len(text) <= 160 and name != "digest" and not text.startswith(("{", "["))
    ]
    return {
        "entry": entry,
        "reason": reason,
        "brief": [(name, facts[name]) for name in brief],
        "rest": [(name, text) for name, text in facts.items() if name not in brief],
    }


def _in_words(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
