"""The Secrets or ConfigMaps in which Helm keeps its records."""

import base64
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from releases.helm.record import Record, UnreadableRecord, encode, packed_bytes, unpack

DRIVERS = ("secret", "configmap")
SECRET_TYPE = "helm.sh/release.v1"
OWNER_SELECTOR = "owner=helm"

_OBJECT_NAME = re.compile(r"sh\.helm\.release\.v1\.(.+)\.v([1-9][0-9]{0,8})")


def helm_driver() -> str:
    return "configmap" if os.environ.get("HELM_DRIVER", "").startswith("configmap") else "secret"


def object_name(name: str, version: int) -> str:
    return f"sh.helm.release.v1.{name}.v{version}"


def split_object_name(text: str) -> tuple[str, int] | None:
    """The release's name and the revision's number, if this is the name of a record."""
    match = _OBJECT_NAME.fullmatch(text)
    return (match[1], int(match[2])) if match else None


@dataclass(frozen=True)
class Storage:
    """An empty `namespace` stands for all of them, for listing."""

    driver: str
    namespace: str

    @property
    def kind(self) -> str:
        return "ConfigMap" if self.driver == "configmap" else "Secret"

    @property
    def plural(self) -> str:
        return f"{self.kind.lower()}s"

    @property
    def collection_path(self) -> str:
        scope = f"/namespaces/{quote(self.namespace, safe='')}" if self.namespace else ""
        return f"/api/v1{scope}/{self.plural}"

    def path(self, name: str, version: int) -> str:
        return f"{self.collection_path}/{quote(object_name(name, version), safe='')}"

    def packed_of(self, obj: Mapping[str, Any]) -> bytes:
        """The record with its layers of base64 taken off."""
        payload = (obj.get("data") or {}).get("release")
        if not payload:
            raise UnreadableRecord(f"its {self.kind} has no data under the key 'release'")
        if self.kind == "Secret":
            payload = packed_bytes(payload).decode("latin-1")
        return packed_bytes(payload)

    def record_of(self, obj: Mapping[str, Any]) -> Record:
        return unpack(self.packed_of(obj))

    def body(
        self,
        record: Record,
        *,
        labels: Mapping[str, str] | None = None,
        annotations: Mapping[str, str] | None = None,
        owner_references: Sequence[Mapping[str, Any]] | None = None,
    ) -> dict[str, Any]:
        """The caller's labels are kept, `createdAt` and `modifiedAt` among them."""
        metadata: dict[str, Any] = {
            "name": object_name(record.name, record.version),
            "namespace": self.namespace,
            "labels": {
                **(labels or {}),
                "name": record.name,
                "owner": "helm",
                "status": record.status,
                "version": str(record.version),
            },
        }
        if annotations:
            metadata["annotations"] = dict(annotations)
        if owner_references:
            metadata["ownerReferences"] = [dict(each) for each in owner_references]
        body = {"apiVersion": "v1", "kind": self.kind, "metadata": metadata}
        payload = encode(record)
        if self.kind == "ConfigMap":
            return {**body, "data": {"release": payload}}
        data = {"release": base64.b64encode(payload.encode()).decode()}
        return {**body, "type": SECRET_TYPE, "data": data}
