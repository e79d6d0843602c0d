"""Keeps the stored condition of one cluster's releases current. Writes only when it changes."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection, transaction
from django.db.models import F
from django.utils import timezone

from releases.incidents import add_causes
from releases.kube.identity import Identity
from releases.live import store
from releases.live.cache import LiveCache, Reading, Start
from releases.live.condition import Condition, LiveState, ReleaseKey, Symptom, state_of
from releases.live.expected import from_text
from releases.live.objects import Workload
from releases.live.pods import pod_causes
from releases.live.timing import Timers
from releases.models import NOT_CHECKED, Cluster, Health, Incident, Release, Revision

TICK_SECONDS = 0.5
# Events come in bursts, and a burst is handled at once.
_BURST_SECONDS = 0.02
_IDLE_SECONDS = 5.0
_ROWS_A_QUERY = 500
_WAITING = "Its workloads are not ready yet."
_INSTALLING = "Helm is still installing it."
_NO_MANIFEST = "Refloat has no manifest of it that can be read."


@dataclass
class _Tracked:
    """A release's row as it was last read or written."""

    pk: int
    timers: Timers
    health: str = ""
    status: str = ""
    expected: str = ""
    condition: str = ""
    reason: str = ""
    revision_pk: int = 0
    deployed_at: datetime | None = None
    came_up: bool | None = None
    was_down: bool = False
    evaluated: bool = False
    # What the first sync finds is not announced.
    quiet: bool = False

    @property
    def is_installing(self) -> bool:
        state = (self.status, self.health, self.condition)
        return state == ("pending-install", Health.IN_PROGRESS, Condition.UNKNOWN)


