"""Reads the parts of a Snapshot. What Refloat may not read stays "not read"; any other failure is
raised, because to carry on without the answer would hide a danger."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain
from typing import TypeVar

from releases.kube.builtin import BUILT_IN, CONTROLLER_REVISIONS, EVENTS, PODS, QUOTAS, SLICES
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import ApiResource, BadName, Discovery
from releases.kube.fields import mapping_at, with_value
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.objects import Claim, Object, Quota, Service, Slice, Workload, parse
from releases.workloads.pods import Event, Pod
from releases.workloads.snapshot import Expected, Snapshot
from releases.workloads.templates import PodTemplate
from releases.workloads.trouble import Trouble, trouble_of

K = TypeVar("K")
V = TypeVar("V")

_THREADS = 8
# Operators nest a few kinds. Each level takes a request for every owner that is not yet known.
_OWNER_LEVELS, _MOST_OWNERS = 3, 200


def each_allowed(keys: Iterable[K], read: Callable[[K], V]) -> dict[K, V]:
    """Side by side. It leaves out what Refloat may not read, and names that cannot exist."""

    def attempt(key: K) -> list[tuple[K, V]]:
        try:
            return [(key, read(key))]
        except BadName:
            return []
        except KubeError as error:
            if error.status != 403:
                raise
            return []

    if len(wanted := list(keys)) < 2:
        return dict(chain.from_iterable(map(attempt, wanted)))
    with ThreadPoolExecutor(_THREADS) as pool:
        return dict(chain.from_iterable(pool.map(attempt, wanted)))


def read_object(client: KubeClient, live: Json) -> Snapshot:
    """One live object with its pods, and if it is not ready, with what may say why."""
    found, reader = parse(live), SnapshotReader(client)
    name = found.identity
    snapshot = Snapshot(namespace=name.namespace, expected=(Expected(name),), objects={name: found})
    if isinstance(found, Workload) and found.kind in kinds.WORKLOADS:
        pods = each_allowed([name.namespace], lambda _: tuple(map(Pod.of, pods_of(client, live))))
        snapshot = replace(snapshot, pods=pods, taken_at=datetime.now(UTC))
    elif kinds.is_custom(name) and not found.readiness.ready:
        snapshot = reader.with_pods(snapshot)
    return snapshot if found.readiness.ready else reader.with_causes(snapshot)


def why_not_ready(client: KubeClient, live: Json) -> Trouble | None:
    is_ready = parse(live).readiness.ready
    return None if is_ready else trouble_of(read_object(client, live), Identity.of(live))


def pods_of(client: KubeClient, live: Json) -> list[Json]:
    """The pods that a workload controls and selects; for a Pod, itself."""
    workload = parse(live)
    if workload.kind == kinds.POD:
        return [live]
    if not isinstance(workload, Workload) or not workload.selector:
        return []
    name = workload.identity
    found = client.items(PODS.collection(name.namespace), labelSelector=workload.selector.query)
    return [pod for pod in found if name in (Pod.of(pod).workload, parse(pod).owner)]


def warnings_in(client: KubeClient, namespace: str) -> tuple[Event, ...]:
    found = client.items(EVENTS.collection(namespace), fieldSelector="type=Warning")
    return tuple(sorted(map(Event.of, found), key=lambda each: each.last_seen))


def has_completed(client: KubeClient, job: Identity, since: datetime | None) -> bool:
    """For a Job that is gone, as `ttlSecondsAfterFinished` makes it: its events stay a while."""
    about = "involvedObject.kind=Job,reason=Completed"
    try:
        events = [
            *map(Event.of, client.items(EVENTS.collection(job.namespace), fieldSelector=about))
        ]
    except KubeError:
        return False
    # Events are stamped to the second, so one of the very same second may be an earlier run's.
    return any(since and it.about.name == job.name and it.last_seen > since for it in events)


class SnapshotReader:
    """Each `with_` method gives a fuller snapshot."""

    def __init__(self, client: KubeClient) -> None:
        self._client, self._discovery = client, Discovery(client)

    def api_of(self, identity: Identity) -> ApiResource | None:
        kind = kinds.kind_of(identity)
        return BUILT_IN.get(kind) or self._discovery.preferred(*kind)

    def get(self, identity: Identity) -> Json | None:
        api = self.api_of(identity)
        return self._client.get(api.path_of(identity)) if api else None

    def get_unless_broken(self, identity: Identity) -> Json | None:
        """A custom kind fails by itself when its conversion webhook does, and the rest goes on."""
        try:
            return self.get(identity)
        except KubeError as error:
            if error.status < 500 or not kinds.is_custom(identity):
                raise
            return None

    def with_objects(self, snapshot: Snapshot, wanted: Iterable[Identity]) -> Snapshot:
        known = snapshot.objects.keys() | snapshot.unread.keys()
        found = each_allowed(set(wanted) - known, self.get)
        parsed = {name: live and parse(live) for name, live in found.items()}
        return _with(snapshot, {name: each or None for name, each in parsed.items()})

    def with_endpoints(self, snapshot: Snapshot) -> Snapshot:
        services = [
            it for it in snapshot.members.values() if isinstance(it, Service) and it.selector
        ]
        slices = each_allowed({it.identity.namespace for it in services}, self._slices)
        endpoints = {
            it.identity: any(each.serves(it) for each in own.get(it.identity, ()))
            for it in services
            if (own := slices.get(it.identity.namespace)) is not None
        }
        return replace(snapshot, endpoints=endpoints)

    def with_pods(self, snapshot: Snapshot, more: Iterable[str] = ()) -> Snapshot:
        """All pods where the release may run any, and the owners that lead from it to them."""
        members = {name for name, each in snapshot.objects.items() if each}
        known = snapshot.objects
        operated = {it.namespace or snapshot.namespace for it in members if kinds.is_custom(it)}
        scheduled = {it.namespace for it in members if kinds.kind_of(it) == kinds.CRON_JOB}
        places = {*more, *operated, *(it.namespace for it in snapshot.workloads)}
        pods = each_allowed(places, self._pods)
        lists = [(kind, namespace) for kind in kinds.ROLLING for namespace in operated]
        lists += [(kinds.JOB, namespace) for namespace in operated | scheduled]
        listed = chain.from_iterable(each_allowed(lists, self._listed).values())
        snapshot = _with(snapshot, {each.identity: each for each in listed if each.owner})
        for _ in range(_OWNER_LEVELS if operated else 0):
            owners = {pod.workload for pod in chain.from_iterable(pods.values())}
            owners |= {each.owner for each in snapshot.objects.values() if each and each.owner}
            unknown = sorted(
                it
                for it in owners - snapshot.objects.keys()
                if kinds.is_custom(it) or kinds.kind_of(it) in (kinds.REPLICA_SET, kinds.CRON_JOB)
            )
            snapshot = self.with_objects(snapshot, unknown[:_MOST_OWNERS])
        own = {
            name: each
            for name, each in snapshot.objects.items()
            if name in known or not members.isdisjoint(snapshot.owners_of(name))
        }
        return replace(snapshot, objects=own, pods=pods, taken_at=datetime.now(UTC))

    def with_causes(self, snapshot: Snapshot, more: Iterable[str] = ()) -> Snapshot:
        """What the release's pods depend on and what has been said of them: their templates,
        claims and nodes, and the warnings."""
        own = {pod.uid: pod for name in snapshot.objects for pod in snapshot.pods_of(name)}
        claims = {claim for each in snapshot.workloads.values() for claim in each.claims}
        claims |= {
            Identity(*kinds.CLAIM, pod.identity.namespace, name)
            for pod in own.values()
            for name in pod.spec.claims.values()
        }
        snapshot = self._with_claims(snapshot, claims - snapshot.objects.keys())
        wanted = [
            need.identity
            for each in snapshot.objects.values()
            if isinstance(each, Claim) and (each.terminating or each.was_never_bound)
            for need in each.needs
        ]
        wanted += [
            Identity(*kinds.NODE, "", pod.node)
            for pod in own.values()
            if kinds.kind_of(pod.workload) == kinds.DAEMON_SET and pod.node and not pod.is_ready
        ]
        places = {*more, *(each.namespace for each in snapshot.members)} - {""}
        return replace(
            self.with_objects(snapshot, wanted),
            pods=self._with_templates(snapshot, list(own.values())),
            events=each_allowed(places, lambda namespace: warnings_in(self._client, namespace)),
        )

    def with_quotas(self, snapshot: Snapshot, namespaces: Iterable[str]) -> Snapshot:
        return replace(snapshot, quotas=each_allowed(namespaces, self.quotas_in))

    def quotas_in(self, namespace: str) -> tuple[Quota, ...]:
        found = map(parse, self._client.items(QUOTAS.collection(namespace)))
        return tuple(each for each in found if isinstance(each, Quota))

    def _pods(self, namespace: str) -> tuple[Pod, ...]:
        return tuple(map(Pod.of, self._client.items(PODS.collection(namespace))))

    def _listed(self, key: tuple[kinds.Kind, str]) -> list[Object]:
        return [parse(each) for each in self._client.items(BUILT_IN[key[0]].collection(key[1]))]

    def _slices(self, namespace: str) -> dict[Identity, list[Slice]]:
        found: dict[Identity, list[Slice]] = {}
        for each in map(parse, self._client.items(SLICES.collection(namespace))):
            if isinstance(each, Slice):
                found.setdefault(each.service, []).append(each)
        return found

    def _with_claims(self, snapshot: Snapshot, wanted: set[Identity]) -> Snapshot:
        lists = each_allowed({(kinds.CLAIM, each.namespace) for each in wanted}, self._listed)
        found = {each.identity: each for each in chain.from_iterable(lists.values())}
        read = (each for each in wanted if (kinds.CLAIM, each.namespace) in lists)
        return _with(snapshot, {each: found.get(each) for each in read})

    def _with_templates(self, snapshot: Snapshot, own: list[Pod]) -> dict[str, tuple[Pod, ...]]:
        """Where a workload's pods may not all be from its live template."""
        revisions = {pod.uid: path for pod in own if pod.is_active for path in _revision_path(pod)}
        pairs = {(pod.workload, revisions[pod.uid]) for pod in own if pod.uid in revisions}
        counts = Counter(workload for workload, _ in pairs)
        unsettled = {
            path
            for workload, path in pairs
            if counts[workload] > 1
            or ((found := snapshot.objects.get(workload)) and not found.readiness.ready)
        }
        read = each_allowed(unsettled, self._client.get)
        templates = {path: _template_in(each) for path, each in read.items() if each}
        return {
            namespace: tuple(
                replace(pod, made_from=templates[path])
                if (path := revisions.get(pod.uid, "")) in templates
                else pod
                for pod in pods
            )
            for namespace, pods in snapshot.pods.items()
        }


def _with(snapshot: Snapshot, more: dict[Identity, Object | None]) -> Snapshot:
    return replace(snapshot, objects={**more, **snapshot.objects}) if more else snapshot


def _revision_path(pod: Pod) -> Iterator[str]:
    """Of the ReplicaSet or the ControllerRevision that has its template, if it has one."""
    workload, kind = pod.workload, kinds.kind_of(pod.workload)
    revision = pod.labels.get("controller-revision-hash")
    if kind == kinds.DEPLOYMENT and (suffix := pod.labels.get("pod-template-hash")):
        yield BUILT_IN[kinds.REPLICA_SET].path(workload.namespace, f"{workload.name}-{suffix}")
    elif revision and kind in kinds.ROLLING:
        name = revision if kind == kinds.STATEFUL_SET else f"{workload.name}-{revision}"
        yield CONTROLLER_REVISIONS.path(workload.namespace, name)


def _template_in(revision: Json) -> PodTemplate:
    template = mapping_at(revision.get("data") or revision, "spec", "template")
    for path in (("$patch",), ("metadata", "labels", "pod-template-hash")):
        template = with_value(template, path, None)
    return PodTemplate(template, revision["metadata"]["namespace"])
