"""Kubernetes objects as typed values. This is where their JSON is read.

A document of a manifest is read in the same way. It has no status, and may have any shape.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from releases.helm.record import parse_time
from releases.kube.fields import items_at, leaves, mapping_at, number_at, value_at
from releases.kube.identity import Identity, Json, group_of
from releases.workloads import kinds
from releases.workloads.readiness import READY, Readiness, assess, condition
from releases.workloads.selectors import POD_INDEX, POD_NAME, Labels, Selector
from releases.workloads.strategy import Strategy
from releases.workloads.templates import Need, PodTemplate

SERVICE_NAME = "kubernetes.io/service-name"
_MOST_ORDINALS = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class Object:
    """Also any kind that has no class of its own."""

    identity: Identity
    # The name in Helm's ownership mark.
    release: str = ""
    # Its controller.
    owner: Identity | None = None
    terminating: bool = False
    readiness: Readiness = READY
    # The keys of a ConfigMap or a Secret.
    keys: frozenset[str] = frozenset()
    # What its spec refers to, apart from the needs of its pods.
    references: tuple[Need, ...] = ()
    # Of a custom resource or an Ingress: every text in its spec, since any may name an object.
    words: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def kind(self) -> kinds.Kind:
        return kinds.kind_of(self.identity)

    @property
    def needs(self) -> tuple[Need, ...]:
        return self.references

    def slim(self) -> "Object":
        """With only what the judge reads."""
        return replace(self, keys=frozenset(), words=frozenset())


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload(Object):
    """Any kind that has a pod template, a CronJob and a bare Pod included."""

    template: PodTemplate
    selector: Selector
    strategy: Strategy
    first_ordinal: int = 0
    wanted: int = 1
    ready: int = 0
    updated: int = 0
    has_old_pods: bool = False
    # Its controller has seen its latest spec.
    is_observed: bool = False
    # The label that the pods of its present template have; a Deployment has none.
    update_label: tuple[str, str] | None = None
    # A StatefulSet's revision before the rollout that is under way.
    settled_revision: str = ""
    # Its present template has never been fully rolled out.
    is_unproven: bool = False
    template_set_by_hand: bool = False
    is_autoscaled: bool = False
    unavailable_since: datetime | None = None
    # A CronJob that starts no run while another lasts.
    forbids_overlap: bool = False

    @property
    def needs(self) -> tuple[Need, ...]:
        return self.template.needs

    @property
    def ordinals(self) -> range:
        """Of a StatefulSet's pods."""
        return range(self.first_ordinal, self.first_ordinal + self.wanted)

    @property
    def claims(self) -> list[Identity]:
        """Those that its pods mount."""
        names = [*self.template.claims.values()]
        names += [
            f"{template}-{self.identity.name}-{ordinal}"
            for template in self.template.claim_templates
            for ordinal in self.ordinals[:_MOST_ORDINALS]
        ]
        return [Identity(*kinds.CLAIM, self.identity.namespace, name) for name in names]

    def is_selected_by(self, selector: Selector) -> bool:
        """Whether a Service with that selector sends requests to one of its pods."""
        labels, asked = self.template.labels, dict(selector.pairs)
        if self.kind == kinds.STATEFUL_SET and asked.keys() & {POD_NAME, POD_INDEX}:
            ordinal = asked.get(POD_INDEX) or asked[POD_NAME].rpartition("-")[2]
            if not ordinal.isdecimal() or (self.wanted and int(ordinal) not in self.ordinals):
                return False
            labels = {**labels, POD_NAME: f"{self.identity.name}-{ordinal}", POD_INDEX: ordinal}
        return bool(selector) and selector.matches(labels)

    def slim(self) -> "Workload":
        return replace(self, template=self.template.without_containers())


@dataclass(frozen=True, slots=True, kw_only=True)
class Service(Object):
    selector: Selector
    # Each port's `targetPort`: a name or a number.
    target_ports: frozenset[str] = frozenset()
    # A load balancer that has no address yet. `helm --wait` waits for one.
    lacks_address: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Slice(Object):
    service: Identity
    has_ready: bool
    has_ports: bool

    def serves(self, service: Service) -> bool:
        # Pods that lack a named targetPort are listed in a slice without ports.
        return self.has_ready and (self.has_ports or not service.target_ports)


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim(Object):
    # Bound, Pending or Lost.
    phase: str = "Pending"
    volume: str = ""
    storage_class: str = ""
    # Pods on several nodes may mount it.
    is_shared: bool = False
    finalizers: tuple[str, ...] = ()

    @property
    def was_never_bound(self) -> bool:
        return self.phase == "Pending" and not self.volume

    @property
    def needs(self) -> tuple[Need, ...]:
        named = ((kinds.STORAGE_CLASS, self.storage_class), (kinds.VOLUME, self.volume))
        return tuple(Need(Identity(*kind, "", name)) for kind, name in named if name)


