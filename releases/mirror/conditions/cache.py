"""One cluster's live objects, the watches that keep them current, and each release's Snapshot."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from releases.kube.identity import Identity
from releases.mirror.conditions.watch import Connect, ObjectWatch
from releases.workloads import kinds
from releases.workloads.kinds import Kind
from releases.workloads.objects import Object, Service, Slice, Workload
from releases.workloads.snapshot import Expected, Snapshot, Unread

# The namespace that stores a release's records, and its name.
ReleaseKey = tuple[str, str]
Start = Callable[[Callable[[threading.Event], None]], object]
_WatchKey = tuple[Kind, str]

# A record can name any number of kinds and namespaces, and each watch is a thread and a
# connection. This many may be for kinds with a status, and as many for the others.
MAX_EXTRA_WATCHES = 200
_TOO_MANY = "Refloat has reached its limit of watches in this cluster."


@dataclass
class Reading:
    """What the cache holds about one release."""

    snapshot: Snapshot
    # Why objects are left out whose kind does not decide whether a release serves.
    notes: list[str] = field(default_factory=list)
    # Such kinds are still being listed.
    partial: bool = False
    # A kind with a status is unread, because of an error that may pass.
    interrupted: bool = False


class LiveCache:
    """A watch starts when a release first needs its kind. Safe to share between threads."""

    def __init__(self, connect: Connect, start: Start, namespaces: Collection[str]) -> None:
        """`namespaces` are those that hold records; one empty name stands for all."""
        self._connect, self._start, self._namespaces = connect, start, namespaces
        self._objects: dict[Identity, Object] = {}
        # A Service's slices, and the workloads that an operator runs for a custom resource.
        self._children: dict[Identity, set[Identity]] = defaultdict(set)
        self._watches: dict[_WatchKey, ObjectWatch] = {}
        self._expected: dict[ReleaseKey, Sequence[Expected]] = {}
        self._depends_on: dict[ReleaseKey, set[Identity]] = {}
        self._users: dict[Identity, set[ReleaseKey]] = defaultdict(set)
        self._users_of_watch: dict[_WatchKey, set[ReleaseKey]] = defaultdict(set)
        self._changed: set[ReleaseKey] = set()
        self._lock = threading.Lock()
        self.wake = threading.Event()

    def expect(self, release: ReleaseKey, expected: Sequence[Expected]) -> None:
        with self._lock:
            # Whether any other object exists is no matter.
            watched = [it for it in expected if it.required or kinds.has_status(it.identity)]
            self._expected[release] = watched
            if not watched:
                del self._expected[release]
                self._depend(release, set())
            for key in {key for each in watched for key in self._watch_keys(each.identity)}:
                self._users_of_watch[key].add(release)
                self._ensure_watch(key)

    def take_changed(self) -> set[ReleaseKey]:
        with self._lock:
            changed, self._changed = self._changed, set()
        return changed

    def read(self, release: ReleaseKey) -> Reading | None:
        """None while a kind that decides whether it serves is still being listed."""
        objects: dict[Identity, Object | None] = {}
        unread: dict[Identity, Unread] = {}
        reading = Reading(Snapshot(namespace=release[0]))
        with self._lock:
            expected = tuple(map(self._scoped, self._expected.get(release, ())))
            for identity, key in zip(
                (each.identity for each in expected), self._expected.get(release, ()), strict=True
            ):
                behind = [it for it in self._watches_of(key.identity) if not (it and it.current)]
                decides = _decides(identity)
                if not behind:
                    objects[identity] = self._own(identity, release)
                elif kinds.is_custom(identity) and behind[0] and behind[0].status == 404:
                    # Its CRD is gone, and took it along.
                    objects[identity] = None
                elif any(watch and watch.error is None for watch in behind):
                    if decides:
                        return None
                    reading.partial = True
                elif why := _why_unread(reading, behind[0], identity, release[0]):
                    unread[identity] = why
            objects = self._reachable_from(objects) | objects
            endpoints = {
                name: any(self._serves(each, found) for each in self._children.get(name, ()))
                for name, found in objects.items()
                if isinstance(found, Service) and found.selector
            }
            if expected:
                self._depend(release, {*objects, *(each.identity for each in expected)})
        snapshot = Snapshot(
            namespace=release[0],
            expected=expected,
            objects=objects,
            unread=unread,
            endpoints=endpoints,
        )
        return replace(reading, snapshot=snapshot)

    def interrupt(self) -> None:
        with self._lock:
            for watch in self._watches.values():
                watch.interrupt()

    def _scoped(self, expected: Expected) -> Expected:
        """A manifest does not say which kinds are cluster-scoped."""
        watch = self._watches_of(expected.identity)[0]
        if watch and watch.api and not watch.api.namespaced:
            return replace(expected, identity=replace(expected.identity, namespace=""))
        return expected

    def _own(self, identity: Identity, release: ReleaseKey) -> Object | None:
        """Whoever can write a Secret can make a record name any object, so outside the release's
        namespace only one that Helm gave it counts."""
        found = self._objects.get(identity)
        is_own = found and (identity.namespace == release[0] or found.release == release[1])
        return found if is_own else None

    def _reachable_from(self, own: dict[Identity, Object | None]) -> dict[Identity, Object | None]:
        """What operators run for these objects, and the claims of all the workloads."""
        found: dict[Identity, Object | None] = {
            child: self._objects[child]
            for name, each in own.items()
            if each and kinds.is_custom(name)
            for child in self._children.get(name, ())
            if self._is_current(child)
        }
        workloads = (it for it in (*own.values(), *found.values()) if isinstance(it, Workload))
        claims = [claim for each in workloads for claim in each.claims if self._is_current(claim)]
        return found | {claim: self._objects.get(claim) for claim in claims}

    def _serves(self, name: Identity, service: Service) -> bool:
        found = self._objects[name]
        return isinstance(found, Slice) and found.serves(service)

    def _is_current(self, identity: Identity) -> bool:
        watch = self._watches_of(identity)[0]
        return bool(watch and watch.current)

    def _watches_of(self, identity: Identity) -> list[ObjectWatch | None]:
        """Those without which nothing is known of it."""
        kind = kinds.kind_of(identity)
        needed = (kind, kinds.SLICE) if kind == kinds.SERVICE else (kind,)
        return [self._watches.get(self._key(each, identity.namespace)) for each in needed]

    def _watch_keys(self, identity: Identity) -> Iterator[_WatchKey]:
        kind = kinds.kind_of(identity)
        more: tuple[Kind, ...] = (kinds.SLICE,) if kind == kinds.SERVICE else ()
        if kinds.is_custom(identity):
            more = (*kinds.ROLLING, kinds.CLAIM)
        elif kind in kinds.ROLLING:
            more = (kinds.CLAIM,)
        return (self._key(each, identity.namespace) for each in (kind, *more))

    def _key(self, kind: Kind, namespace: str) -> _WatchKey:
        return kind, "" if "" in self._namespaces else namespace

    def _ensure_watch(self, key: _WatchKey) -> None:
        if key in self._watches:
            return
        watch = ObjectWatch(self._connect, *key, self._put, lambda: self._status_changed(key))
        alike = (
            it for it, each in self._watches.items() if each.metadata_only == watch.metadata_only
        )
        if not self._is_extra(key) or sum(map(self._is_extra, alike)) < MAX_EXTRA_WATCHES:
            self._watches[key] = watch
            self._start(watch.run)

    def _is_extra(self, key: _WatchKey) -> bool:
        return key[0] not in kinds.WITH_STATUS or key[1] not in self._namespaces

    def _depend(self, release: ReleaseKey, identities: set[Identity]) -> None:
        before = self._depends_on.pop(release, set())
        for identity in before - identities:
            self._users[identity].discard(release)
            if not self._users[identity]:
                del self._users[identity]
        for identity in identities - before:
            self._users[identity].add(release)
        if identities:
            self._depends_on[release] = identities

    def _put(self, objects: dict[Identity, Object | None]) -> None:
        with self._lock:
            for identity, found in objects.items():
                before = self._objects.pop(identity, None)
                if found:
                    self._objects[identity] = found
                if found == before:
                    continue
                for parent in _parents(before):
                    self._children[parent].discard(identity)
                    if not self._children[parent]:
                        del self._children[parent]
                for parent in _parents(found):
                    self._children[parent].add(identity)
                for changed in (identity, *_parents(before), *_parents(found)):
                    self._changed.update(self._users.get(changed, ()))
            if self._changed:
                self.wake.set()

    def _status_changed(self, key: _WatchKey) -> None:
        with self._lock:
            self._changed |= self._users_of_watch[key]
        self.wake.set()


def _decides(identity: Identity) -> bool:
    return kinds.kind_of(identity) in (*kinds.ROLLING, kinds.SERVICE, kinds.CLAIM)


def _why_unread(
    reading: Reading, watch: ObjectWatch | None, identity: Identity, namespace: str
) -> Unread | None:
    """None for an object that is left out with a note."""
    why = watch.why_not_watching(namespace) if watch else _TOO_MANY
    if watch and watch.status == 500 and kinds.is_custom(identity):
        return Unread.of_broken_kind(str(watch.error))
    reading.interrupted |= bool(watch and not watch.is_refused and kinds.has_status(identity))
    if _decides(identity):
        return Unread(why)
    reading.notes += [why] if why not in reading.notes else []
    return None


def _parents(found: Object | None) -> tuple[Identity, ...]:
    if isinstance(found, Slice):
        return (found.service,)
    if isinstance(found, Workload) and found.owner:
        return found.owner, replace(found.owner, namespace="")
    return ()
