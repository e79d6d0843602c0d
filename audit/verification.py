"""Checking that the trail is whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from audit.chain import digest_of, reach_of
from audit.checkpoint import Checkpoint
from audit.models import Entry, Head, Reach


@dataclass(frozen=True)
class Verdict:
    # The end of the part that is sound.
    end: Checkpoint
    problem: str = ""


def verify_trail(checkpoints: Iterable[Checkpoint] = ()) -> Verdict:
    """Safe beside writers: the ends to reach are read before the entries."""
    ends = [(checkpoint, "the checkpoint") for checkpoint in checkpoints]
    ends += [(Checkpoint(h.length, h.digest), "the chain's head") for h in Head.objects.all()]
    end = Checkpoint(0, "")
    try:
        for entry, reach in _entries():
            if problem := _fault_of(entry, reach, end, ends):
                return Verdict(end, problem)
            end = Checkpoint(entry.pk, entry.digest)
    except _Unreadable:
        return Verdict(end, f"Entry {end.length + 1} was altered: it cannot be read.")
    for expected, witness in ends:
        if expected.length > end.length:
            return Verdict(
                end,
                f"Entry {end.length + 1} is missing: the trail was cut off, and {witness} "
                f"reaches entry {expected.length}.",
            )
    return Verdict(end)


def _fault_of(
    entry: Entry, reach: set[str], before: Checkpoint, ends: list[tuple[Checkpoint, str]]
) -> str:
    if entry.pk > before.length + 1:
        return f"Entry {before.length + 1} is missing: the next one is {entry.pk}."
    if entry.digest != digest_of(entry):
        return f"Entry {entry.pk} was altered or moved: it does not match its digest."
    if entry.previous != before.digest:
        return f"Entry {entry.pk} does not follow entry {before.length}: one was replaced."
    if reach != reach_of(entry):
        return f"Entry {entry.pk} was altered: who may see it has been changed."
    for expected, witness in ends:
        if expected.length == entry.pk and expected.digest != entry.digest:
            return f"Entry {entry.pk} is not the one that {witness} names: the tail was replaced."
    return ""


class _Unreadable(Exception):
    """SQLite lets a column hold what its type cannot."""


def _entries() -> Iterator[tuple[Entry, set[str]]]:
    rest, size = Entry.objects.order_by("pk"), 2000
    while True:
        try:
            batch = list(rest[:size])
            if any(entry.at is None for entry in batch):
                raise ValueError
        except (ValueError, TypeError):
            if size == 1:
                raise _Unreadable from None
            size = 1
            continue
        if not batch:
            return
        reaches = defaultdict(set)
        for reach in Reach.objects.filter(entry__gte=batch[0].pk, entry__lte=batch[-1].pk):
            reaches[reach.entry_id].add(reach.namespace)
        yield from ((entry, reaches[entry.pk]) for entry in batch)
        rest = Entry.objects.order_by("pk").filter(pk__gt=batch[-1].pk)
