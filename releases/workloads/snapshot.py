"""One release at one moment, and the edges between its parts: owns, selects and needs."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import TypeVar

from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import Object, Quota, Service, Workload
from releases.workloads.pods import Event, Pod
from releases.workloads.selectors import LabelIndex, Selector

T = TypeVar("T", bound=Object)

_MOST_OWNERS = 6
# How each controller ends the names of its pods, whose events outlive them.
_POD_NAMES = {
    kinds.DEPLOYMENT: re.compile(r"(.+)-[a-z0-9]{5,10}-[a-z0-9]{5}"),
    kinds.STATEFUL_SET: re.compile(r"(.+)-\d+"),
    kinds.DAEMON_SET: re.compile(r"(.+)-[a-z0-9]{5}"),
    kinds.JOB: re.compile(r"(.+)-[a-z0-9]{5}"),
    kinds.CRON_JOB: re.compile(r"(.+)-\d+-[a-z0-9]{5}"),
}


def possible_workloads_of(pod: Identity) -> Iterator[Identity]:
    """For a pod that is gone: by its name."""
    for kind, pattern in _POD_NAMES.items():
        if named := pattern.fullmatch(pod.name):
            yield Identity(*kind, pod.namespace, named[1])


@dataclass(frozen=True, slots=True)
class Expected:
    """An object of the release's manifests, and what they mean it to do."""

    identity: Identity
    # Its absence is a problem. Otherwise it is only checked if it exists.
    required: bool = True
    # What the manifests ask of a workload; None if they leave that to someone else.
    replicas: int | None = None
    # The workloads that a Service is meant to send requests to.
    serves: tuple[Identity, ...] = ()
    # A Service that has had endpoints, although no manifest says whose.
    has_worked: bool = False


