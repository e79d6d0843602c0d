"""A release's revisions in a row, with the one to finish and the one to go back to."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from releases.helm.history import UNFINISHED, is_recovery, is_rollback, to_finish
from releases.models import Health, Release, Revision
from web.pages.badges import Badge

SHOWN = 12


@dataclass(frozen=True)
class Entry:
    revision: Revision
    # What was tried: Install, Upgrade, Rollback, Recovery or Uninstall.
    operation: str
    badge: Badge
    in_loop: bool
    # How many revisions before it are left out.
    gap: int = 0


@dataclass(frozen=True)
class Group:
    entries: tuple[Entry, ...]
    in_loop: bool


@dataclass(frozen=True)
class Timeline:
    groups: tuple[Group, ...]
    loop_failures: int
    # The revision whose upgrade can be finished, and the one to go back to.
    attempt: Entry | None
    last_good: Entry | None


def timeline_of(release: Release, revisions: Sequence[Revision]) -> Timeline:
    looping = release.health == Health.LOOPING
    start = _loop_start(revisions) if looping else None
    entries, good_number = [], release.revision_to_go_back_to()
    gap = 0
    for index, revision in enumerate(revisions):
        always_shown = revision.number == good_number or index + 1 == start
        if always_shown or index >= len(revisions) - SHOWN:
            entries.append(
                entry_of(revision, in_loop=start is not None and index >= start, gap=gap)
            )
            gap = 0
        else:
            gap += 1
    by_number = {each.number: each for each in revisions}
    good = by_number.get(good_number or 0)
    attempt = by_number.get(to_finish([it.attempt for it in revisions]) or 0)
    return Timeline(
        groups=tuple(
            Group(tuple(group), in_loop) for in_loop, group in groupby(entries, lambda m: m.in_loop)
        ),
        loop_failures=0 if start is None else sum(it.attempt.failed for it in revisions[start:]),
        attempt=entry_of(attempt) if attempt else None,
        last_good=entry_of(good) if good else None,
    )


def entry_of(revision: Revision, *, in_loop: bool = False, gap: int = 0) -> Entry:
    operation = _operation(revision)
    if revision.problem:
        badge = Badge("unreadable", "help", "warn")
    elif revision.status in UNFINISHED:
        badge = Badge("unfinished", "clock", "warn")
    elif revision.status == "uninstalled":
        badge = Badge("done", "minus", "calm")
    elif not revision.succeeded:
        badge = Badge("failed", "back" if operation == "Rollback" else "cross", "bad")
    elif revision.came_up is False:
        badge = Badge("never came up", "cross", "bad")
    else:
        icon = {"Rollback": "back", "Recovery": "wrench"}.get(operation, "check")
        badge = Badge("worked", icon, "good")
    return Entry(revision, operation, badge, in_loop, gap)


def _operation(revision: Revision) -> str:
    if revision.status.startswith("uninstall"):
        return "Uninstall"
    if is_recovery(revision.description):
        return "Recovery"
    if revision.status == "pending-rollback" or is_rollback(revision):
        return "Rollback"
    return "Install" if revision.number == 1 or revision.status == "pending-install" else "Upgrade"


def _loop_start(revisions: Sequence[Revision]) -> int:
    """The position after the last success that was no rollback."""
    after_success = (
        index + 1
        for index, each in enumerate(revisions)
        if each.succeeded and _operation(each) != "Rollback"
    )
    return max(after_success, default=0)
