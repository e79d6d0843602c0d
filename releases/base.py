"""The base of a comparison, from the mirror."""

from django.db import transaction
from django.db.models import QuerySet

from releases.compare.base import base_numbers, outline
from releases.helm.history import UNFINISHED
from releases.helm.record import Record
from releases.models import Release, Revision
from releases.stored_records import with_payloads

_ROWS_A_QUERY = 50


def base_of(release: Release) -> tuple[tuple[Record, ...], Record | None]:
    """The readable revisions that may have left something in the cluster, and the last good one."""
    readable = {number: it for number, it in release.loaded_history.items() if not it.problem}

    def outlines(numbers: list[int]) -> dict[int, str]:
        unknown = [readable[number].pk for number in numbers if not readable[number].outline]
        for start in range(0, len(unknown), _ROWS_A_QUERY):
            # Rows of their own, so that their payloads are not all kept.
            rows = Revision.objects.filter(pk__in=unknown[start : start + _ROWS_A_QUERY])
            for number, text in _outlined(rows).items():
                readable[number].outline = text
        return {number: readable[number].outline or "" for number in numbers}

    good = release.last_good_revision
    numbers = base_numbers([each.attempt for each in readable.values()], good, outlines)
    base = tuple(map(_as_base, with_payloads(readable[it] for it in sorted(set(numbers)))))
    # Nobody goes back to a revision that went down, but its disks and passwords are those in use.
    worked = {good, *(it.number for it in readable.values() if it.went_down and it.came_up)}
    return base, next((each for each in reversed(base) if each.version in worked), None)


def _as_base(revision: Revision) -> Record:
    """A pending record that someone deleted locks nothing, but what it applied may be live."""
    record = revision.record()
    if revision.deleted_at and record.status in UNFINISHED:
        return Record({**record.raw, "info": {**record.raw["info"], "status": "failed"}})
    return record


def _outlined(revisions: QuerySet[Revision]) -> dict[int, str]:
    """Stored, so that a long history is decoded once. A changed record replaces its whole row."""
    found = {each: outline(each.record()) for each in revisions}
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
