"""What makes two documents the same resource."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True, order=True)
class Identity:
    """The API version is no part of it. `namespace` is empty for a cluster-scoped resource."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, live: Json) -> "Identity":
        """For an object that the API server returned, whose namespace is therefore settled."""
        metadata = live["metadata"]
        group = group_of(live["apiVersion"])
        return cls(group, live["kind"], metadata.get("namespace", ""), metadata["name"])

    @cached_property
    def key(self) -> str:
        parts = json.dumps([self.group, self.kind, self.namespace, self.name])
        return hashlib.sha256(parts.encode()).hexdigest()[:20]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


# No API tells that these are the same objects as before under another group.
_LEFT_EXTENSIONS = {
    "DaemonSet": "apps",
    "Deployment": "apps",
    "ReplicaSet": "apps",
    "Ingress": "networking.k8s.io",
    "NetworkPolicy": "networking.k8s.io",
    "PodSecurityPolicy": "policy",
}


def lasting_group(api_version: str, kind: str) -> str:
    group = group_of(api_version)
    return _LEFT_EXTENSIONS.get(kind, group) if group == "extensions" else group


def identity_in(document: Json, namespace: str) -> Identity:
    """Without asking the cluster, so a cluster-scoped object also gets `namespace`."""
    metadata, kind = document.get("metadata") or {}, str(document.get("kind"))
    group = lasting_group(str(document.get("apiVersion")), kind)
    where = metadata.get("namespace") or namespace
    return Identity(group, kind, str(where), str(metadata.get("name") or ""))
