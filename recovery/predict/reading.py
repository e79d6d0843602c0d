"""Reads the facts for a prediction, whatever is chosen later. It only reads and rehearses."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from recovery.predict import podspec
from recovery.predict.facts import Admission, ClusterFacts, admission_key
from recovery.predict.nodes import dead_nodes
from recovery.predict.observing import condition_now
from recovery.predict.podspec import CLAIM, labels_of, mapping, template_of, workload_of
from recovery.predict.rehearsing import rehearse_pod
from recovery.predict.trouble import why_failing
from recovery.steps import kinds
from releases.compare.result import Comparison, Resource, Verdict
from releases.kube.builtin import CLAIMS, CONTROLLER_REVISIONS, EVENTS, PODS, REPLICA_SETS
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import ApiResource, BadName
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Identity, Json
from releases.kube.readiness import assess
from releases.masking.hiding import redact_with
from releases.masking.secrets import Secrets, secrets_of

K = TypeVar("K")
V = TypeVar("V")

THREADS = 8
MAX_MESSAGE = 1000
_QUOTAS = ApiResource("v1", "ResourceQuota", "resourcequotas")
_APIS = {
    each.kind: each
    for each in (
        CLAIMS,
        ApiResource("v1", "ConfigMap", "configmaps"),
        ApiResource("v1", "Secret", "secrets"),
        ApiResource("v1", "ServiceAccount", "serviceaccounts"),
        ApiResource("v1", "PersistentVolume", "persistentvolumes", namespaced=False),
    )
}
_FAILED_PULL = re.compile(r'Failed to pull image "([^"]+)"')


def read_facts(client: KubeClient, comparison: Comparison, *, patience: float) -> ClusterFacts:
    """`patience`: for how many seconds a pod may be unready before it counts as failing."""
    return _Reader(client, comparison, patience).facts()


class _Reader:
    def __init__(self, client: KubeClient, comparison: Comparison, patience: float) -> None:
        self._client, self._comparison, self._patience = client, comparison, patience
        self._resources = {it.identity: it for it in comparison.resources if not it.hidden}
        self._workloads = [
            it for it in self._resources.values() if any(map(template_of, _versions(it)))
        ]

    def facts(self) -> ClusterFacts:
        services = [it for it in self._resources if kinds.kind_of(it) == kinds.SERVICE]
        namespaces = {it.namespace for it in (*services, *(it.identity for it in self._workloads))}
        pods = _each(namespaces, self._pods)
        own = [
            pod for found in pods.values() for pod in found if workload_of(pod) in self._resources
        ]
        objects = self._objects(own)
        changing = [
            it for it in self._workloads if it.verdict != Verdict.IN_SYNC or _is_unready(it)
        ]
        starting = {each.identity.namespace for each in changing}
        daemons = (it for it in own if kinds.kind_of(workload_of(it)) == kinds.DAEMON_SET)
        unready = [name for name, each in self._resources.items() if _is_unready(each)]
        return ClusterFacts(
            pods=pods,
            pod_templates=self._pod_templates(own, unready),
            objects=objects,
            admissions=self._admissions(changing, objects),
            quotas=_each(starting, self._quotas),
            failed_pulls=_each(starting, self._failed_pulls),
            failing={name: why for name, why in _each(unready, self._failing).items() if why},
            dead_nodes=dead_nodes(self._client, daemons),
            now=condition_now(self._client, self._comparison),
        )

    def _pods(self, namespace: str) -> tuple[Json, ...]:
        unfinished = "status.phase!=Succeeded,status.phase!=Failed"
        found = self._client.items(PODS.collection(namespace), fieldSelector=unfinished)
        return tuple(filter(podspec.is_active, found))

    def _quotas(self, namespace: str) -> tuple[Json, ...]:
        return tuple(self._client.items(_QUOTAS.collection(namespace)))

    def _failed_pulls(self, namespace: str) -> frozenset[str]:
        """Events outlive the pods that a rollback has removed."""
        about = "involvedObject.kind=Pod,reason=Failed"
        events = self._client.items(EVENTS.collection(namespace), fieldSelector=about)
        found = (_FAILED_PULL.match(each.get("message") or "") for each in events)
        return frozenset(match[1] for match in found if match)

    def _failing(self, identity: Identity) -> str:
        live = self._resources[identity].live
        assert live is not None
        return self._masked(why_failing(self._client, live, self._patience))

    def _objects(self, pods: list[Json]) -> dict[Identity, Json | None]:
        wanted = {
            reference.identity
            for each in self._workloads
            for version in _versions(each)
            for reference in podspec.references_of(version, each.identity.namespace)
            if not reference.optional and reference.identity.kind in _APIS
        }
        wanted |= {
            Identity(*CLAIM, pod["metadata"]["namespace"], name)
            for pod in pods
            for name in podspec.claims_of(pod).values()
        }
        objects = _each(wanted - self._resources.keys(), self._get)
        volumes = {
            Identity("", "PersistentVolume", "", name)
            for each in (*objects.values(), *(it.live for it in self._resources.values()))
            if each and each["kind"] == CLAIMS.kind and "deletionTimestamp" in each["metadata"]
            if (name := each["spec"].get("volumeName"))
        }
        return objects | _each(volumes, self._get)

    def _get(self, identity: Identity) -> Json | None:
        found = self._client.get(_APIS[identity.kind].path_of(identity))
        if found and kinds.kind_of(identity) in (kinds.SECRET, kinds.CONFIG_MAP):
            # Only the keys matter, and these values are not the release's.
            return {
                "metadata": {},
                "kind": identity.kind,
                "data": dict.fromkeys(podspec.keys_of(found)),
            }
        return found

    def _pod_templates(self, pods: list[Json], unready: list[Identity]) -> dict[str, Json]:
        """Where a workload's pods may not all be from its live template."""
        counts = Counter(name for name, _ in {(workload_of(it), _revision_path(it)) for it in pods})
        mixed = {*unready, *(name for name, count in counts.items() if count > 1)}
        paths = {
            pod["metadata"]["uid"]: path
            for pod in pods
            if workload_of(pod) in mixed and (path := _revision_path(pod))
        }
        revisions = _each(set(paths.values()), self._client.get)
        return {
            uid: _template_in(revision)
            for uid, path in paths.items()
            if (revision := revisions.get(path))
        }

    def _admissions(
        self, workloads: list[Resource], objects: Mapping[Identity, Json | None]
    ) -> dict[tuple[Identity, str], Admission]:
        absent = {name for name, each in self._resources.items() if each.live is None}
        absent |= {name for name, each in objects.items() if each is None}
        versions = {
            admission_key(each.identity, template_of(version)): version
            for each in workloads
            if each.verdict != Verdict.EXTRA and kinds.kind_of(each.identity) in kinds.WORKLOADS
            for version in _versions(each)
            if version is not each.live or each.verdict == Verdict.IN_SYNC or _is_unready(each)
        }

        def rehearse(key: tuple[Identity, str]) -> Admission:
            return rehearse_pod(
                self._client, key[0], versions[key], absent=absent, mask=self._masked
            )

        return _each(versions, rehearse)

    def _masked(self, text: str) -> str:
        return text and redact_with(text, self._secrets)[:MAX_MESSAGE]

    @cached_property
    def _secrets(self) -> Secrets:
        comparison, target = self._comparison, self._comparison.target
        live = [each.live for each in comparison.resources if each.live]
        stored = secrets_of(comparison.subject.stored_records, live)
        if not target.is_user_supplied:
            return stored
        # A message can quote what a user supplied, and a gap in the quote would confirm a guess.
        supplied = [
            value_at(each.body, path)
            for each in target.documents
            for path in target.supplied_paths(each)
        ]
        own = secrets_of(objects=[each.body for each in target.documents])
        return stored.less(json.dumps(supplied, ensure_ascii=False)) | own


