"""Refloat makes no plan for a release that it runs on: nobody would be left to finish that plan."""

import socket
from collections.abc import Sequence

from django.conf import settings

from releases.compare.result import Resource
from releases.kube.client import KubeError
from releases.kube.fields import value_at
from releases.models import Cluster
from releases.workloads.kinds import SERVICE, kind_of


def own_release_obstacles(
    cluster: Cluster, namespace: str, name: str, resources: Sequence[Resource]
) -> list[str]:
    own = tuple(settings.REFLOAT_OWN_RELEASE.split("/"))
    if len(own) != 2:
        return []
    database = str(settings.DATABASES["default"].get("HOST") or "")
    if own == (namespace, name) or own in map(_release_of, resources):
        what = "Refloat itself"
    elif any(_is_reached_at(each, database, own[0]) for each in resources):
        what = "Refloat's database"
    else:
        return []
    if not (cluster.in_cluster or _has_this_pod(cluster, own[0])):
        return []
    return [
        f"This release holds {what}, so a plan could stop Refloat half-way through. "
        "Use `helm upgrade` or `helm rollback` for it."
    ]


def service_named_by(host: str, own_namespace: str) -> tuple[str, str] | None:
    """The namespace and the Service that cluster DNS would look up, as in db-0.db.shop.svc."""
    labels = host.lower().split(".")
    if "svc" in labels[2:]:
        labels = labels[: labels.index("svc", 2)]
    if len(labels) == 1:
        return own_namespace, labels[0]
    return (labels[-1], labels[-2]) if len(labels) <= 3 else None


def _is_reached_at(resource: Resource, host: str, own_namespace: str) -> bool:
    if not host or kind_of(resource.identity) != SERVICE:
        return False
    by_name = (resource.identity.namespace, resource.identity.name)
    by_address = value_at(resource.live, ("spec", "clusterIP"))
    return by_name == service_named_by(host, own_namespace) or by_address == host


def _release_of(resource: Resource) -> tuple[str, ...]:
    marks = value_at(resource.live, ("metadata", "annotations")) or {}
    return tuple(marks.get(f"meta.helm.sh/release-{each}", "") for each in ("namespace", "name"))


def _has_this_pod(cluster: Cluster, namespace: str) -> bool:
    """A kubeconfig may lead to this cluster too, and another may have a release of this name."""
    try:
        pod = cluster.connect().get(f"/api/v1/namespaces/{namespace}/pods/{socket.gethostname()}")
    except KubeError as error:
        if error.status != 403:
            raise
        return True
    return bool(value_at(pod, ("metadata", "uid")) == settings.REFLOAT_OWN_POD_UID)
