"""An incident as pages and API show it: one timeline, and Markdown for a postmortem."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from django.db.models import Q
from django.utils import timezone

from access.caller import Caller
from access.trail import visible_entries
from audit.models import Entry
from audit.trail import SYSTEM
from releases.diagnosis.catalogue import LABELS
from releases.incidents import ALERT
from releases.models import Fix, FixState, Incident
from releases.workloads.judge import SYMPTOM_LABELS

CAUSE_LABELS = {**LABELS, **SYMPTOM_LABELS, ALERT: "Alert"}
# A loop can run for weeks. Its start and its end are what people read.
FIRST_ITEMS, LAST_ITEMS = 100, 400

# By audit action: the kind of item, its sentence, and the detail that follows it.
_ACTIONS = {
    "plan.proposed": ("plan", "{actor} proposed plan {plan}", ("summary", "reason")),
    "plan.approved": ("approval", "{actor} approved plan {plan}", ("reason",)),
    "plan.rejected": ("approval", "{actor} rejected plan {plan}", ("error",)),
    "plan.commented": ("plan", "{actor} commented on plan {plan}", ("text",)),
    "plan.running": ("plan", "Plan {plan} started", ()),
    "plan.succeeded": ("plan", "Plan {plan} succeeded", ()),
    "plan.failed": ("plan", "Plan {plan} failed", ("error",)),
    "plan.stale": ("plan", "Plan {plan} went stale", ()),
    "plan.cancelled": ("plan", "Plan {plan} was cancelled", ("error",)),
    "pull_request.opened": ("plan", "{actor} opened the pull request of plan {plan}", ("url",)),
    "pull_request.merged": ("plan", "The pull request of plan {plan} was merged", ()),
    "pull_request.closed": ("plan", "The pull request of plan {plan} was closed", ()),
    "incident.acknowledged": ("incident", "{actor} took this incident", ("note",)),
    "release.paused": ("pause", "{actor} paused the controller", ("controller", "reason")),
    "release.resumed": ("pause", "{actor} resumed the controller", ("controller", "reason")),
}
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_MENTION = re.compile(r"(?<!\w)@")


@dataclass(frozen=True)
class Item:
    at: datetime
    # revision, condition, cause, warning, pause, plan, approval or incident.
    kind: str
    state: str
    text: str
    actor: str = ""
    revision: int | None = None
    plan: int | None = None


def timeline_of(caller: Caller, incident: Incident) -> list[Item]:
    """Oldest first. It leaves out plans that reach outside the caller's grants."""
    seen = (
        Item(it.at, it.kind, it.state, it.text, revision=it.revision)
        for it in incident.events.all()
    )
    items = sorted([*seen, *map(_item, _entries(caller, incident))], key=lambda it: it.at)
    if (more := len(items) - FIRST_ITEMS - LAST_ITEMS) > 0:
        gap = Item(items[FIRST_ITEMS].at, "incident", "gap", f"{more} more events are not shown.")
        items[FIRST_ITEMS:-LAST_ITEMS] = [gap]
    return items


def fixes_in(timeline: list[Item]) -> list[Fix]:
    """Of its plans that have run."""
    fixes = Fix.objects.filter(plan__in={each.plan for each in timeline if each.plan})
    ended = fixes.exclude(state=FixState.PLANNED).exclude(state=FixState.REPLACED, pull_url="")
    return list(ended.defer("payload"))


