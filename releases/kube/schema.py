"""How a kind's lists merge, from the cluster's OpenAPI document."""

import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit
from weakref import WeakKeyDictionary

from releases.kube.client import STRATEGIC_PATCH, KubeClient, KubeError
from releases.kube.identity import Json, group_of
from releases.kube.transport import Transport

_KINDS = "x-kubernetes-group-version-kind"


@dataclass(frozen=True, repr=False)
class Shape:
    """One field's schema. A custom resource's is empty, so its lists are replaced whole."""

    node: Json = field(default_factory=dict)
    definitions: Json = field(default_factory=dict)

    @property
    def is_known(self) -> bool:
        return bool(self.node)

    @property
    def strategies(self) -> list[str]:
        return str(self.node.get("x-kubernetes-patch-strategy", "")).split(",")

    @property
    def merge_key(self) -> str:
        return str(self.node.get("x-kubernetes-patch-merge-key", ""))

    @property
    def is_quantity(self) -> bool:
        return self._reference.endswith(".Quantity")

    @property
    def type(self) -> str:
        return str(self._resolved.get("type", ""))

    @property
    def format(self) -> str:
        return str(self._resolved.get("format", ""))

    @property
    def field_names(self) -> frozenset[str]:
        """Empty where any key is allowed."""
        return frozenset(self._resolved.get("properties", ()))

    def child(self, key: str) -> "Shape":
        schema = self._resolved
        node = schema.get("properties", {}).get(key) or schema.get("additionalProperties")
        return Shape(node if isinstance(node, dict) else {}, self.definitions)

    @property
    def item(self) -> "Shape":
        return Shape(self._resolved.get("items", {}), self.definitions)

    @property
    def _reference(self) -> str:
        return str(self.node.get("allOf", [self.node])[0].get("$ref", "")).rpartition("/")[2]

    @property
    def _resolved(self) -> Json:
        resolved: Json = self.definitions.get(self._reference, self.node)
        return resolved


_Shapes = dict[tuple[str, str], Shape]
# By address, which carries a hash of the document or the server's version.
_documents: WeakKeyDictionary[Transport, dict[str, _Shapes]] = WeakKeyDictionary()


class Schemas:
    """Make one for each observation; the documents themselves are kept with the connections."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._index: Json | None = None
        self._version = ""

    @property
    def is_old_server(self) -> bool:
        """One without OpenAPI v3, which leaves it to its clients to refuse unknown fields."""
        with self._lock:
            return not self._paths()

    def shape(self, api_version: str, kind: str) -> Shape:
        group = group_of(api_version)
        if "." in group and not group.endswith(".k8s.io"):
            return Shape()
        with self._lock:
            listed = self._paths().get(f"apis/{api_version}" if group else f"api/{api_version}")
            if self._paths() and not listed:
                return Shape()
            address = listed["serverRelativeURL"] if listed else f"/openapi/v2#{self._version}"
            known = _documents.setdefault(self._client.transport, {})
            if address not in known:
                parts = urlsplit(address)
                document = self._client.get(parts.path, **dict(parse_qsl(parts.query)))
                if document is None:
                    raise KubeError("The cluster serves no OpenAPI document.", 404)
                known[address] = _shapes_in(document)
            return known[address].get((api_version, kind), Shape())

    def _paths(self) -> Json:
        if self._index is None:
            reply = self._client.read_recent("/openapi/v3")
            self._index = reply.body.get("paths", {}) if reply.ok else {}
            if not self._index:
                self._version = (self._client.get("/version") or {}).get("gitVersion", "")
        return self._index


def _shapes_in(document: Json) -> _Shapes:
    """Only of the kinds that take a strategic merge patch, which custom resources do not."""
    definitions = document.get("definitions") or document.get("components", {}).get("schemas", {})
    strategic = set()
    for operations in document.get("paths", {}).values():
        patch = operations.get("patch", {})
        accepted = patch.get("consumes") or patch.get("requestBody", {}).get("content", ())
        if STRATEGIC_PATCH in accepted and _KINDS in patch:
            strategic.add(_type_of(patch[_KINDS]))
    return {
        _type_of(kind): Shape(definition, definitions)
        for definition in definitions.values()
        for kind in definition.get(_KINDS, ())
        if _type_of(kind) in strategic
    }


def _type_of(kind: Json) -> tuple[str, str]:
    return f"{kind['group']}/{kind['version']}".lstrip("/"), kind["kind"]
