"""How the lists of a kind merge, from the cluster's own OpenAPI."""

import threading
import time
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from releases.kube.client import KubeClient
from releases.kube.discovery import ApiResource
from releases.kube.identity import Json, group_of

# Merge keys change only when Kubernetes itself is upgraded.
CACHE_SECONDS = 3600
_KEPT = (
    "$ref",
    "x-kubernetes-patch-merge-key",
    "x-kubernetes-patch-strategy",
    "x-kubernetes-group-version-kind",
)

_cache: WeakKeyDictionary[KubeClient, dict[str, tuple[float, Json]]] = WeakKeyDictionary()
_lock = threading.Lock()


@dataclass(frozen=True)
class Schema:
    """One field's. The empty one, as for all of a custom resource, replaces lists whole."""

    node: Json = field(default_factory=dict)
    definitions: Json = field(default_factory=dict, repr=False)

    @property
    def strategies(self) -> list[str]:
        return str(self.node.get("x-kubernetes-patch-strategy", "")).split(",")

    @property
    def merge_key(self) -> str:
        return str(self.node.get("x-kubernetes-patch-merge-key", ""))

    @property
    def is_built_in(self) -> bool:
        """For a whole kind's. A custom resource's schema spells out what a built-in refers to."""
        return (
            "$ref" in self.child("spec").node
            or "$ref" in self.child("status").node
            or not (self.child("spec").node)
        )

    def child(self, name: str) -> "Schema":
        return Schema(self._resolved.get("properties", {}).get(name, {}), self.definitions)

    @property
    def item(self) -> "Schema":
        # A list's `retainKeys` is about its items.
        inherited = {"x-kubernetes-patch-strategy": "retainKeys"}
        node = self._resolved.get("items", {})
        return Schema(
            node | inherited if "retainKeys" in self.strategies else node, self.definitions
        )

    @property
    def _resolved(self) -> Json:
        name = self.node.get("$ref", "").rpartition("/")[2]
        resolved: Json = self.definitions.get(name, self.node)
        return resolved


def schema_of(client: KubeClient, api: ApiResource) -> Schema:
    definitions = _definitions(client, api.api_version)
    version = api.api_version.rpartition("/")[2]
    wanted = {"group": group_of(api.api_version), "kind": api.kind, "version": version}
    for node in definitions.values():
        if wanted in node.get("x-kubernetes-group-version-kind", ()):
            return Schema(node, definitions)
    return Schema()


def _definitions(client: KubeClient, api_version: str) -> Json:
    with _lock:
        known = _cache.setdefault(client, {})
    root = "apis" if "/" in api_version else "api"
    # Kubernetes 1.21 has only the one document of version 2.
    for path in (f"/openapi/v3/{root}/{api_version}", "/openapi/v2"):
        if path not in known or time.monotonic() - known[path][0] > CACHE_SECONDS:
            document = client.get(path) or {}
            nodes = document.get("definitions") or document.get("components", {}).get("schemas", {})
            known[path] = time.monotonic(), {name: _slim(node) for name, node in nodes.items()}
        if known[path][1]:
            return known[path][1]
    return {}


def _slim(node: Json) -> Json:
    slim = {key: node[key] for key in _KEPT if key in node}
    for wrapped in node.get("allOf") or ():
        slim |= _slim(wrapped)
    if isinstance(node.get("items"), dict):
        slim["items"] = _slim(node["items"])
    if "properties" in node:
        slim["properties"] = {name: _slim(each) for name, each in node["properties"].items()}
    return slim
