"""What a release's revisions say about it: which ones worked, its health, whether it loops."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol

RECOVERY_PREFIX = "Refloat plan "
PENDING = ("pending-install", "pending-upgrade", "pending-rollback")
UNFINISHED = (*PENDING, "uninstalling")

LOOP_FAILURES = 3
LOOP_WINDOW = timedelta(hours=1)
# A plan's worker ends its own pending revision, even after a restart, so it gets longer.
RECOVERY_STUCK_AFTER = timedelta(hours=1)

_FAILED = re.compile(
    rf'(Upgrade|Release|Rollback|Install) ".*?" failed|{RECOVERY_PREFIX}\d+ failed'
    r"|Release unlocked from stale"
)
# How the description of an uninstall plan's own revision begins, after the plan's number.
UNINSTALLING = "uninstalling"

_UNINSTALL_PLAN = re.compile(rf"{RECOVERY_PREFIX}\d+: {UNINSTALLING}\b")
_UNDERWAY = ("Initial install underway", "Preparing upgrade")
# What an install writes on the last record of a release that was uninstalled with its history kept.
_REPLACED = "superseded by new release"
_UNINSTALL = ("Deletion in progress", "Uninstallation complete", _REPLACED)


@dataclass(frozen=True)
class Attempt:
    """One revision, reduced to what these rules need."""

    number: int
    status: str
    description: str
    at: datetime
    succeeded: bool = False
    deleted: bool = False
    readable: bool = True
    installed_at: datetime | None = None
    # Helm deployed it, but Refloat saw that its workloads never became ready.
    never_came_up: bool = False
    # Refloat saw that they did; and that its pods stopped later, while it was the deployed one.
    came_up: bool = False
    went_down: bool = False
    # Equal for revisions with the same manifest; empty if that is not known.
    content: str = ""

    @property
    def deployed_at(self) -> datetime:
        return self.at

    @property
    def failed(self) -> bool:
        if self.succeeded or not self.readable or self.description.startswith(_UNINSTALL):
            return False
        return self.status in ("failed", "superseded")


@dataclass(frozen=True)
class Assessment:
    health: str
    # When the health changes if nothing but time passes.
    until: datetime | None = None


def is_recovery(description: str) -> bool:
    return description.startswith(RECOVERY_PREFIX)


def is_being_removed(status: str, description: str) -> bool:
    """Helm or an approved plan deletes the release's objects on purpose, or has."""
    by_plan = status in PENDING and _UNINSTALL_PLAN.match(description) is not None
    return by_plan or status in ("uninstalling", "uninstalled")


class Described(Protocol):
    """A record, its row in the mirror, or an Attempt."""

    @property
    def description(self) -> str: ...
    @property
    def installed_at(self) -> datetime | None: ...
    @property
    def deployed_at(self) -> datetime | None: ...


def is_rollback(revision: Described) -> bool:
    """Helm describes a rollback that timed out, as under --atomic, just like a failed install.
    But only an install starts at the moment that the release does."""
    if revision.description.startswith('Release "'):
        installed, began = revision.installed_at, revision.deployed_at
        return bool(installed and began and began > installed)
    return revision.description.startswith(("Rollback to ", 'Rollback "'))


def ends_installation(description: str) -> bool:
    return description == _REPLACED


def has_succeeded(status: str, description: str, before: Attempt | None = None) -> bool:
    """Whether a revision ever worked. `before` is the same record as it was last seen.

    Helm also marks failed and pending revisions `superseded`, but keeps their description.
    """
    if status == "deployed" or (before is not None and before.succeeded):
        return True
    if status != "superseded" or _FAILED.match(description):
        return False
    if description.startswith(_UNDERWAY + _UNINSTALL):
        return False
    if before is None or not before.readable:
        return True
    # It finished unseen only if its description moved on; a rollback's reads the same throughout.
    return before.status in PENDING and before.description.startswith(_UNDERWAY)


