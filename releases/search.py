"""Finds releases by the words that someone remembers: a name, a chart, a cause or an error."""

from django.db.models import Exists, OuterRef, Q, QuerySet, TextField, Value
from django.db.models.functions import Concat

from releases.diagnosis.catalogue import LABELS, Code
from releases.models import NOT_SERVING, TROUBLED, Release, Revision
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
    Code.INTERRUPTED: "another operation is in progress",
    Code.NOT_READY: "timed out waiting for the condition timeout",
    Code.UNOWNED: "invalid ownership metadata",
}
_CAUSE_WORDS = {
    code.value: f"{code} {LABELS[code]} {_OTHER_NAMES.get(code, '')}".lower().split()
    for code in Code
}


def search_releases(releases: QuerySet[Release], text: str) -> QuerySet[Release]:
    """Every word has to be found."""
    words = [word.strip("\"'`“”,:;") for word in text.replace("/", " ").split()]
    if not (words := list(filter(None, words))[:_MOST_WORDS]):
        return releases
    # As `helm list` prints it.
    chart = Concat("chart", Value("-"), "chart_version", output_field=TextField())
    return releases.alias(chart_and_version=chart).filter(*map(_has, words))


def _has(word: str) -> Q:
    found = Q()
    for column in _COLUMNS:
        found |= Q(**{f"{column}__icontains": word})
    lower = word.lower()
    causes = [code for code, names in _CAUSE_WORDS.items() if _names(lower, names)]
    errors = Revision.objects.filter(
        release=OuterRef("pk"),
        current=True,
        succeeded=False,
        number__gte=OuterRef("revision") - _RECENT_REVISIONS,
        description__icontains=word,
    )
    return (
        found
        | Q(cause__in=causes)
        | Q(condition__in=[lower] if lower in list(Condition) else [])
        | Q(condition__in=NOT_SERVING, condition_reason__icontains=word)
        | Q(Exists(errors), health__in=TROUBLED)
    )


def _names(word: str, names: list[str]) -> bool:
    """A short word has to be whole, or typing a release's name would find every cause."""
    return word in names or (len(word) > 3 and any(each.startswith(word) for each in names))
