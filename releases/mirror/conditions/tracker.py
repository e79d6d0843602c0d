"""Keeps the stored condition of one cluster's releases current. Writes only when it changes."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain
from typing import TypeVar

from django.conf import settings
from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef
from django.utils import timezone

from releases.helm.history import is_being_removed
from releases.incidents import FAILING
from releases.kube.identity import Identity
from releases.mirror.conditions import store
from releases.mirror.conditions.cache import LiveCache, Reading, ReleaseKey, Start
from releases.mirror.conditions.causes import CauseFinder, Causes
from releases.models import NOT_CHECKED, Cluster, Release, Revision
from releases.models import Health as HelmHealth
from releases.workloads.expected import from_text, newly_working
from releases.workloads.judge import Condition, Health, Problem, Symptom, health_of, judge
from releases.workloads.snapshot import Snapshot
from releases.workloads.window import Window

T = TypeVar("T")

TICK_SECONDS = 0.5
# Events come in bursts, and a burst is handled at once.
_BURST_SECONDS = 0.02
_IDLE_SECONDS = 5.0
_ROWS_A_QUERY = 500

_WAITING = Health(Condition.UNKNOWN, "Its workloads are not ready yet.")
_INSTALLING = Health(Condition.UNKNOWN, "Helm is still installing it.")
_NO_MANIFEST = Health(Condition.UNKNOWN, "Refloat has no manifest of it that can be read.")


@dataclass
class _Tracked:
    """A release's row as it was last read or written."""

    pk: int
    window: Window
    health: str = ""
    status: str = ""
    expected: str = ""
    condition: str = ""
    reason: str = ""
    revision_pk: int = 0
    deployed_at: datetime | None = None
    came_up: bool | None = None
    went_down: bool = False
    # A later revision was applied and its record deleted, so what runs is not this one's doing.
    is_overwritten: bool = False
    was_down: bool = False
    evaluated: bool = False
    # What the first sync finds is not announced.
    quiet: bool = False
    # None until its pods have been asked.
    causes: Causes | None = None
    # Helm has failed since the warnings were last read.
    has_failed_anew: bool = False
    troubled: list[Identity] = field(default_factory=list)

    @property
    def is_installing(self) -> bool:
        state = (self.status, self.health, self.condition)
        return state == ("pending-install", HelmHealth.IN_PROGRESS, Condition.UNKNOWN)


