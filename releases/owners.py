"""Finds the release that a pod, a workload, a claim or a Service belongs to."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from django.db.models import Q

from releases.compare.objects import RELEASE_NAME, RELEASE_NAMESPACE, annotation
from releases.kube.client import KubeError
from releases.kube.discovery import BadName
from releases.kube.identity import Identity
from releases.models import Cluster, Health, Release
from releases.snapshots.reading import SnapshotReader
from releases.workloads import kinds
from releases.workloads.expected import from_text
from releases.workloads.objects import parse
from releases.workloads.snapshot import possible_workloads_of

# As kube-state-metrics names them. `pod` comes late: on a workload's alert it is the exporter's.
LABELS = {
    "deployment": kinds.DEPLOYMENT,
    "statefulset": kinds.STATEFUL_SET,
    "daemonset": kinds.DAEMON_SET,
    "job_name": kinds.JOB,
    "cronjob": kinds.CRON_JOB,
    "persistentvolumeclaim": kinds.CLAIM,
    "horizontalpodautoscaler": ("autoscaling", "HorizontalPodAutoscaler"),
    "ingress": ("networking.k8s.io", "Ingress"),
    "pod": kinds.POD,
    "service": kinds.SERVICE,
}
_MOST_OWNERS = 6


def object_named_by(labels: Mapping[str, str]) -> Identity | None:
    namespace = labels.get("namespace", "")
    found = (
        Identity(*kind, namespace, labels[it]) for it, kind in LABELS.items() if labels.get(it)
    )
    named = next(found, None)
    return named if named and namespace and (namespace + named.name).isprintable() else None


class Owners:
    """Of one cluster. Once that fails to answer, it goes by names alone."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._releases = cluster.releases.exclude(health=Health.UNINSTALLED)
        self._is_reachable = True
        self._known: dict[Identity, Release | None] = {}

    def release_of(self, identity: Identity) -> Release | None:
        if identity not in self._known:
            self._known[identity] = next(filter(None, self._guesses(identity)), None)
        return self._known[identity]

    def _guesses(self, identity: Identity) -> Iterator[Release | None]:
        yield self._expecting(identity)
        is_live = False
        for each, marks in self._live_owners(identity):
            is_live = True
            yield self._expecting(each) or self._marked(*marks)
        kind = kinds.kind_of(identity)
        if kind == kinds.CLAIM and (named := re.fullmatch(r"(.+)-\d+", identity.name)):
            # A StatefulSet's claim has no owner, and is called TEMPLATE-NAME-NUMBER.
            parts = named[1].split("-")
            for name in ("-".join(parts[at:]) for at in range(1, min(len(parts), 8))):
                yield self._having(Identity(*kinds.STATEFUL_SET, identity.namespace, name))
        elif kind == kinds.POD and not is_live:
            yield from map(self._having, possible_workloads_of(identity))

    def _having(self, workload: Identity) -> Release | None:
        """Flux may keep the record in another namespace, and then only the live marks tell."""
        if release := self._expecting(workload):
            return release
        return next((self._marked(*marks) for _, marks in self._live_owners(workload)), None)

    def _live_owners(self, identity: Identity) -> list[tuple[Identity, tuple[str, str]]]:
        """It and its controllers, each with Helm's marks."""
        found: list[tuple[Identity, tuple[str, str]]] = []
        name: Identity | None = identity
        try:
            reader = SnapshotReader(self._cluster.connect()) if self._is_reachable else None
            with suppress(BadName):
                while reader and name and len(found) < _MOST_OWNERS and (live := reader.get(name)):
                    marks = (annotation(live, it) or "" for it in (RELEASE_NAME, RELEASE_NAMESPACE))
                    found.append((name, (next(marks), next(marks))))
                    name = parse(live).owner
        except KubeError as error:
            self._is_reachable = error.status == 403
        return found

    def _expecting(self, identity: Identity) -> Release | None:
        """Only in its own namespace: a record can be forged to name any object."""
        near = self._releases.filter(
            namespace=identity.namespace, expected__contains=json.dumps(identity.name)
        )
        own = (it for it in near if any(e.identity == identity for e in from_text(it.expected)))
        return next(own, None)

    def _marked(self, name: str, namespace: str) -> Release | None:
        found = self._releases.filter(
            Q(namespace=namespace) | Q(target_namespace=namespace), name=name
        )
        return min(found, key=lambda it: it.namespace != namespace, default=None) if name else None
