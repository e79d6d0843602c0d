"""How long a problem, or its end, has to last before it counts. The caller gives the time.

A container that crashes soon after it starts is ready for a moment each time. So a problem is
judged over a window: a short break in it neither starts its time again nor ends it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from releases.kube.identity import Identity
from releases.workloads.judge import Condition, Problem, Symptom

_LONGEST_RECOVERY_DELAY = timedelta(seconds=5)
# A record and its workloads come through different watches, so either may be seen first.
_SHORTEST_PROOF = timedelta(seconds=1)
# As a multiple of the grace period.
_WINDOW = 2
_NOT_UP = (Symptom.NO_PODS, Symptom.NO_ENDPOINTS, Symptom.ROLLOUT)
_RANKS: dict[str, int] = {Condition.DOWN: 2, Condition.DEGRADED: 1}

_Key = tuple[Identity, Condition, int]


@dataclass(frozen=True)
class Change:
    """The problems that count now, worst first, and since when."""

    problems: Sequence[Problem]
    since: datetime


@dataclass
class _Spells:
    """The times at which one problem was there, with only short breaks between them."""

    began: datetime
    # The start of the spell that is under way; None during a break.
    since: datetime | None
    ended: list[tuple[datetime, datetime]] = field(default_factory=list)
    longest_break: timedelta = timedelta()

    def counts_at(self, grace: timedelta, now: datetime) -> datetime:
        """When it will have filled the grace period within the window, if it goes on."""
        assert self.since is not None
        earliest = now - _WINDOW * grace
        parts = (max(end, earliest) - max(start, earliest) for start, end in self.ended)
        before = sum(parts, timedelta())
        return self.since + grace - before


@dataclass
class Window:
    """One release's. After `update`, `due` is when the answer can change with time alone."""

    grace: timedelta
    due: datetime | None = None
    _spells: dict[_Key, _Spells] = field(default_factory=dict)
    _better_since: datetime | None = None
    _up_since: datetime | None = None
    _was_up: bool = False

    def update(
        self,
        stored: str,
        problems: Sequence[Problem],
        now: datetime,
        began: Mapping[Identity, datetime] | None = None,
    ) -> Change | None:
        """None if the `stored` condition stays. `began` dates problems that are older than this."""
        self.due = None
        self._note(problems, now, began or {})
        lasting = [it for it in problems if self._counts(it, now)]
        if _rank(problems) < _RANKS.get(stored, 0):
            self._better_since = self._better_since or now
            ready = self._passed(self._better_since + self._recovery_delay, now)
            return Change(problems, self._better_since) if ready else None
        self._better_since = None
        if not problems:
            return Change((), now)
        if not lasting or _rank(lasting) < _RANKS.get(stored, 0):
            return None
        worst = (it for it in lasting if it.condition == lasting[0].condition)
        return Change(lasting, min(map(self.started, worst)))

    def started(self, problem: Problem) -> datetime:
        return self._spells[_key(problem)].began

    def new_revision(self) -> None:
        """What was wrong before says nothing about it, unless that is still wrong."""
        self._up_since, self._was_up = None, False
        self._spells = {key: each for key, each in self._spells.items() if each.since}
        for each in self._spells.values():
            each.longest_break = timedelta()

    def came_up(
        self,
        problems: Sequence[Problem],
        now: datetime,
        *,
        deployed_at: datetime,
        watched: bool,
        unproven: bool,
    ) -> bool | None:
        """Whether the deployed revision has come up; None if it is too early to say.

        `watched`: Refloat has been watching since it was deployed. Otherwise it may have run well
        for months, unless a workload's status shows that its template is `unproven`.
        """
        # A resource that was not ready before this revision says nothing about it.
        failing = [
            it
            for it in problems
            if it.symptom in _NOT_UP
            or (it.symptom == Symptom.NOT_READY and self.started(it) >= deployed_at)
        ]
        if not failing:
            # Helm created all that it deployed, so a missing workload says nothing either way.
            if any(
                it.symptom == Symptom.MISSING and it.condition == Condition.DOWN for it in problems
            ):
                return None
            self._up_since, self._was_up = self._up_since or now, True
            proof = max(self._recovery_delay, _SHORTEST_PROOF)
            return True if self._passed(self._up_since + proof, now) else None
        self._up_since = None
        if self._was_up and not any(it.symptom == Symptom.NO_PODS for it in failing):
            # Its pods did not crash, so someone has changed it since.
            watched = False
        if not (watched or unproven) or not any(self._counts(it, now) for it in failing):
            return None
        return False if self._passed(deployed_at + self.grace, now) else None

    def _note(
        self, problems: Sequence[Problem], now: datetime, began: Mapping[Identity, datetime]
    ) -> None:
        # A workload that is down is also degraded, so that time runs too.
        keys = {_key(it) for it in problems}
        keys |= {(it.identity, Condition.DEGRADED, it.progress) for it in problems}
        for key, spells in list(self._spells.items()):
            if spells.since and key not in keys:
                recent = [each for each in spells.ended if now - each[1] < _WINDOW * self.grace]
                spells.ended = [*recent, (spells.since, now)]
                spells.since = None
            elif spells.since is None and now - spells.ended[-1][1] >= _WINDOW * self.grace:
                del self._spells[key]
        for key in keys:
            start = min(began.get(key[0], now), now)
            spells = self._spells.setdefault(key, _Spells(start, start))
            if spells.since is None:
                spells.since = now
                spells.longest_break = max(spells.longest_break, now - spells.ended[-1][1])

    def _counts(self, problem: Problem, now: datetime) -> bool:
        return self._passed(self._spells[_key(problem)].counts_at(self.grace, now), now)

    @property
    def _recovery_delay(self) -> timedelta:
        """A problem that has come back before must stay away for longer than it did then."""
        breaks = (2 * each.longest_break for each in self._spells.values())
        return max([min(self.grace, _LONGEST_RECOVERY_DELAY), *breaks])

    def _passed(self, moment: datetime, now: datetime) -> bool:
        if moment > now:
            self.due = min(self.due or moment, moment)
        return moment <= now


def _rank(problems: Sequence[Problem]) -> int:
    return _RANKS[problems[0].condition] if problems else 0


def _key(problem: Problem) -> _Key:
    return problem.identity, problem.condition, problem.progress
