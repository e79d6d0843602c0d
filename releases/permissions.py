"""Which permissions Refloat's account lacks in a cluster, and the commands that fix that."""

import hashlib
import shlex
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import yaml

from releases.helm.storage import Storage
from releases.kube.client import KubeClient
from releases.kube.identity import Json
from releases.kube.permissions import Permission, chart_changes, is_allowed, who_am_i
from releases.models import Cluster

MOST_NAMESPACES = 20
_RBAC = "rbac.authorization.k8s.io"
_WORKLOADS = "deployments.apps statefulsets.apps daemonsets.apps"


@dataclass(frozen=True)
class Feature:
    name: str
    # Each reads "VERBS: RESOURCES". A resource is spelt as for kubectl: pods/log, jobs.batch.
    namespaced: tuple[str, ...]
    cluster_scoped: tuple[str, ...] = ()


@dataclass(frozen=True)
class Result:
    feature: str
    missing: tuple[Permission, ...]
    # Empty if nothing is missing.
    command: str
    # What to change in the values of Refloat's chart instead, if the rights come from there.
    chart_changes: str = ""

    @property
    def allows_impersonation(self) -> bool:
        return any(each.verb == "impersonate" for each in self.missing)

    @property
    def lines(self) -> list[str]:
        """Such as "get, list pods in namespace shop"."""
        verbs = defaultdict(list)
        for each in self.missing:
            verbs[each.target].append(each.verb)
        return [f"{', '.join(these)} {target}" for target, these in verbs.items()]


@dataclass(frozen=True)
class Report:
    # Empty if the cluster is too old to tell.
    username: str
    results: tuple[Result, ...]
    unchecked_namespaces: list[str]


def features_of(cluster: Cluster) -> dict[str, Feature]:
    records = Storage(cluster.storage_driver, "").plural
    watched = f"{_WORKLOADS} services endpointslices.discovery.k8s.io persistentvolumeclaims"
    common = f"{_WORKLOADS} jobs.batch services configmaps secrets serviceaccounts"
    features = {
        "releases": Feature("List releases", (f"get list watch: {records}",)),
        "condition": Feature("Tell whether they serve", (f"get list watch: {watched}",)),
        "causes": Feature(
            "Explain failures",
            (
                "get list: pods events replicasets.apps jobs.batch configmaps secrets "
                "serviceaccounts resourcequotas",
                "get: pods/log",
            ),
            ("get: namespaces", "get list: storageclasses.storage.k8s.io"),
        ),
        "recovery": Feature(
            "Compare by dry-run, and recover",
            (f"create update patch delete: {common} persistentvolumeclaims pods replicasets.apps",),
            ("get patch: persistentvolumes",),
        ),
    }
    if cluster.impersonate:
        features["impersonate"] = Feature(
            "Run plans as their proposer", (), ("impersonate: users groups",)
        )
    return features


def check_permissions(cluster: Cluster) -> Report:
    """Raises KubeError if the cluster does not answer."""
    client, namespaces = cluster.connect(), cluster.namespaces[:MOST_NAMESPACES] or [""]
    username, results = (who_am_i(client) or {}).get("username", ""), []
    for key, feature in features_of(cluster).items():
        needed = [each for name in namespaces for each in _permissions(feature.namespaced, name)]
        missing = _missing(client, [*needed, *_permissions(feature.cluster_scoped, "")])
        command = _kubectl_apply(f"refloat-{key}", missing, username) if missing else ""
        results.append(Result(feature.name, missing, command, chart_changes(client, missing)))
    return Report(username, tuple(results), cluster.namespaces[MOST_NAMESPACES:])


def update_command(cluster: Cluster) -> str:
    """The command that gives a cluster the settings that it has, to change and run."""
    words = ["refloat", "cluster", "add", cluster.name, "--update"]
    if cluster.in_cluster:
        words.append("--in-cluster")
    else:
        words += ["--kubeconfig", cluster.kubeconfig, "--context", cluster.context]
    if cluster.namespaces:
        words += ["--namespace", ",".join(cluster.namespaces)]
    if cluster.storage_driver != "secret":
        words += ["--driver", cluster.storage_driver]
    if cluster.impersonate:
        words.append(f"--impersonate={cluster.impersonation_prefix}")
    return shlex.join(words)


def _permissions(rules: tuple[str, ...], namespace: str) -> list[Permission]:
    found = []
    for rule in rules:
        verbs, resources = map(str.split, rule.split(":"))
        for resource, _, group in (each.partition(".") for each in resources):
            found += [Permission(verb, group, resource, namespace) for verb in verbs]
    return found


def _missing(client: KubeClient, needed: list[Permission]) -> tuple[Permission, ...]:
    unlimited = {
        namespace
        for namespace in {each.namespace for each in needed}
        if is_allowed(client, Permission("*", "*", "*", namespace))
    }
    asked = [each for each in needed if each.namespace not in unlimited]
    with ThreadPoolExecutor(8) as threads:
        answers = threads.map(lambda each: is_allowed(client, each), asked)
        return tuple(each for each, allowed in zip(asked, answers, strict=True) if not allowed)


def _kubectl_apply(prefix: str, missing: tuple[Permission, ...], username: str) -> str:
    objects: list[Json] = []
    verbs: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for each in missing:
        verbs[each.namespace][each.group, each.resource].append(each.verb)
    for namespace, resources in verbs.items():
        rules = [
            {"apiGroups": [group], "resources": [resource], "verbs": these}
            for (group, resource), these in resources.items()
        ]
        # Named after what it holds, so that it never replaces another role or binding.
        name = f"{prefix}-{hashlib.sha256(repr([username, rules]).encode()).hexdigest()[:8]}"
        kind = "Role" if namespace else "ClusterRole"
        metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
        role = {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata}
        binding = {
            "kind": f"{kind}Binding",
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
            "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": username or "USERNAME"}],
        }
        objects += [role | {"rules": rules}, role | binding]
    text = yaml.safe_dump_all(objects, sort_keys=False, default_flow_style=None, width=1000)
    return f"kubectl apply -f - <<'EOF'\n{text}EOF"