class Tracker:
    def __init__(self, cluster: Cluster, start: Start, namespaces: Collection[str]) -> None:
        self._cluster = cluster
        self._cache = LiveCache(cluster.connect, start, namespaces)
        self.cause_finder = CauseFinder(cluster, self._hear_causes)
        self._started = timezone.now()
        self._first_synced = cluster.first_synced_at or self._started
        self._releases: dict[ReleaseKey, _Tracked] = {}
        self._due: dict[ReleaseKey, datetime] = {}
        self._to_reload = deque(cluster.releases.values_list("namespace", "name"))
        self._explained: deque[tuple[ReleaseKey, Causes]] = deque()
        # Saved together at the end of each round.
        self._first_serving: dict[str, list[int]] = defaultdict(list)
        # By release, the revision.
        self._came_up: dict[int, int] = {}

    def reload(self, release: ReleaseKey, *, at_once: bool = True) -> None:
        """Call from any thread when the release's row may have changed."""
        self._to_reload.append(release)
        if at_once:
            self._cache.wake.set()

    def interrupt(self) -> None:
        self._cache.interrupt()
        self._cache.wake.set()
        self.cause_finder.wake.set()

    def run(self, ended: threading.Event) -> None:
        idle_since = time.monotonic()
        while not ended.is_set():
            self._cache.wake.clear()
            now = timezone.now()
            changed = self._reload_rows() | self._cache.take_changed()
            due = {key for key, moment in self._due.items() if moment <= now}
            if keys := changed | due | self._take_causes():
                for key in keys & self._releases.keys():
                    self._evaluate(key, has_changed=key in changed)
                self._save_batches()
                idle_since = time.monotonic()
            elif time.monotonic() - idle_since > _IDLE_SECONDS:
                connection.close()
            waits = ((moment - now).total_seconds() for moment in self._due.values())
            if self._cache.wake.wait(min([TICK_SECONDS, *waits])):
                ended.wait(_BURST_SECONDS)

    def _hear_causes(self, release: ReleaseKey, causes: Causes) -> None:
        self._explained.append((release, causes))
        self._cache.wake.set()

    def _take_causes(self) -> set[ReleaseKey]:
        changed = set()
        for key, causes in (self._explained.popleft() for _ in range(len(self._explained))):
            if tracked := self._releases.get(key):
                # Between two crashes a pod shows no cause, and the last one still holds.
                merged = {**(tracked.causes or {}), **causes}
                changed |= {key} if merged != tracked.causes else set()
                tracked.causes = merged
        return changed

    def _reload_rows(self) -> set[ReleaseKey]:
        keys = {self._to_reload.popleft() for _ in range(len(self._to_reload))}
        gone = set(keys)
        for release, revision in self._rows(keys):
            gone.discard(key := (release.namespace, release.name))
            self._track(key, release, revision)
        for key in gone:
            self._cache.expect(key, ())
            self.cause_finder.forget(key)
            self._releases.pop(key, None)
            self._due.pop(key, None)
        return keys

    def _rows(self, keys: Collection[ReleaseKey]) -> Iterator[tuple[Release, Revision]]:
        newest = Revision.objects.filter(
            release__cluster=self._cluster, current=True, number=F("release__revision")
        )
        own = ("came_up", "went_down", "deployed_at", "description")
        columns = ("namespace", "name", "health", "status", "expected", "condition", "down_since")
        later = Revision.objects.filter(
            release=OuterRef("release"), current=True, number__gt=OuterRef("number")
        )
        rows = (
            newest.annotate(is_overwritten=Exists(later))
            .select_related("release")
            .only(*own, *(f"release__{it}" for it in (*columns, "condition_reason")))
        )
        for batch in _batches(sorted(keys)):
            namespaces, names = map(set, zip(*batch, strict=True))
            for each in rows.filter(release__namespace__in=namespaces, release__name__in=names):
                release = each.release
                is_removed = is_being_removed(release.status, each.description)
                if (release.namespace, release.name) in keys and not is_removed:
                    yield release, each

    def _track(self, key: ReleaseKey, release: Release, revision: Revision) -> None:
        tracked = self._releases.get(key)
        if tracked is None or tracked.pk != release.pk:
            grace = timedelta(seconds=settings.REFLOAT_TROUBLE_AFTER)
            tracked = self._releases[key] = _Tracked(release.pk, Window(grace))
            first_sight = release.condition_reason == NOT_CHECKED
            tracked.quiet = first_sight and revision.deployed_at < self._first_synced
        if tracked.expected != release.expected:
            self._cache.expect(key, from_text(release.expected))
        if (tracked.revision_pk, tracked.status) != (revision.pk, release.status):
            tracked.window.new_revision()
            tracked.has_failed_anew |= release.health in FAILING
        tracked.health, tracked.status = release.health, release.status
        tracked.expected, tracked.is_overwritten = (
            release.expected,
            vars(revision)["is_overwritten"],
        )
        tracked.condition, tracked.reason = release.condition, release.condition_reason
        tracked.was_down = release.down_since is not None
        tracked.revision_pk, tracked.deployed_at = revision.pk, revision.deployed_at
        tracked.came_up, tracked.went_down = revision.came_up, bool(revision.went_down)

    def _evaluate(self, key: ReleaseKey, *, has_changed: bool) -> None:
        tracked, now = self._releases[key], timezone.now()
        self._due.pop(key, None)
        if (reading := self._cache.read(key)) is None:
            return
        snapshot = reading.snapshot
        health = judge(snapshot)
        if _is_too_little_to_improve(reading, health, tracked.condition):
            return
        watched = tracked.deployed_at is not None and tracked.deployed_at >= self._started
        began = {} if watched or tracked.evaluated else _began(snapshot, health.problems)
        tracked.evaluated = True
        if health.problems and tracked.is_installing:
            # It has never served, and its hooks may run for long before its workloads exist.
            self._save(tracked, snapshot, _INSTALLING, now, None)
            return
        change = tracked.window.update(tracked.condition, health.problems, now, began)
        state = None
        if not tracked.expected:
            state = None if tracked.reason == NOT_CHECKED else _NO_MANIFEST
        elif change and change.problems:
            state = _with_causes(tracked, change.problems, key[0])
        elif change:
            state, tracked.causes = _without_problems(reading, health), None
        elif tracked.condition == Condition.UNKNOWN:
            reasons = dict.fromkeys(it.reason for it in snapshot.unread.values())
            state = replace(_WAITING, reason=" ".join(reasons)[:1000]) if reasons else _WAITING
        came_up = _came_up_now(tracked, snapshot, health, now, watched=watched)
        is_news = self._save(tracked, snapshot, state, change.since if change else now, came_up)
        self._ask_why(key, tracked, snapshot, health, now, has_changed=has_changed or is_news)
        if working := newly_working(snapshot):
            store.save_working(tracked.pk, tracked.expected, working)
            self._to_reload.append(key)
        if tracked.window.due:
            self._due[key] = tracked.window.due

    def _ask_why(
        self,
        key: ReleaseKey,
        tracked: _Tracked,
        snapshot: Snapshot,
        health: Health,
        now: datetime,
        *,
        has_changed: bool,
    ) -> None:
        """Halfway through the grace period, so that the cause is known when the problem counts."""
        troubled = [each.identity for each in health.problems]
        counts = tracked.condition in (Condition.DOWN, Condition.DEGRADED)
        if tracked.has_failed_anew or (troubled and has_changed):
            began = min(map(tracked.window.started, health.problems), default=now)
            after = max((began + tracked.window.grace / 2 - now).total_seconds(), 0)
            at_once = counts or tracked.has_failed_anew
            self.cause_finder.ask(key, snapshot, troubled, 0 if at_once else after)
        elif tracked.troubled and not troubled:
            self.cause_finder.forget(key)
        tracked.troubled, tracked.has_failed_anew = troubled, False

    def _save(
        self,
        tracked: _Tracked,
        snapshot: Snapshot,
        state: Health | None,
        since: datetime,
        came_up: bool | None,
    ) -> bool:
        """Whether the condition has changed."""
        standing: dict[str, bool] = {}
        if came_up and tracked.came_up is None and not tracked.went_down:
            self._came_up[tracked.pk] = tracked.revision_pk
        elif came_up is not None:
            standing["came_up"] = came_up
        if state and tracked.status == "deployed" and state.condition != Condition.UNKNOWN:
            went_down = not tracked.is_overwritten and _has_stopped_by_itself(
                snapshot, state.problems
            )
            standing |= {"went_down": went_down} if went_down != tracked.went_down else {}
            tracked.went_down = went_down
        tracked.came_up = tracked.came_up if came_up is None else came_up
        if state and (state.condition, state.reason) == (tracked.condition, tracked.reason):
            state = None
        tracked.was_down |= tracked.condition == Condition.DOWN
        routine = (tracked.health, tracked.condition) == (HelmHealth.HEALTHY, Condition.UNKNOWN)
        routine &= not (tracked.was_down or standing)
        if state and state.condition == Condition.SERVING and routine:
            self._first_serving[state.reason].append(tracked.pk)
        elif state or standing:
            cluster, pk = self._cluster, tracked.pk
            with transaction.atomic():
                if standing:
                    store.save_standing(cluster, pk, tracked.revision_pk, **standing)
                if state:
                    store.save_condition(
                        cluster=cluster, pk=pk, state=state, since=since, quiet=tracked.quiet
                    )
        if state is None:
            return False
        before, tracked.condition, tracked.reason = tracked.condition, state.condition, state.reason
        tracked.quiet = tracked.quiet and state.condition == Condition.UNKNOWN
        return state.condition != before

    def _save_batches(self) -> None:
        for reason, pks in self._first_serving.items():
            for batch in _batches(pks):
                store.save_first_serving(batch, reason)
                # Those whose health has changed meanwhile were left out.
                rest = Release.objects.filter(pk__in=batch, condition=Condition.UNKNOWN)
                self._to_reload.extend(rest.values_list("namespace", "name"))
        for batch in _batches(list(self._came_up.values())):
            store.save_came_up(self._cluster, batch)
        for batch in _batches([*chain(*self._first_serving.values(), self._came_up)]):
            store.close_settled_incidents(self._cluster, batch)
        self._first_serving.clear()
        self._came_up.clear()


