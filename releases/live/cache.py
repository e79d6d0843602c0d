"""One cluster's live objects, the watches that keep them current, and who depends on which."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from releases.kube.identity import Identity
from releases.live.condition import Problem, ReleaseKey, find_problems
from releases.live.expected import Expected
from releases.live.objects import (
    CLAIM,
    SERVICE,
    SLICE,
    STATEFUL_SET,
    WORKLOADS,
    Kind,
    LiveObjects,
    State,
    Workload,
    is_custom,
    kind_of,
)
from releases.live.watch import Connect, StateWatch

# For custom kinds and for namespaces that hold no records: a record can name any number of those,
# and each watch is a thread and a connection.
MAX_EXTRA_WATCHES = 200
_ALSO_NEEDS = {SERVICE: (SLICE,), STATEFUL_SET: (CLAIM,)}
_TOO_MANY = "Refloat has reached its limit of watches in this cluster."

Start = Callable[[Callable[[threading.Event], None]], object]


@dataclass
class Reading:
    """What the cache holds about one release."""

    problems: list[Problem] = field(default_factory=list)
    # The workloads that have a problem.
    workloads: dict[Identity, Workload] = field(default_factory=dict)
    # How many objects were checked, and why built-in and custom kinds were not.
    checked: int = 0
    unchecked: list[str] = field(default_factory=list)
    custom_unchecked: list[str] = field(default_factory=list)
    # Custom resources are still being listed.
    partial: bool = False
    # A built-in kind is unchecked because of an error that may pass.
    interrupted: bool = False


class LiveCache:
    """A watch starts when a release first needs its kind. Safe to share between threads."""

    def __init__(self, connect: Connect, start: Start, namespaces: Collection[str]) -> None:
        """`namespaces` are those that hold records; one empty name stands for all."""
        self._connect, self._start, self._namespaces = connect, start, namespaces
        self._objects = LiveObjects()
        self._watches: dict[tuple[Kind, str], StateWatch] = {}
        self._expected: dict[ReleaseKey, Sequence[Expected]] = {}
        self._users: dict[Identity, set[ReleaseKey]] = defaultdict(set)
        self._users_of_watch: dict[tuple[Kind, str], set[ReleaseKey]] = defaultdict(set)
        self._changed: set[ReleaseKey] = set()
        self._lock = threading.Lock()
        self.wake = threading.Event()

    def expect(self, release: ReleaseKey, expected: Sequence[Expected]) -> None:
        with self._lock:
            for identity in _dependencies(self._expected.pop(release, ())):
                self._users[identity].discard(release)
                if not self._users[identity]:
                    del self._users[identity]
            if expected:
                self._expected[release] = expected
            for identity in _dependencies(expected):
                self._users[identity].add(release)
            for key in {key for each in expected for key in self._watch_keys(each.identity)}:
                self._users_of_watch[key].add(release)
                self._ensure_watch(key)

    def take_changed(self) -> set[ReleaseKey]:
        with self._lock:
            changed, self._changed = self._changed, set()
        return changed

    def read(self, release: ReleaseKey) -> Reading | None:
        """None while a built-in kind that it needs is still being listed."""
        reading = Reading()
        with self._lock:
            watched, unwatched = [], set()
            for each in self._expected.get(release, ()):
                custom = is_custom(kind := kind_of(each.identity))
                watches = [self._watches.get(key) for key in self._watch_keys(each.identity)]
                behind = [it for it in watches if it is None or not it.current]
                failed = [it for it in behind if it is None or it.error is not None]
                if len(failed) < len(behind):
                    if not custom:
                        return None
                    reading.partial = True
                notes = reading.custom_unchecked if custom else reading.unchecked
                for watch in failed:
                    why = watch.why_not_watching(release[0]) if watch else _TOO_MANY
                    notes += [why] if why not in notes else []
                if not custom and any(it and not it.is_refused for it in failed):
                    reading.interrupted = True
                unwatched |= {kind} if behind else set()
                watched += [] if behind else [each]
            if unwatched.intersection(WORKLOADS):
                # Whether a Service should have endpoints depends on its workload's replicas.
                watched = [it for it in watched if kind_of(it.identity) != SERVICE]
            reading.checked = len(watched)
            reading.problems = find_problems(watched, self._objects, release)
            for problem in reading.problems:
                if isinstance(state := self._objects.get(problem.identity), Workload):
                    reading.workloads[problem.identity] = state
        return reading

    def interrupt(self) -> None:
        with self._lock:
            for watch in self._watches.values():
                watch.interrupt()

    def _watch_keys(self, identity: Identity) -> Iterator[tuple[Kind, str]]:
        kind = kind_of(identity)
        for each in (kind, *_ALSO_NEEDS.get(kind, ())):
            yield each, "" if "" in self._namespaces else identity.namespace

    def _ensure_watch(self, key: tuple[Kind, str]) -> None:
        if key in self._watches:
            return
        if not self._is_extra(key) or sum(map(self._is_extra, self._watches)) < MAX_EXTRA_WATCHES:
            watch = StateWatch(self._connect, *key, self._put, lambda: self._status_changed(key))
            self._watches[key] = watch
            self._start(watch.run)

    def _is_extra(self, key: tuple[Kind, str]) -> bool:
        return is_custom(key[0]) or key[1] not in self._namespaces

    def _put(self, states: dict[Identity, State | None]) -> None:
        with self._lock:
            for identity, state in states.items():
                for changed in self._objects.put(identity, state):
                    self._changed.update(self._users.get(changed, ()))
                    if kind_of(changed) == CLAIM:
                        self._changed.update(self._users.get(replace(changed, name=""), ()))
            if self._changed:
                self.wake.set()

    def _status_changed(self, key: tuple[Kind, str]) -> None:
        with self._lock:
            self._changed |= self._users_of_watch[key]
        self.wake.set()


def _dependencies(expected: Sequence[Expected]) -> set[Identity]:
    """A claim without a name stands for all claims in its namespace."""
    found = set()
    for each in expected:
        found.add(identity := each.identity)
        if kind_of(identity) == STATEFUL_SET:
            found.add(Identity(*CLAIM, identity.namespace, ""))
        elif is_custom(kind_of(identity)):
            found.add(replace(identity, namespace=""))
    return found
