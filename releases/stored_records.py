"""The records of a release's newest revisions, from the mirror."""

from collections.abc import Iterable
from contextlib import suppress

from releases.helm.record import Record, UnreadableRecord
from releases.models import Release, Revision

RECENT = 10


def with_payloads(revisions: Iterable[Revision]) -> list[Revision]:
    """One query, where `record()` would make one for each."""
    revisions = list(revisions)
    if lacking := {it.pk: it for it in revisions if "payload" in it.get_deferred_fields()}:
        for pk, payload in Revision.objects.filter(pk__in=lacking).values_list("pk", "payload"):
            lacking[pk].payload = payload
    return revisions


def newest_revisions(release: Release, count: int) -> list[Revision]:
    """Ascending. Pruned ones count, but not those that were deleted from the top of the history."""
    revisions = [it for it in release.loaded_history.values() if it.number <= release.revision]
    return with_payloads(revisions[-count:])


def readable_records(revisions: Iterable[Revision]) -> list[Record]:
    records = []
    for revision in revisions:
        with suppress(UnreadableRecord):
            records.append(revision.record())
    return records


def recent_records(release: Release) -> list[Record]:
    """The newest few, and the last good one."""
    newest = newest_revisions(release, RECENT)
    good = release.loaded_history.get(release.last_good_revision or 0)
    return readable_records([good, *newest] if good and good not in newest else newest)