def _versions(resource: Resource) -> Iterator[Json]:
    """Each form that it has now or can have afterwards."""
    patches = (each.result for each in (resource.patch, resource.forced_patch) if each)
    yield from filter(None, (resource.live, *patches))
    if resource.desired and resource.verdict in (Verdict.MISSING, Verdict.IMMUTABLE):
        yield resource.desired


def _is_unready(resource: Resource) -> bool:
    return resource.live is not None and not assess(resource.live).ready


def _revision_path(pod: Json) -> str:
    """Of the ReplicaSet or the ControllerRevision that has its template."""
    workload, labels = workload_of(pod), labels_of(pod)
    kind, revision = kinds.kind_of(workload), labels.get("controller-revision-hash")
    with suppress(BadName):
        if kind == kinds.DEPLOYMENT:
            name = f"{workload.name}-{labels['pod-template-hash']}"
            return REPLICA_SETS.path(workload.namespace, name)
        if revision and kind in (kinds.STATEFUL_SET, kinds.DAEMON_SET):
            name = revision if kind == kinds.STATEFUL_SET else f"{workload.name}-{revision}"
            return CONTROLLER_REVISIONS.path(workload.namespace, name)
    return ""


def _template_in(revision: Json) -> Json:
    template = mapping(revision.get("data") or revision, "spec", "template")
    for path in (("$patch",), ("metadata", "labels", "pod-template-hash")):
        template = with_value(template, path, None)
    return template


def _each(keys: Iterable[K], read: Callable[[K], V]) -> dict[K, V]:
    """Leaves out what Refloat may not read. Any other failure is raised: to carry on without the
    answer would hide a danger."""

    def attempt(key: K) -> list[tuple[K, V]]:
        try:
            return [(key, read(key))]
        except BadName:
            return []
        except KubeError as error:
            if error.status != 403:
                raise
            return []

    with ThreadPoolExecutor(THREADS) as pool:
        return {key: value for found in pool.map(attempt, keys) for key, value in found}
