"""Finds releases by the words that someone remembers: a name, a chart, a cause or an error."""

import re
from collections.abc import Callable

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat

from releases.diagnosis.catalogue import LABELS, Code
from releases.models import TROUBLED, Alert, Health, Incident, Release, Revision
from releases.models.releases import NOT_CHECKED
from releases.workloads.judge import Condition

_MOST_WORDS = 16
# A loop's last failure is at most this far back.
_RECENT_REVISIONS = 3
_COLUMNS = (
    "cluster__name",
    "namespace",
    "name",
    "chart_and_version",
    "app_version",
    "summary",
    "firing",
)
# What Helm and Kubernetes call a cause, where that differs from its label.
_OTHER_NAMES = {
    Code.IMMUTABLE_FIELD: "field is immutable",
    Code.INTERRUPTED: "another operation install upgrade rollback is in progress",
    Code.NOT_READY: "timed out waiting for the condition timeout",
    Code.UNOWNED: "invalid ownership metadata",
}
_CAUSE_WORDS = {code.value: f"{code} {LABELS[code]} {_OTHER_NAMES.get(code, '')}" for code in Code}
_SERVES = Q(condition=Condition.SERVING)
_OPEN_INCIDENT = Incident.objects.filter(
    cluster=OuterRef("cluster__name"),
    namespace=OuterRef("namespace"),
    name=OuterRef("name"),
    closed_at=None,
)
# The words that Triage puts on a row by itself, and on which rows.
_ROW_WORDS = [
    ("revision", Q(pk__isnull=False)),
    *((each.label.lower(), Q(health=each)) for each in Health),
    *((each.value, Q(condition=each)) for each in Condition),
    ("not checked", Q(condition=Condition.UNKNOWN)),
    ("still", Q(condition=Condition.SERVING, health__in=TROUBLED)),
    ("alerting firing", ~Q(firing="")),
    ("controller paused", Q(paused_at__isnull=False)),
    ("taken by", Q(Exists(_OPEN_INCIDENT.exclude(acknowledged_by="")))),
]
# What Helm prints around an error, and does not store. The group is the release's name.
_AROUND_AN_ERROR = re.compile(
    r'^.*?msg="\w+ failed" name=(\S+) error=|^.*?(?:UPGRADE|INSTALLATION) FAILED:|^\s*Error:'
    r"|release (\S+) failed, and has been (?:rolled back|uninstalled) due to \S+ being set:"
    r"|an error occurred while (?:rolling back|uninstalling) the release\. original \w+ error:"
    r"|has no deployed releases",
    re.DOTALL,
)
# From its first quoted value or object on, the stored error may be masked.
_MAYBE_MASKED = re.compile(r"(?:(?<= value:)|\s\S*\{|Error: [A-Z]+ FAILED:).*", re.DOTALL)


def search_releases(
    releases: QuerySet[Release], text: str, also: Callable[[str], Q] = lambda word: Q()
) -> QuerySet[Release]:
    """Every word has to be found. `also` gives other rows that show a word."""
    text, is_error = _AROUND_AN_ERROR.subn(lambda it: f" {it[1] or it[2] or ''} ", text)
    if not (words := words_in(_MAYBE_MASKED.sub("", text.strip()))):
        return releases
    # As `helm list` prints it.
    chart = Concat("chart", Value("-"), "chart_version", output_field=TextField())
    # The failed upgrade whose error is pasted may have been rolled back since.
    failing = Q() if is_error else Q(health__in=TROUBLED)
    found = (_shows(word) | also(word) | (failing & _failed_with(word)) for word in words)
    return releases.alias(chart_and_version=chart).filter(*found)


def words_in(text: str) -> list[str]:
    words = (word.strip("\"'`“”,.:;·()*\\") for word in text.replace("/", " ").split())
    return list(dict.fromkeys(filter(None, words)))[:_MOST_WORDS]


def number_in(word: str) -> list[int]:
    """For an `__in` lookup: empty unless the word is a number that a column can hold."""
    return [int(word)] if word.isdecimal() and len(word) < 10 else []


def is_among(word: str, label: str) -> bool:
    """A short word has to be whole, or typing a release's name would find every cause."""
    word, names = word.lower(), label.lower().split()
    return word in names or (len(word) > 3 and any(each.startswith(word) for each in names))


def _shows(word: str) -> Q:
    found = Q(revision__in=number_in(word))
    for column in _COLUMNS:
        found |= Q(**{f"{column}__icontains": word})
    for label, rows in _ROW_WORDS:
        if is_among(word, label):
            found |= rows
    taken = _OPEN_INCIDENT.filter(Q(acknowledged_by__icontains=word) | Q(note__icontains=word))
    return (
        found
        | Q(cause__in=[code for code, label in _CAUSE_WORDS.items() if is_among(word, label)])
        | (Q(condition_reason__icontains=word) & ~Q(condition_reason=NOT_CHECKED) & ~_SERVES)
        | Q(Exists(Alert.objects.filter(release=OuterRef("pk"), summary__icontains=word)))
        | Q(Exists(taken))
    )


def _failed_with(word: str) -> Q:
    errors = Revision.objects.filter(
        release=OuterRef("pk"),
        current=True,
        succeeded=False,
        number__gte=OuterRef("revision") - _RECENT_REVISIONS,
        description__icontains=word,
    )
    return Q(Exists(errors))
