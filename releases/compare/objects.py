"""The parts of an object that a comparison looks at, and Helm's ownership marks. Pure."""

import base64

from releases.kube.fields import value_at
from releases.kube.identity import Json

MANAGED_BY = "app.kubernetes.io/managed-by"
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"

_BOOKKEEPING = frozenset(
    ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")
)


def without_bookkeeping(obj: Json) -> Json:
    metadata = {key: each for key, each in obj["metadata"].items() if key not in _BOOKKEEPING}
    return {**obj, "metadata": metadata}


def essence(obj: Json) -> Json:
    """Without status and the server's bookkeeping, and with a Secret's text as it is stored."""
    obj = without_bookkeeping(obj)
    obj.pop("status", None)
    texts, data = obj.get("stringData"), obj.get("data") or {}
    if obj.get("kind") != "Secret" or not isinstance(texts, dict) or not isinstance(data, dict):
        return obj
    if not all(isinstance(text, str | None) for text in texts.values()):
        return obj
    del obj["stringData"]
    encoded = {
        key: base64.b64encode(text.encode(errors="replace")).decode()
        for key, text in texts.items()
        if text is not None
    }
    return {**obj, "data": data | encoded} if encoded else obj


def marks(name: str, namespace: str) -> Json:
    return {
        "labels": {MANAGED_BY: "Helm"},
        "annotations": {RELEASE_NAME: name, RELEASE_NAMESPACE: namespace},
    }


def marked(obj: Json, name: str, namespace: str) -> Json:
    metadata = dict(obj["metadata"])
    for part, stamp in marks(name, namespace).items():
        given = metadata.get(part) or {}
        metadata[part] = {key: "" if each is None else each for key, each in given.items()} | stamp
    return {**obj, "metadata": metadata}


def annotation(obj: Json, key: str) -> str:
    return str(value_at(obj, ("metadata", "annotations", key)) or "")


def is_marked(live: Json, name: str, namespace: str) -> bool:
    return marked(live, name, namespace) == live
