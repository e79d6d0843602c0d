"""The base of a comparison, from the mirror."""

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Left

from releases.compare.base import base_numbers, outline
from releases.helm.history import UNFINISHED, Attempt
from releases.helm.record import Record
from releases.models import Release, Revision

_ROWS_A_QUERY = 50


def base_of(release: Release) -> tuple[tuple[Record, ...], Record | None]:
    """The readable revisions that may have left something in the cluster, and the last good one."""
    revisions = release.history().filter(problem="")
    columns = ("number", "status", "start", "deployed_at", "succeeded", "outline")
    rows = list(revisions.annotate(start=Left("description", 100)).values_list(*columns))

    def outlines(numbers: list[int]) -> dict[int, str]:
        found = {row[0]: row[5] for row in rows}
        unknown = [number for number in numbers if not found[number]]
        for start in range(0, len(unknown), _ROWS_A_QUERY):
            found |= _outlined(revisions.filter(number__in=unknown[start : start + _ROWS_A_QUERY]))
        return found

    good = release.last_good_revision
    numbers = base_numbers([Attempt(*row[:5]) for row in rows], good, outlines)
    base = tuple(_as_base(each) for each in revisions.filter(number__in=numbers).defer(None))
    # Nobody goes back to a revision that went down, but its disks and passwords are those in use.
    worked = {
        good,
        *revisions.filter(went_down=True, came_up=True).values_list("number", flat=True),
    }
    return base, next((each for each in reversed(base) if each.version in worked), None)


def _as_base(revision: Revision) -> Record:
    """A pending record that someone deleted locks nothing, but what it applied may be live."""
    record = revision.record()
    if revision.deleted_at and record.status in UNFINISHED:
        return Record({**record.raw, "info": {**record.raw["info"], "status": "failed"}})
    return record


def _outlined(revisions: QuerySet[Revision]) -> dict[int, str]:
    """Stored, so that a long history is decoded once. A changed record replaces its whole row."""
    found = {each: outline(each.record()) for each in revisions.defer(None)}
    with transaction.atomic():
        # To wait for a row that the mirror is saving could end in a deadlock.
        free = Revision.objects.select_for_update(skip_locked=True, no_key=True)
        now = dict(
            free.filter(pk__in=[it.pk for it in found]).values_list("pk", "resource_version")
        )
        for each, text in found.items():
            if now.get(each.pk) == each.resource_version:
                Revision.objects.filter(pk=each.pk).update(outline=text)
    return {each.number: text for each, text in found.items()}
