"""Helm's ownership marks, and the forms in which documents and live objects are compared. Pure."""

import base64

from releases.kube.fields import Path, value_at, with_value
from releases.kube.identity import Identity, Json

RELEASE_NAME: Path = ("metadata", "annotations", "meta.helm.sh/release-name")
RELEASE_NAMESPACE: Path = ("metadata", "annotations", "meta.helm.sh/release-namespace")
MANAGED_BY: Path = ("metadata", "labels", "app.kubernetes.io/managed-by")

_SERVERS_OWN = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "selfLink",
    "managedFields",
)
_COUNTERS = ("deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation")


def marked(obj: Json, name: str, namespace: str) -> Json:
    for path, value in ((MANAGED_BY, "Helm"), (RELEASE_NAME, name), (RELEASE_NAMESPACE, namespace)):
        obj = with_value(obj, path, value)
    return obj


def is_marked(obj: Json, name: str, namespace: str) -> bool:
    return marked(obj, name, namespace) == obj


def placed(body: Json, identity: Identity, api_version: str) -> Json:
    """A document as it is sent: in its namespace, at that version, less what a server ignores."""
    sent: Json = with_value(_own(body), ("metadata", "namespace"), identity.namespace or None)
    return {**sent, "apiVersion": api_version}


def essence(obj: Json) -> Json:
    """What a write can change, with a Secret's `stringData` as the server stores it."""
    obj = _own(obj)
    for counter in _COUNTERS:
        obj = with_value(obj, ("metadata", "annotations", counter), None)
    return with_string_data_encoded(obj)


def with_string_data_encoded(obj: Json) -> Json:
    strings = obj.get("stringData")
    if (obj["apiVersion"], obj["kind"]) != ("v1", "Secret") or not isinstance(strings, dict):
        return obj
    # A value of another type stays where it is, for the server to refuse.
    if not all(isinstance(each, str | None) for each in strings.values()):
        return obj
    obj = with_value(obj, ("stringData",), None)
    for key, text in strings.items():
        encoded = base64.b64encode((text or "").encode(errors="replace")).decode()
        obj = with_value(obj, ("data", key), encoded)
    return obj


def with_preconditions(body: Json, live: Json, *names: str) -> Json:
    for name in names:
        body = with_value(body, ("metadata", name), value_at(live, ("metadata", name)))
    return body


def _own(obj: Json) -> Json:
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _SERVERS_OWN}
    return {key: metadata if key == "metadata" else obj[key] for key in obj if key != "status"}