@dataclass(frozen=True, slots=True, kw_only=True)
class Volume(Object):
    is_retained: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class StorageClass(Object):
    waits_for_pod: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Quota(Object):
    hard: Mapping[str, str]
    used: Mapping[str, str]
    # It counts only some pods.
    is_scoped: bool


def parse(obj: Json, identity: Identity | None = None, *, is_live: bool = True) -> Object:
    """`identity`: for a document, or the item of a list, which does not say all of it."""
    identity = identity or Identity.of(obj)
    kind = kinds.kind_of(identity)
    metadata, spec, status = (mapping_at(obj, it) for it in ("metadata", "spec", "status"))
    if kinds.kind_in(obj) != kind:
        obj = {**obj, "apiVersion": f"{identity.group}/v1", "kind": identity.kind}
    common: dict[str, Any] = {
        "identity": identity,
        "release": release_of(obj),
        "owner": controller_of(obj),
        "terminating": bool(metadata.get("deletionTimestamp")),
        "readiness": assess(obj) if is_live else READY,
    }
    if kind in (*kinds.WORKLOADS, kinds.CRON_JOB):
        return Workload(**common, **_of_workload(identity, obj), **_of_rollout(kind, obj))
    if kind == kinds.SERVICE:
        ports = map(mapping_at, items_at(spec, "ports"))
        has_address = value_at(status, ("loadBalancer", "ingress")) or spec.get("externalIPs")
        return Service(
            **common,
            selector=Selector.of_service(obj),
            target_ports=frozenset(str(it.get("targetPort") or it.get("port")) for it in ports),
            lacks_address=spec.get("type") == "LoadBalancer" and not has_address,
        )
    if kind == kinds.SLICE:
        name = mapping_at(metadata, "labels").get(SERVICE_NAME, "")
        states = (mapping_at(each, "conditions") for each in items_at(obj, "endpoints"))
        return Slice(
            identity=identity,
            service=Identity(*kinds.SERVICE, identity.namespace, name),
            # With `publishNotReadyAddresses`, every endpoint is "ready".
            has_ready=any(False not in (it.get("ready"), it.get("serving")) for it in states),
            has_ports=bool(obj.get("ports")),
        )
    if kind == kinds.CLAIM:
        modes = map(str, items_at(spec, "accessModes"))
        return Claim(
            **common,
            phase=str(status.get("phase", "Pending")),
            volume=str(spec.get("volumeName") or ""),
            storage_class=str(spec.get("storageClassName") or ""),
            is_shared=not {"ReadWriteMany", "ReadOnlyMany"}.isdisjoint(modes),
            finalizers=tuple(sys.intern(str(it)) for it in items_at(metadata, "finalizers")),
        )
    if kind == kinds.VOLUME:
        return Volume(**common, is_retained=spec.get("persistentVolumeReclaimPolicy") == "Retain")
    if kind == kinds.STORAGE_CLASS:
        waits = obj.get("volumeBindingMode") == "WaitForFirstConsumer"
        return StorageClass(**common, waits_for_pod=waits)
    if kind == kinds.QUOTA:
        hard, used = mapping_at(spec, "hard"), mapping_at(status, "used")
        is_scoped = bool(spec.get("scopes") or spec.get("scopeSelector"))
        return Quota(**common, hard=_texts(hard), used=_texts(used), is_scoped=is_scoped)
    if kind in (kinds.SECRET, kinds.CONFIG_MAP):
        parts = (mapping_at(obj, part) for part in ("data", "binaryData", "stringData"))
        return Object(**common, keys=frozenset(key for part in parts for key in part))
    if kinds.is_custom(identity) or identity.kind == "Ingress":
        texts = (value_at(spec, path) for path in leaves(spec))
        return Object(**common, words=frozenset(it for it in texts if isinstance(it, str)))
    return Object(**common, references=_references(identity, obj))


def parse_document(body: Json, identity: Identity) -> Object:
    """Whatever a chart renders as a status, the cluster has not said it."""
    return parse(
        {key: each for key, each in body.items() if key != "status"}, identity, is_live=False
    )


