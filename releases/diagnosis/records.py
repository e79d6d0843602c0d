"""The stored revisions that a diagnosis can use."""

from collections.abc import Iterable
from contextlib import suppress

from releases.helm.record import Record, UnreadableRecord
from releases.models import Revision


def readable_records(revisions: Iterable[Revision]) -> list[Record]:
    records = []
    for revision in revisions:
        with suppress(UnreadableRecord):
            records.append(revision.record())
    return records
