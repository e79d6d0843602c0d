"""Releases that fail in the same way: the same chart and version, cause and fields."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from django.db.models import QuerySet

from notifications.grouping import Group
from notifications.models import Event
from releases.diagnosis.catalogue import LABELS, listing
from releases.diagnosis.messages import Problem, one_line, read_message
from releases.helm.history import Attempt, is_rollback
from releases.models import IS_BROKEN, Health, Release

_KEY = ("chart", "chart_version", "cause", "failure")
MAX_LENGTH = 400
_MOST_ATTEMPTS = 20
_HEADLINES = {
    Event.TROUBLE: "are in trouble",
    Event.MENDED: "are no longer in trouble",
    Event.DOWN: "are down",
    Event.UP: "are up again",
}


@dataclass(frozen=True)
class FailureGroup:
    chart: str
    chart_version: str
    cause: str
    failure: str
    releases: list[str] = field(default_factory=list)

    @property
    def what(self) -> str:
        label = LABELS.get(self.cause, "Deployed, but not serving").lower().replace("api", "API")
        return f"{label} ({self.failure})" if self.failure else label

    @property
    def summary(self) -> str:
        count = len(self.releases)
        return (
            f"{count} release{'s' * (count > 1)}{_of(self.chart, self.chart_version)}: {self.what}"
        )


def failure_of(attempts: Sequence[Attempt], cause: str) -> str:
    """The kinds and fields that the newest failed upgrade names, without the objects' names."""
    for attempt in reversed(attempts[-_MOST_ATTEMPTS:]):
        if attempt.succeeded and not is_rollback(attempt):
            break
        if not is_rollback(attempt) and (findings := read_message(attempt.description)):
            parts = {_describe(finding, cause) for finding in findings}
            return one_line("; ".join(sorted(parts - {""})), MAX_LENGTH)
    return ""


def failure_groups(releases: QuerySet[Release]) -> list[FailureGroup]:
    """Largest first. Each lists its releases by id."""
    refs = defaultdict(list)
    rows = _failing(releases).values_list("cluster__name", "namespace", "name", *_KEY)
    for row in rows:
        refs[row[3:]].append("/".join(row[:3]))
    groups = [
        FailureGroup(chart, version, cause, failure, sorted(alike))
        for (chart, version, cause, failure), alike in refs.items()
    ]
    return sorted(groups, key=lambda group: (-len(group.releases), group.releases))


def failing_like(release: Release, releases: QuerySet[Release]) -> QuerySet[Release]:
    return _failing(releases).filter(**{name: getattr(release, name) for name in _KEY})


def notification_group(release: Release, event: Event) -> Group:
    title = f"releases{_of(release.chart, release.chart_version)} {_HEADLINES[event]}"
    if event == Event.TROUBLE:
        title += f": {FailureGroup(*(getattr(release, name) for name in _KEY)).what}"
    same_chart = Release.objects.filter(chart=release.chart).exclude(health=Health.UNINSTALLED)
    return Group(title, same_chart.values_list("cluster__name", "namespace"))


def _failing(releases: QuerySet[Release]) -> QuerySet[Release]:
    busy_or_gone = (Health.IN_PROGRESS, Health.UNINSTALLED)
    return releases.filter(IS_BROKEN).exclude(health__in=busy_or_gone).order_by()


def _describe(finding: Problem, cause: str) -> str:
    label = "" if finding.code == cause else f"{LABELS[finding.code].lower()} "
    kind = finding.kind and f"{'an' if finding.kind[0] in 'AEIOU' else 'a'} {finding.kind}"
    # All of `spec` names no field.
    fields = listing(sorted(set(finding.fields) - {"spec"}), len(finding.fields))
    return " on ".join(filter(None, (f"{label}{fields}".strip(), kind)))


def _of(chart: str, version: str) -> str:
    return f" of {chart} {version}".rstrip() if chart else ""