def span(length: timedelta) -> str:
    """In its two largest units: "1 h 5 min"."""
    seconds = round(length.total_seconds())
    counts = (seconds // 86400, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60)
    parts = list(zip(counts, ("d", "h", "min", "s"), strict=True))
    first = next((index for index, (count, _) in enumerate(parts) if count), 3)
    return " ".join(f"{n} {unit}" for n, unit in parts[first : first + 2] if n) or "0 s"


def incident_markdown(incident: Incident, timeline: list[Item], url: str) -> str:
    down = span(incident.downtime) if incident.downtime else "none seen"
    facts = {
        "Opened": _time(incident.opened_at),
        "Closed": _time(incident.closed_at) if incident.closed_at else "still open",
        "Duration": span(incident.duration),
        "Time down": down + (", and still down" if incident.down_since else ""),
        "Chart": _escaped(f"{incident.chart} {incident.chart_version}".strip()) or "unknown",
    }
    lines = [f"# Incident {incident.pk}: {_escaped(incident.ref)}", ""]
    lines += [f"- **{name}:** {value}" for name, value in facts.items()]
    lines += ["", "## Causes", ""]
    lines += [_cause_line(each) for each in incident.ranked_causes] or ["None is known."]
    for fix in fixes_in(timeline):
        state = "Still to do" if fix.is_to_do else fix.state.capitalize()
        lines += ["", f"## The fix of plan {fix.plan}", "", f"{state}. The source must say:", ""]
        lines += [f"- {_escaped(each)}" for each in fix.lines]
        lines += ["", f"The pull request is {fix.pull_state}: <{fix.pull_url}>"] * bool(
            fix.pull_url
        )
    lines += ["", "## Timeline", "", "| Time (UTC) | Event |", "| --- | --- |"]
    lines += [f"| {_time(it.at).removesuffix(' UTC')} | {_escaped(it.text)} |" for it in timeline]
    return "\n".join([*lines, "", f"[Open in Refloat]({url})", ""])


def _entries(caller: Caller, incident: Incident) -> Iterator[Entry]:
    entries = visible_entries(caller).filter(release=incident.ref, action__in=_ACTIONS)
    entries = entries.order_by("pk")
    end = incident.closed_at or timezone.now()
    during = Q(at__range=(incident.opened_at, end))
    # A plan is proposed before the outage that it causes, and ends after the release serves again.
    plans = set(entries.filter(during).exclude(plan="").values_list("plan", flat=True))
    paused = False
    for entry in entries.filter(during | Q(plan__in=plans)):
        paused = entry.action == "release.paused" or (paused and entry.action != "release.resumed")
        yield entry
    if paused:
        yield from entries.filter(action="release.resumed", at__gt=end)[:1]


def _item(entry: Entry) -> Item:
    kind, sentence, keys = _ACTIONS[entry.action]
    text = sentence.format(actor=entry.actor, plan=entry.plan)
    if entry.action == "plan.approved" and entry.detail.get("break_glass"):
        text += " alone (break glass)"
    if (seconds := entry.detail.get("silence")) is not None:
        length = span(timedelta(seconds=seconds))
        text += f", and silenced it for {length}" if seconds else ", without a silence"
    notes = [
        f"{'Reason: ' * (key == 'reason')}{str(entry.detail[key])[:1000].rstrip('.')}"
        for key in keys
        if entry.detail.get(key)
    ]
    return Item(
        at=entry.at,
        kind=kind,
        state=entry.action.partition(".")[2],
        text=". ".join([text, *notes]) + ".",
        actor="" if entry.actor == SYSTEM.name else entry.actor,
        plan=int(entry.plan) if entry.plan.isdecimal() else None,
    )


def _cause_line(cause: dict[str, Any]) -> str:
    label = CAUSE_LABELS.get(cause["code"], "Other") + " (inferred)" * cause["inferred"]
    parts = [
        f"{cause['title'].rstrip('.')}.",
        cause["detail"],
        cause["fix"] and f"Fix: {cause['fix']}",
    ]
    return f"- **{label}:** {_with_code(' '.join(parts))}"


def _time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def _with_code(text: str) -> str:
    """A cause has its commands between backticks, and nothing in a code span is markup."""
    parts = re.split(r"((?<= )`[^`]+`(?=[ .,]|$))", " ".join(text.split()))
    return "".join(it if index % 2 else _escaped(it) for index, it in enumerate(parts))


def _escaped(text: str) -> str:
    """One line that renders as it reads, with no link, HTML or mention."""
    line = "".join(filter(str.isprintable, re.sub(r"\s+", " ", text)))
    return _MENTION.sub("\N{FULLWIDTH COMMERCIAL AT}", _MARKUP.sub(r"\\\g<0>", line))
