"""A manifest's documents by what they name, without asking the cluster."""

from releases.helm.manifest import documents_in
from releases.helm.record import Record
from releases.kube.identity import Identity, Json, identity_in


def bodies_in(manifest: str, namespace: str) -> dict[Identity, Json]:
    """`namespace` is for those that name none, cluster-scoped ones too."""
    return {identity_in(each.body, namespace): each.body for each in documents_in(manifest)}


def documents_of(record: Record | None, namespace: str) -> dict[Identity, Json]:
    return bodies_in(record.manifest, namespace) if record else {}