class Tracker:
    def __init__(self, cluster: Cluster, start: Start, namespaces: Collection[str]) -> None:
        self._cluster = cluster
        self._cache = LiveCache(cluster.connect, start, namespaces)
        self._started = timezone.now()
        self._first_synced = cluster.first_synced_at or self._started
        self._releases: dict[ReleaseKey, _Tracked] = {}
        self._due: dict[ReleaseKey, datetime] = {}
        self._to_reload = deque(cluster.releases.values_list("namespace", "name"))
        self._to_explain: deque[tuple[Incident, dict[Identity, Workload]]] = deque()
        # Saved together at the end of each round.
        self._first_serving: dict[str, list[int]] = defaultdict(list)
        self._came_up: list[int] = []

    def reload(self, release: ReleaseKey, *, at_once: bool = True) -> None:
        """Call from any thread when the release's row may have changed."""
        self._to_reload.append(release)
        if at_once:
            self._cache.wake.set()

    def interrupt(self) -> None:
        self._cache.interrupt()
        self._cache.wake.set()

    def run(self, ended: threading.Event) -> None:
        idle_since = time.monotonic()
        while not ended.is_set():
            self._cache.wake.clear()
            now = timezone.now()
            due = {key for key, moment in self._due.items() if moment <= now}
            if keys := self._reload_rows() | self._cache.take_changed() | due:
                for key in keys & self._releases.keys():
                    self._evaluate(key)
                self._save_batches()
                idle_since = time.monotonic()
            elif self._to_explain:
                self._explain(*self._to_explain.popleft())
            elif time.monotonic() - idle_since > _IDLE_SECONDS:
                connection.close()
            waits = ((moment - now).total_seconds() for moment in self._due.values())
            if self._cache.wake.wait(0 if self._to_explain else min([TICK_SECONDS, *waits])):
                ended.wait(_BURST_SECONDS)

    def _reload_rows(self) -> set[ReleaseKey]:
        keys = {self._to_reload.popleft() for _ in range(len(self._to_reload))}
        gone = set(keys)
        for release, revision in self._rows(keys):
            gone.discard(key := (release.namespace, release.name))
            self._track(key, release, revision)
        for key in gone:
            self._cache.expect(key, ())
            self._releases.pop(key, None)
            self._due.pop(key, None)
        return keys

    def _rows(self, keys: Collection[ReleaseKey]) -> Iterator[tuple[Release, Revision]]:
        newest = Revision.objects.filter(
            release__cluster=self._cluster, current=True, number=F("release__revision")
        ).exclude(release__status__in=store.REMOVED)
        columns = ("namespace", "name", "health", "status", "expected", "condition", "down_since")
        rows = newest.select_related("release").only(
            "came_up", "deployed_at", *(f"release__{it}" for it in (*columns, "condition_reason"))
        )
        ordered = sorted(keys)
        for start in range(0, len(ordered), _ROWS_A_QUERY):
            namespaces, names = map(set, zip(*ordered[start : start + _ROWS_A_QUERY], strict=True))
            for each in rows.filter(release__namespace__in=namespaces, release__name__in=names):
                if (each.release.namespace, each.release.name) in keys:
                    yield each.release, each

    def _track(self, key: ReleaseKey, release: Release, revision: Revision) -> None:
        tracked = self._releases.get(key)
        if tracked is None or tracked.pk != release.pk:
            grace = timedelta(seconds=settings.REFLOAT_TROUBLE_AFTER)
            tracked = self._releases[key] = _Tracked(release.pk, Timers(grace))
            first_sight = release.condition_reason == NOT_CHECKED
            tracked.quiet = first_sight and revision.deployed_at < self._first_synced
        if tracked.expected != release.expected:
            self._cache.expect(key, from_text(release.expected or "[]"))
        if (tracked.revision_pk, tracked.status) != (revision.pk, release.status):
            tracked.timers.new_revision()
        tracked.health, tracked.status = release.health, release.status
        tracked.expected = release.expected
        tracked.condition, tracked.reason = release.condition, release.condition_reason
        tracked.was_down = release.down_since is not None
        tracked.revision_pk, tracked.came_up = revision.pk, revision.came_up
        tracked.deployed_at = revision.deployed_at

    def _evaluate(self, key: ReleaseKey) -> None:
        tracked, now = self._releases[key], timezone.now()
        self._due.pop(key, None)
        reading = self._cache.read(key)
        if reading is None or _is_too_little_to_improve(reading, tracked.condition):
            return
        watched = tracked.deployed_at is not None and tracked.deployed_at >= self._started
        began = {} if watched or tracked.evaluated else _began(reading)
        tracked.evaluated = True
        if reading.problems and tracked.is_installing:
            # It has never served, and its hooks may run for long before its workloads exist.
            self._save(key, tracked, reading, _unknown([_INSTALLING]), now, None)
            return
        change = tracked.timers.update(tracked.condition, reading.problems, now, began)
        state = None
        if not tracked.expected:
            state = None if tracked.reason == NOT_CHECKED else _unknown([_NO_MANIFEST])
        elif change and change.problems:
            state = state_of(change.problems, shown_namespace=key[0])
        elif change:
            state = _without_problems(reading)
        elif tracked.condition == Condition.UNKNOWN:
            state = _unknown(reading.unchecked or [_WAITING])
        came_up = self._came_up_now(tracked, reading, now, watched=watched)
        self._save(key, tracked, reading, state, change.since if change else now, came_up)
        if tracked.timers.due:
            self._due[key] = tracked.timers.due

    def _came_up_now(
        self, tracked: _Tracked, reading: Reading, now: datetime, *, watched: bool
    ) -> bool | None:
        """None if there is nothing new."""
        if tracked.status != "deployed" or tracked.came_up or not tracked.deployed_at:
            return None
        if reading.unchecked or not tracked.expected:
            return None
        came_up = tracked.timers.came_up(
            reading.problems,
            now,
            deployed_at=tracked.deployed_at,
            watched=watched,
            unproven=any(it.template_unproven for it in reading.workloads.values()),
        )
        return None if came_up == tracked.came_up else came_up

    def _save(
        self,
        key: ReleaseKey,
        tracked: _Tracked,
        reading: Reading,
        state: LiveState | None,
        since: datetime,
        came_up: bool | None,
    ) -> None:
        if came_up and tracked.came_up is None:
            self._came_up.append(tracked.revision_pk)
            tracked.came_up, came_up = True, None
        if state and (state.condition, state.reason) == (tracked.condition, tracked.reason):
            state = None
        tracked.was_down |= tracked.condition == Condition.DOWN
        routine = (tracked.health, tracked.condition) == (Health.HEALTHY, Condition.UNKNOWN)
        routine &= not tracked.was_down
        if state and state.condition == Condition.SERVING and routine and came_up is None:
            self._first_serving[state.reason].append(tracked.pk)
        elif state or came_up is not None:
            self._write(key, tracked, reading, state, since, came_up)
        if state:
            tracked.condition, tracked.reason = state.condition, state.reason
            tracked.quiet = tracked.quiet and state.condition == Condition.UNKNOWN

    def _write(
        self,
        key: ReleaseKey,
        tracked: _Tracked,
        reading: Reading,
        state: LiveState | None,
        since: datetime,
        came_up: bool | None,
    ) -> None:
        cluster, pk = self._cluster, tracked.pk
        with transaction.atomic():
            if came_up is not None:
                store.save_came_up(
                    cluster=cluster, pk=pk, revision_pk=tracked.revision_pk, came_up=came_up
                )
                tracked.came_up = came_up
            incident = state and store.save_condition(
                cluster=cluster, pk=pk, state=state, since=since, quiet=tracked.quiet
            )
        own = {it: each for it, each in reading.workloads.items() if it.namespace == key[0]}
        if incident and own:
            self._to_explain.append((incident, own))

    def _save_batches(self) -> None:
        for reason, pks in self._first_serving.items():
            for batch in _batches(pks):
                store.save_first_serving(batch, reason)
                # Those whose health has changed meanwhile were left out.
                rest = Release.objects.filter(pk__in=batch, condition=Condition.UNKNOWN)
                self._to_reload.extend(rest.values_list("namespace", "name"))
        for batch in _batches(self._came_up):
            Revision.objects.filter(pk__in=batch, came_up=None).update(came_up=True)
        self._first_serving.clear()
        self._came_up.clear()

    def _explain(self, incident: Incident, workloads: dict[Identity, Workload]) -> None:
        """The pods may be gone by the time that someone looks."""
        if causes := pod_causes(self._cluster.connect(), workloads):
            add_causes(incident, causes, "pods")


