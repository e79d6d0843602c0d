"""The records of a release's newest revisions, from the mirror."""

from collections.abc import Iterable
from contextlib import suppress

from releases.helm.record import Record, UnreadableRecord
from releases.models import Release, Revision

RECENT = 10


def newest_revisions(release: Release, count: int) -> list[Revision]:
    """Ascending. Pruned ones count, but not those that were deleted from the top of the history."""
    revisions = release.history().filter(number__lte=release.revision).defer(None)
    return list(revisions.order_by("-number")[:count])[::-1]


def readable_records(revisions: Iterable[Revision]) -> list[Record]:
    records = []
    for revision in revisions:
        with suppress(UnreadableRecord):
            records.append(revision.record())
    return records


def recent_records(release: Release) -> list[Record]:
    """The newest few, and the last good one."""
    newest = newest_revisions(release, RECENT)
    good = release.history().filter(number=release.last_good_revision or 0)
    return readable_records([*good.exclude(pk__in=[each.pk for each in newest]), *newest])