def last_good(attempts: Iterable[Attempt]) -> int | None:
    """The newest revision that succeeded and came up, even if Helm has pruned its record since.
    One that went down later counts only if there is no other.

    Left out are those of an earlier installation, and one that was deleted from the top of the
    history: Helm will reuse its number.
    """
    attempts = list(attempts)
    top = max((each.number for each in attempts if not each.deleted), default=None)
    floor = max((each.number for each in attempts if each.description == _REPLACED), default=0)
    worked = [
        it for it in _worked(attempts) if it.number > floor and (top is None or it.number <= top)
    ]
    stopped = {each.content for each in worked[-1:] if each.went_down} - {""}
    lasting = [each for each in worked if not each.went_down and each.content not in stopped]
    return next((each.number for each in reversed(lasting or worked)), None)


def _worked(attempts: Iterable[Attempt]) -> Iterator[Attempt]:
    """Ascending. Helm calls any revision deployed that it could apply, so one that Refloat did not
    see come up is as good as the last that had its content."""
    failed: dict[str, Attempt] = {}
    proven: set[str] = set()
    for each in sorted(attempts, key=lambda it: it.number):
        if each.failed or each.never_came_up:
            failed[each.content] = each
        elif each.succeeded and each.readable:
            same = failed.get(each.content) if each.content and each.content not in proven else None
            # An upgrade that passes at the second try has overcome what stopped it.
            if each.came_up or same is None or not (same.never_came_up or is_rollback(each)):
                proven.add(each.content)
                yield each


def to_finish(attempts: Sequence[Attempt]) -> int | None:
    """The newest upgrade that did not work, even if it was rolled back. The rollbacks after it
    only hold the old manifest."""
    unfinished: list[Attempt] = []
    rolled_back = False
    for attempt in reversed(attempts):
        if attempt.succeeded and not is_rollback(attempt):
            break
        rolled_back = rolled_back or (attempt.succeeded and not unfinished)
        if not attempt.succeeded and attempt.readable and not attempt.deleted:
            unfinished.append(attempt)
    by_helm = (each for each in unfinished if not is_recovery(each.description))
    upgrades = [each for each in by_helm if not is_rollback(each)]
    return next((each.number for each in upgrades or ([] if rolled_back else unfinished)), None)


def loop_ends_at(attempts: Iterable[Attempt]) -> datetime | None:
    """When a loop in these attempts (oldest first) stops counting as one; None if there is none."""
    failures: list[Attempt] = []
    looping = False
    for attempt in attempts:
        if attempt.succeeded and not is_rollback(attempt):
            failures, looping = [], False
        elif attempt.failed and not is_recovery(attempt.description):
            failures = [each for each in failures[-20:] if attempt.at - each.at < LOOP_WINDOW]
            looping = looping and bool(failures)
            failures.append(attempt)
            # One bad upgrade and a few tries at rolling it back are not a loop.
            retries = sum(not is_rollback(each) for each in failures)
            looping = looping or (len(failures) >= LOOP_FAILURES and retries > 1)
    return failures[-1].at + LOOP_WINDOW if looping else None


def assess(
    attempts: Sequence[Attempt],
    *,
    now: datetime,
    stuck_after: timedelta,
    unserved: bool = False,
    earlier: Sequence[Attempt] = (),
) -> Assessment:
    """`attempts` ascend. `earlier` are those whose numbers were reused, as by a reinstall."""
    stored = [each for each in attempts if not each.deleted]
    if not stored:
        return Assessment("uninstalled")
    newest = stored[-1]
    if not newest.readable:
        return Assessment("unreadable")
    if newest.status == "uninstalled":
        return Assessment("uninstalled")

    timeline = sorted([*earlier, *attempts], key=lambda each: each.at) if earlier else attempts
    loop_end = loop_ends_at(timeline)
    if loop_end and loop_end <= now:
        loop_end = None

    if newest.status in UNFINISHED:
        ours = newest.status in PENDING and is_recovery(newest.description)
        stuck_at = newest.at + (max(stuck_after, RECOVERY_STUCK_AFTER) if ours else stuck_after)
        if stuck_at <= now:
            return Assessment("stuck")
        if loop_end and not ours:
            return Assessment("looping", min(loop_end, stuck_at))
        return Assessment("in_progress", stuck_at)
    if loop_end:
        return Assessment("looping", loop_end)
    if newest.status != "deployed":
        return Assessment("failed")
    if unserved:
        return Assessment("blocked")
    return Assessment("healthy" if all(each.readable for each in stored) else "unreadable")
