"""The audit trail as one caller may see it: filtered, and exported."""

import csv
import io
import json
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, date, datetime, time
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat
from django.http import StreamingHttpResponse
from django.utils import timezone

from access.caller import Caller
from access.refusals import BadInput
from access.roles import Role
from audit.chain import contents
from audit.models import Entry, Reach
from audit.trail import record

MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": "text/csv"}
CSV_COLUMNS = (
    "id",
    "at",
    "actor",
    "via",
    "address",
    "action",
    "release",
    "plan",
    "detail",
    "reason",
)


def visible_entries(caller: Caller) -> QuerySet[Entry]:
    """Newest first. Entries about no release are for admins, and for whoever made them."""
    if caller.is_admin:
        return Entry.objects.all()
    beyond = Reach.objects.filter(entry=OuterRef("pk")).exclude(
        caller.scope(Role.VIEWER, cluster_field="entry__cluster", namespace_field="namespace")
    )
    within = caller.scope(Role.VIEWER, cluster_field="cluster", namespace_field="namespace")
    about_releases = ~Q(release="") & within & ~Exists(beyond)
    return Entry.objects.filter(about_releases | Q(release="", actor=caller.actor.name))


def filter_entries(
    entries: QuerySet[Entry],
    *,
    actor: str = "",
    action: str = "",
    release: str = "",
    plan: str = "",
    since: date | None = None,
    until: date | None = None,
) -> QuerySet[Entry]:
    """Letter case does not matter. Dates are whole days in UTC, both ends included.

    `actor` also finds what a bot carried, and `action` may be any part of one. `release` is one
    or more adjacent parts of CLUSTER/NAMESPACE/NAME.
    """
    if actor := actor.strip().lower():
        # Refloat's own actors are in brackets, as in "(command line)".
        names = (actor, f"({actor})")
        entries = entries.filter(Q(actor__in=names) | Q(via__in=names))
    for word in action.split():
        entries = entries.filter(action__icontains=word)
    if release := release.strip("/ "):
        entries = entries.alias(
            path=Concat(Value("/"), "release", Value("/"), output_field=TextField())
        )
        entries = entries.filter(path__icontains=f"/{release}/")
    if plan := plan.lower().removeprefix("plan").strip("# "):
        entries = entries.filter(plan=plan)
    if since:
        entries = entries.filter(at__gte=_moment(since, time.min))
    if until:
        entries = entries.filter(at__lte=_moment(until, time.max))
    return entries


def _as_signed(entry: Entry) -> Entry:
    return entry


def export_trail(
    *, caller: Caller, format: str, mask: Callable[[Entry], Entry], **filters: Any
) -> StreamingHttpResponse:
    """A download of what the caller may see, by `filter_entries`. The export is audited.

    An admin gets the entries as they were signed, and others get them through `mask`.
    """
    if format not in MEDIA_TYPES:
        raise BadInput(f"The format must be one of: {', '.join(MEDIA_TYPES)}.")
    filters = {name: value for name, value in filters.items() if value}
    entries = filter_entries(visible_entries(caller), **filters)
    record(actor=caller.actor, action="audit.exported", detail={"format": format, **filters})
    shown = _as_signed if caller.is_admin else mask
    name = f"refloat-audit-{timezone.now():%Y%m%d-%H%M%S}.{format}"
    return StreamingHttpResponse(
        (export_csv if format == "csv" else export_json_lines)(entries, shown),
        content_type=f"{MEDIA_TYPES[format]}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{name}"'},
    )


def export_json_lines(
    entries: QuerySet[Entry], shown: Callable[[Entry], Entry] = _as_signed
) -> Iterator[str]:
    for entry in map(shown, _oldest_first(entries)):
        yield json.dumps(contents(entry) | {"digest": entry.digest}) + "\n"


def export_csv(
    entries: QuerySet[Entry], shown: Callable[[Entry], Entry] = _as_signed
) -> Iterator[str]:
    yield _csv_line(CSV_COLUMNS)
    for entry in map(shown, _oldest_first(entries)):
        row = contents(entry) | {
            "detail": json.dumps(entry.detail, sort_keys=True, ensure_ascii=False),
            "reason": entry.detail.get("reason") or "",
        }
        yield _csv_line(as_text_cell(str(row[column])) for column in CSV_COLUMNS)


def as_text_cell(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    first = unicodedata.normalize("NFKC", text).lstrip()[:1]
    return f"'{text}" if first in set("=+-@") or not text[:1].isprintable() else text


def _moment(day: date, at: time) -> datetime:
    return day if isinstance(day, datetime) else datetime.combine(day, at, UTC)


def _oldest_first(entries: QuerySet[Entry]) -> Iterator[Entry]:
    # In batches: an open cursor would pin a snapshot for as long as a slow download takes.
    last = 0
    while batch := list(entries.filter(pk__gt=last).order_by("pk")[:1000]):
        yield from batch
        last = batch[-1].pk


def _csv_line(cells: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue()