@dataclass(frozen=True, slots=True)
class Unread:
    """Why an object that counts could not be read."""

    # A sentence without anything that needs masking.
    reason: str
    # The API server fails on this very kind, so nobody else can read it either.
    is_broken: bool = False

    @classmethod
    def of_broken_kind(cls, error: str) -> "Unread":
        why = "Its CRD's conversion webhook fails." if "conversion webhook" in error else ""
        return cls(why or "The API server fails on its kind.", is_broken=True)


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    """In each mapping an absent key means "not read", which is not the same as "empty"."""

    namespace: str
    expected: tuple[Expected, ...] = ()
    # The release's objects and hooks, what they own, and what they need. None: it does not exist.
    objects: Mapping[Identity, Object | None] = field(default_factory=dict, repr=False)
    unread: Mapping[Identity, Unread] = field(default_factory=dict)
    # Whether a Service has ready endpoints.
    endpoints: Mapping[Identity, bool] = field(default_factory=dict)

    # The rest is detail, by namespace. It includes what is not the release's.
    pods: Mapping[str, tuple[Pod, ...]] = field(default_factory=dict, repr=False)
    # Warnings only, oldest first.
    events: Mapping[str, tuple[Event, ...]] = field(default_factory=dict, repr=False)
    quotas: Mapping[str, tuple[Quota, ...]] = field(default_factory=dict, repr=False)
    taken_at: datetime = field(default_factory=lambda: datetime.now(UTC), compare=False)

    def get(self, identity: Identity, type_: type[T]) -> T | None:
        found = self.objects.get(identity)
        return found if isinstance(found, type_) else None

    def is_missing(self, identity: Identity) -> bool:
        return identity in self.objects and self.objects[identity] is None

    @cached_property
    def members(self) -> dict[Identity, Object]:
        """What exists of the release: its objects, and what operators and CronJobs run for it."""
        own = {
            it.identity: found for it in self.expected if (found := self.objects.get(it.identity))
        }
        return own | {
            name: found
            for name, found in self.objects.items()
            if found and name not in own and not own.keys().isdisjoint(self.owners_of(name))
        }

    @cached_property
    def workloads(self) -> dict[Identity, Workload]:
        return {name: it for name, it in self.members.items() if isinstance(it, Workload)}

    def owners_of(self, identity: Identity) -> Iterator[Identity]:
        """Its controller, that one's controller, and so on."""
        for _ in range(_MOST_OWNERS):
            if not (found := self.objects.get(identity)) or not found.owner:
                return
            identity, cluster_scoped = found.owner, replace(found.owner, namespace="")
            identity = cluster_scoped if cluster_scoped in self.objects else identity
            yield identity

    def pods_of(self, identity: Identity) -> list[Pod]:
        """Those that it runs itself, or through what it owns. Finished ones too."""
        return self._pods_by_owner.get(identity, [])

    def is_current(self, pod: Pod) -> bool:
        """Whether it is known to run its workload's present template."""
        workload = self.get(pod.workload, Workload)
        if workload is None or workload.kind not in kinds.ROLLING:
            return True
        if not workload.is_observed:
            return False
        if workload.update_label:
            return workload.update_label in pod.labels.items()
        return pod.made_from is None or pod.made_from.is_same_as(workload.template)

    def selected_by(self, service: Service) -> list[Workload]:
        """The release's workloads whose pods its selector matches."""
        near = self._workloads_by_label.candidates(service.identity.namespace, service.selector)
        return [each for each in near if each.is_selected_by(service.selector)]

    def pods_matching(self, namespace: str, selector: Selector) -> list[Pod]:
        """The active ones, whoever runs them."""
        pods = self._pods_by_label.candidates(namespace, selector) if selector else ()
        return [pod for pod in pods if pod.is_active and selector.matches(pod.labels)]

    def dead_nodes(self, pods: list[Pod]) -> set[str]:
        """Of the nodes of these pods. One that was not read counts as alive."""
        nodes = {Identity(*kinds.NODE, "", pod.node) for pod in pods} & self.objects.keys()
        return {
            it.name for it in nodes if not ((node := self.objects[it]) and node.readiness.ready)
        }

    def warnings_about(self, identity: Identity, uid: str = "") -> list[Event]:
        found = self._events_by_object.get((identity.kind, identity.namespace, identity.name), [])
        return [each for each in found if not uid or each.uid in ("", uid)]

    def warnings_of_pods(self, identity: Identity) -> list[Event]:
        """Also of pods that have been replaced. Oldest first."""
        present = (self.warnings_about(pod.identity) for pod in self.pods_of(identity))
        found = [*self._events_of_former_pods.get(identity, ()), *chain.from_iterable(present)]
        return sorted(found, key=lambda each: each.last_seen)

    def all_warnings(self) -> list[Event]:
        """About the release's objects, their claims, ReplicaSets and pods. Oldest first."""
        about = {*self.members, *(each.identity for each in self.expected)}
        about |= {claim for each in self.workloads.values() for claim in each.claims}
        found = {event for name in about for event in self.warnings_about(name)}
        found |= {event for name in about for event in self.warnings_of_pods(name)}
        found |= {
            each
            for events in self.events.values()
            for each in events
            if each.about.kind == "ReplicaSet"
            and Identity(
                *kinds.DEPLOYMENT, each.about.namespace, each.about.name.rpartition("-")[0]
            )
            in about
        }
        return sorted(found, key=lambda each: (each.last_seen, each.about, each.message))

    @cached_property
    def _pods_by_owner(self) -> dict[Identity, list[Pod]]:
        found: dict[Identity, list[Pod]] = defaultdict(list)
        for pod in chain.from_iterable(self.pods.values()):
            if pod.workload != pod.identity:
                found[pod.identity].append(pod)
            direct, cluster_scoped = pod.workload, replace(pod.workload, namespace="")
            direct = cluster_scoped if cluster_scoped in self.objects else direct
            for owner in (direct, *self.owners_of(direct)):
                found[owner].append(pod)
        return found

    @cached_property
    def _workloads_by_label(self) -> LabelIndex[Workload]:
        return LabelIndex(
            (it, name.namespace, it.template.labels.items()) for name, it in self.workloads.items()
        )

    @cached_property
    def _pods_by_label(self) -> LabelIndex[Pod]:
        return LabelIndex(
            (it, place, it.labels.items()) for place, pods in self.pods.items() for it in pods
        )

    @cached_property
    def _events_by_object(self) -> dict[tuple[str, str, str], list[Event]]:
        found: dict[tuple[str, str, str], list[Event]] = defaultdict(list)
        for event in chain.from_iterable(self.events.values()):
            found[event.about.kind, event.about.namespace, event.about.name].append(event)
        return found

    @cached_property
    def _events_of_former_pods(self) -> dict[Identity, list[Event]]:
        present = {pod.identity for pods in self.pods.values() for pod in pods}
        found: dict[Identity, list[Event]] = defaultdict(list)
        for event in chain.from_iterable(self.events.values()):
            if event.about.kind == "Pod" and event.about not in present:
                for workload in possible_workloads_of(event.about):
                    found[workload].append(event)
        return found
