"""A record's documents by what they name, without asking the cluster which kinds are namespaced."""

from releases.helm.manifest import documents_in
from releases.helm.record import Record
from releases.kube.identity import Identity, Json, group_of


def documents_of(record: Record | None, namespace: str) -> dict[Identity, Json]:
    documents = documents_in(record.manifest) if record else ()
    return {identity_of(each.body, namespace): each.body for each in documents}


def identity_of(body: Json, namespace: str) -> Identity:
    metadata = body.get("metadata") or {}
    return Identity(
        group_of(str(body.get("apiVersion"))),
        str(body.get("kind")),
        str(metadata.get("namespace") or namespace),
        str(metadata.get("name")),
    )