def _came_up_now(
    tracked: _Tracked, snapshot: Snapshot, health: Health, now: datetime, *, watched: bool
) -> bool | None:
    """None if there is nothing new."""
    if tracked.status != "deployed" or tracked.came_up or not tracked.deployed_at:
        return None
    if snapshot.unread or not tracked.expected:
        return None
    failing = (snapshot.workloads.get(each.identity) for each in health.problems)
    came_up = tracked.window.came_up(
        health.problems,
        now,
        deployed_at=tracked.deployed_at,
        watched=watched,
        unproven=any(it and it.is_unproven and not it.template_set_by_hand for it in failing),
    )
    is_anothers = came_up is False and tracked.is_overwritten
    return None if came_up == tracked.came_up or is_anothers else came_up


def _has_stopped_by_itself(snapshot: Snapshot, problems: Sequence[Problem]) -> bool:
    """Its pods fail as the revision renders them, so to apply it again would change nothing."""
    return any(
        (each.symptom, each.condition) == (Symptom.NO_PODS, Condition.DOWN)
        and (workload := snapshot.workloads.get(each.identity)) is not None
        and not workload.template_set_by_hand
        for each in problems
    )


def _with_causes(tracked: _Tracked, problems: Sequence[Problem], namespace: str) -> Health | None:
    causes = tracked.causes or {}
    explained = [replace(it, cause=it.cause or causes.get(it.identity, "")) for it in problems]
    state = health_of(explained, [namespace])
    # After a restart, the stored cause stays until the pods have been asked again.
    has_lost_cause = tracked.causes is None and tracked.reason.startswith(f"{state.reason} Its ")
    return None if has_lost_cause else state


