"""A pod template, or a pod: what it runs, and what it needs in order to start.

A document that the cluster has not validated can have any shape, so nothing here indexes one.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

from releases.kube.fields import differences, items_at, mapping_at, value_at
from releases.kube.identity import Identity, Json
from releases.kube.quantity import amount
from releases.workloads import kinds
from releases.workloads.selectors import Labels, Selector, labels_at

# The objects that the API server itself looks up, by the field that names them.
_CHECKED_AT_ADMISSION = {
    "serviceAccount": kinds.SERVICE_ACCOUNT,
    "serviceAccountName": kinds.SERVICE_ACCOUNT,
    "priorityClassName": ("scheduling.k8s.io", "PriorityClass"),
    "runtimeClassName": ("node.k8s.io", "RuntimeClass"),
}
_ANTI_AFFINITY = ("affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


@dataclass(frozen=True, slots=True)
class Need:
    identity: Identity
    # Empty if it takes the whole object.
    key: str = ""
    # It starts without it.
    optional: bool = False


@dataclass(frozen=True)
class PodTemplate:
    """Each fact is read on first use. It is false for a kind that has no pods."""

    raw: Json = field(default_factory=dict, repr=False)
    namespace: str = ""
    # A StatefulSet's. Each takes the place of the volume with its name.
    claim_templates: tuple[str, ...] = ()

    @classmethod
    def of(cls, obj: Json | None, namespace: str = "") -> Self:
        """Of a workload or a CronJob. A Pod is its own template."""
        kind = kinds.kind_in(obj or {})
        namespace = str(mapping_at(obj, "metadata").get("namespace") or namespace)
        if kind == kinds.POD:
            metadata = {it: mapping_at(obj, "metadata", it) for it in ("labels", "annotations")}
            return cls({"metadata": metadata, "spec": mapping_at(obj, "spec")}, namespace)
        if kind == kinds.CRON_JOB:
            return cls(mapping_at(obj, "spec", "jobTemplate", "spec", "template"), namespace)
        if kind not in kinds.WORKLOADS:
            return cls()
        claims = items_at(obj, "spec", "volumeClaimTemplates")
        names = tuple(str(value_at(each, ("metadata", "name"))) for each in claims)
        return cls(mapping_at(obj, "spec", "template"), namespace, names)

    def __bool__(self) -> bool:
        return bool(self.raw)

    def is_same_as(self, other: "PodTemplate") -> bool:
        """Annotations count too: a changed checksum replaces every pod."""
        return not any(differences(self.raw, other.raw))

    def without_containers(self) -> "PodTemplate":
        """Only its labels and claims, for keeping thousands in memory."""
        claims = self.claims.items()
        volumes = [{"name": k, "persistentVolumeClaim": {"claimName": v}} for k, v in claims]
        raw = {"metadata": {"labels": self.labels}, "spec": {"volumes": volumes}}
        return PodTemplate(raw, self.namespace, self.claim_templates)

    @property
    def spec(self) -> Json:
        return mapping_at(self.raw, "spec")

    @cached_property
    def labels(self) -> Labels:
        return labels_at(self.raw, "metadata", "labels")

    @cached_property
    def containers(self) -> list[Json]:
        """Init containers first."""
        return [*self.init_containers, *map(mapping_at, items_at(self.spec, "containers"))]

    @property
    def init_containers(self) -> list[Json]:
        return [mapping_at(each) for each in items_at(self.spec, "initContainers")]

    @property
    def images(self) -> dict[str, str]:
        """By container."""
        return {str(each.get("name")): str(each.get("image")) for each in self.containers}

    @property
    def pull_secrets(self) -> frozenset[str]:
        secrets = items_at(self.spec, "imagePullSecrets")
        return frozenset(str(value_at(each, ("name",))) for each in secrets)

    @cached_property
    def claims(self) -> dict[str, str]:
        """Claim names by volume name, less those that a claim template gives."""
        return {
            volume: str(name)
            for each in items_at(self.spec, "volumes")
            if (name := value_at(each, ("persistentVolumeClaim", "claimName")))
            and (volume := str(each.get("name"))) not in self.claim_templates
        }

    @cached_property
    def mounts(self) -> dict[str, str]:
        """Volume names by mount path."""
        return {
            str(value_at(mount, ("mountPath",))): str(value_at(mount, ("name",)))
            for container in self.containers
            for mount in items_at(container, "volumeMounts")
        }

    @property
    def ports(self) -> set[str]:
        """Every name and number that a Service's `targetPort` can mean."""
        return {
            str(port[key])
            for port in self._ports()
            for key in ("name", "containerPort")
            if port.get(key)
        }

    @property
    def host_ports(self) -> set[str]:
        key = "containerPort" if self.spec.get("hostNetwork") else "hostPort"
        return {str(port[key]) for port in self._ports() if port.get(key)}

    def keeps_away_from(self, labels: Labels) -> set[str]:
        """The topology keys by which its pods must avoid those of another template."""
        return {
            str(term.get("topologyKey"))
            for term in map(mapping_at, items_at(self.spec, *_ANTI_AFFINITY))
            if term.get("labelSelector") is not None
            and Selector.of(term["labelSelector"]).matches(labels)
            # Such a key narrows the rule to pods with the same value, as those of one revision.
            and all(
                key != "pod-template-hash" and self.labels.get(key) in (None, labels.get(key))
                for key in map(str, items_at(term, "matchLabelKeys"))
            )
        }

    @property
    def admission_needs(self) -> dict[str, Identity]:
        """By the field that names each."""
        return {
            key: Identity(group, kind, "" if group else self.namespace, str(name))
            for key, (group, kind) in _CHECKED_AT_ADMISSION.items()
            if (name := self.spec.get(key)) and name != "default"
        }

    @cached_property
    def needs(self) -> tuple[Need, ...]:
        found = [Need(each) for each in self.admission_needs.values()]
        found += [Need(Identity(*kinds.CLAIM, self.namespace, it)) for it in self.claims.values()]
        found += [
            Need(Identity(*kinds.SECRET, self.namespace, name), optional=True)
            for name in sorted(self.pull_secrets)
        ]
        for kind, source in self._sources():
            if name := source.get("name") or source.get("secretName"):
                keys = [value_at(each, ("key",)) for each in items_at(source, "items") or [source]]
                identity = Identity(*kind, self.namespace, str(name))
                optional = bool(source.get("optional"))
                found += [Need(identity, str(key or ""), optional) for key in keys]
        return tuple(dict.fromkeys(found))

    def mentions(self, name: str, *, before_start: bool = False) -> bool:
        """Whether a command, an argument or an env value has that name as a word.
        `before_start`: only those of init containers count."""
        words = " ".join(
            str(word)
            for each in (self.init_containers if before_start else self.containers)
            for word in (
                *items_at(each, "command"),
                *items_at(each, "args"),
                *(value_at(it, ("value",)) for it in items_at(each, "env")),
            )
        )
        return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", words) is not None

    def waits_for(self, hook: Identity) -> bool:
        """Whether its pods need that object, or have an init container that names that Job."""
        is_named = kinds.kind_of(hook) == kinds.JOB and self.mentions(hook.name, before_start=True)
        return is_named or any(each.identity == hook and not each.optional for each in self.needs)

    def usage(self, resource: str) -> Decimal:
        """What one pod counts towards an entry of a quota, such as `requests.cpu`."""
        if resource in ("pods", "count/pods"):
            return Decimal(1)
        side, _, name = resource.partition(".")
        if side not in ("requests", "limits"):
            side, name = "requests", resource

        def asks(holder: Any) -> Decimal:
            # A request defaults to the limit.
            resources = mapping_at(holder, "resources")
            given = mapping_at(resources, "limits") | mapping_at(resources, side)
            return amount(given.get(name)) or Decimal(0)

        initial = self.init_containers
        sidecars = [each for each in initial if each.get("restartPolicy") == "Always"]
        running = sum(map(asks, [*items_at(self.spec, "containers"), *sidecars]), Decimal(0))
        return max([running, asks(self.spec), *map(asks, initial)])

    def _ports(self) -> Iterator[Json]:
        return (mapping_at(port) for each in self.containers for port in items_at(each, "ports"))

    def _sources(self) -> Iterator[tuple[kinds.Kind, Json]]:
        mounted = set(self.mounts.values())
        for kind, word in ((kinds.CONFIG_MAP, "configMap"), (kinds.SECRET, "secret")):
            for volume in items_at(self.spec, "volumes"):
                # The kubelet sets up no volume that nothing mounts.
                if str(value_at(volume, ("name",))) in mounted:
                    for each in (volume, *items_at(volume, "projected", "sources")):
                        yield kind, mapping_at(each, word)
            for container in self.containers:
                for each in items_at(container, "envFrom"):
                    yield kind, mapping_at(each, f"{word}Ref")
                for each in items_at(container, "env"):
                    yield kind, mapping_at(each, "valueFrom", f"{word}KeyRef")