def release_of(obj: Json) -> str:
    annotations = mapping_at(obj, "metadata", "annotations")
    return sys.intern(str(annotations.get("meta.helm.sh/release-name", "")))


def controller_of(obj: Json) -> Identity | None:
    """In the object's own namespace: an owner reference does not say if it is cluster-scoped."""
    metadata = mapping_at(obj, "metadata")
    for each in map(mapping_at, items_at(metadata, "ownerReferences")):
        if each.get("controller"):
            group, namespace = group_of(str(each.get("apiVersion"))), metadata.get("namespace", "")
            return Identity(group, str(each.get("kind")), namespace, str(each.get("name")))
    return None


def _texts(amounts: Json) -> Labels:
    return {key: str(value) for key, value in amounts.items()}


def _references(identity: Identity, obj: Json) -> tuple[Need, ...]:
    """The Service behind an APIService or a conversion webhook, and a binding's role."""
    if kinds.kind_of(identity) in kinds.BINDINGS:
        kind, name = (str(mapping_at(obj, "roleRef").get(key)) for key in ("kind", "name"))
        return (Need(Identity(kinds.RBAC, kind, identity.namespace * (kind == "Role"), name)),)
    spec = mapping_at(obj, "spec")
    service = mapping_at(
        mapping_at(spec, "conversion", "webhook", "clientConfig") or spec, "service"
    )
    place = (str(service.get(key)) for key in ("namespace", "name"))
    return (Need(Identity(*kinds.SERVICE, *place)),) if service else ()


def _of_workload(identity: Identity, obj: Json) -> dict[str, Any]:
    spec = mapping_at(obj, "spec")
    entries = [mapping_at(each) for each in items_at(obj, "metadata", "managedFields")]

    def writers(name: str) -> list[Json]:
        return [it for it in entries if f"f:{name}" in mapping_at(it, "fieldsV1", "f:spec")]

    def is_person(entry: Json) -> bool:
        return str(entry.get("manager")).startswith("kubectl")

    last: Json = max(writers("template"), key=lambda it: it.get("time", ""), default={})
    scalers = (it for it in writers("replicas") if it.get("subresource") == "scale")
    return {
        "template": PodTemplate.of(obj, identity.namespace),
        "selector": Selector.of(spec.get("selector")),
        "strategy": Strategy.of(obj),
        "first_ordinal": number_at(spec, "ordinals", "start"),
        "template_set_by_hand": is_person(last),
        "is_autoscaled": not all(map(is_person, scalers)),
        "forbids_overlap": spec.get("concurrencyPolicy") == "Forbid",
    }


def _of_rollout(kind: kinds.Kind, obj: Json) -> dict[str, Any]:
    metadata, status = mapping_at(obj, "metadata"), mapping_at(obj, "status")
    wanted, ready = (
        number_at(obj, "spec", "replicas", default=1),
        number_at(status, "readyReplicas"),
    )
    total, updated = number_at(status, "replicas"), number_at(status, "updatedReplicas")
    label, unfinished = None, False
    if kind == kinds.DAEMON_SET:
        wanted = number_at(status, "desiredNumberScheduled", default=0 if status else 1)
        ready, total = number_at(status, "numberReady"), number_at(status, "currentNumberScheduled")
        updated = number_at(status, "updatedNumberScheduled")
        annotations = mapping_at(metadata, "annotations")
        generation = str(annotations.get("deprecated.daemonset.template.generation"))
        label, unfinished = ("pod-template-generation", generation), updated < wanted
    elif kind == kinds.STATEFUL_SET:
        label = ("controller-revision-hash", str(status.get("updateRevision")))
        unfinished = status.get("currentRevision") != status.get("updateRevision")
    elif kind == kinds.DEPLOYMENT:
        unfinished = condition(obj, "Progressing").get("reason") != "NewReplicaSetAvailable"
    available = condition(obj, "Available")
    since = available.get("lastTransitionTime") if available.get("status") == "False" else None
    seen = number_at(status, "observedGeneration") >= number_at(metadata, "generation", default=1)
    return {
        "wanted": wanted,
        "ready": ready,
        "updated": updated,
        "has_old_pods": total > updated,
        "is_observed": seen,
        "update_label": label,
        "settled_revision": str(status.get("currentRevision", "")),
        "is_unproven": unfinished,
        "unavailable_since": parse_time(str(since)) if since else None,
    }