def _is_too_little_to_improve(reading: Reading, condition: str) -> bool:
    """The stored problem may be in a part that cannot be seen just now."""
    if any(problem.condition == Condition.DOWN for problem in reading.problems):
        return False
    if condition == Condition.DEGRADED:
        return reading.partial or reading.interrupted
    return condition == Condition.DOWN and reading.interrupted


def _began(reading: Reading) -> dict[Identity, datetime]:
    """When the problems began that were there before Refloat started to watch."""
    return {
        problem.identity: since
        for problem in reading.problems
        if problem.symptom == Symptom.NO_PODS
        and (since := reading.workloads[problem.identity].unavailable_since)
    }


def _without_problems(reading: Reading) -> LiveState | None:
    if reading.unchecked or (reading.custom_unchecked and not reading.checked):
        return _unknown(reading.unchecked + reading.custom_unchecked)
    if reading.partial and not reading.checked:
        return None
    state = state_of((), checked=reading.checked > 0)
    if reading.custom_unchecked:
        note = f"Some custom resources are not checked. {reading.custom_unchecked[0]}"
        return replace(state, reason=f"{state.reason} {note}")
    return state


def _unknown(reasons: list[str]) -> LiveState:
    return LiveState(Condition.UNKNOWN, " ".join(reasons[:6]))


def _batches(pks: list[int]) -> Iterator[list[int]]:
    return (pks[start : start + _ROWS_A_QUERY] for start in range(0, len(pks), _ROWS_A_QUERY))
