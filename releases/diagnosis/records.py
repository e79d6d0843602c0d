"""The stored revisions that a diagnosis can use."""

from collections.abc import Iterable
from contextlib import suppress

from releases.helm.record import Record, UnreadableRecord
from releases.models import Release, Revision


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