def _is_too_little_to_improve(reading: Reading, health: Health, condition: str) -> bool:
    """The stored problem may be in a part that cannot be seen just now."""
    if health.condition == Condition.DOWN:
        return False
    if condition == Condition.DEGRADED:
        return reading.partial or reading.interrupted
    return condition == Condition.DOWN and (reading.interrupted or reading.partial)


def _began(snapshot: Snapshot, problems: Sequence[Problem]) -> dict[Identity, datetime]:
    """When the problems began that were there before Refloat started to watch."""
    return {
        each.identity: since
        for each in problems
        if each.symptom == Symptom.NO_PODS
        and (since := snapshot.workloads[each.identity].unavailable_since)
    }


def _without_problems(reading: Reading, health: Health) -> Health | None:
    is_checked = bool(reading.snapshot.objects)
    if reading.partial and not is_checked:
        return None
    if not reading.notes or health.condition == Condition.UNKNOWN:
        return health
    if not is_checked:
        return Health(Condition.UNKNOWN, " ".join(reading.notes[:6]))
    note = f"Some of its resources are not checked. {reading.notes[0]}"
    return replace(health, reason=f"{health.reason} {note}")


def _batches(items: list[T]) -> Iterator[list[T]]:
    return (items[start : start + _ROWS_A_QUERY] for start in range(0, len(items), _ROWS_A_QUERY))
