"""Reads a release, or a whole cluster, now. Safe beside a running mirror."""

import re
from contextlib import closing

from django.utils import timezone

from releases.helm.storage import Storage
from releases.kube.client import KubeClient, KubeError
from releases.mirror.listing import (
    PENDING_HEALTHS,
    Task,
    differences,
    list_records,
    overdue,
    served_differently,
)
from releases.mirror.namespaces import advice_for, find_namespaces
from releases.mirror.reconcile import GONE, Reconciler
from releases.mirror.served import ServedApis
from releases.models import Cluster, Release
from releases.storable import storable

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,61}[a-z0-9])?")


def refresh_release(*, cluster: Cluster, namespace: str, name: str) -> Release | None:
    """None if the cluster stores no record of it. Raises KubeError if it cannot be read."""
    if not _NAME.fullmatch(namespace) or not _NAME.fullmatch(name):
        return None
    if not cluster.covers(namespace):
        return None
    client = cluster.connect()
    listed = list_records(client, Storage(cluster.storage_driver, namespace), name)
    versions = next((each.seen for each in listed if each.name == name), {})
    release = _stored(cluster, namespace, name)
    history = release.loaded_history.values() if release else ()
    held = {each.number: each.resource_version for each in history if not each.deleted_at}
    if release and held == versions and not _needs_assessing(release, client):
        return release
    if cluster.first_synced_at is None:
        cluster.refresh_from_db(fields=["first_synced_at"])
    seen = dict.fromkeys(held, GONE) | versions
    differing = {number: each for number, each in seen.items() if held.get(number) != each}
    with closing(Reconciler(cluster, client)) as reconciler:
        quiet = cluster.first_synced_at is None
        reconciler.reconcile_whole(namespace, name, differing, quiet=quiet)
    return _stored(cluster, namespace, name)


def _stored(cluster: Cluster, namespace: str, name: str) -> Release | None:
    return cluster.releases.filter(namespace=namespace, name=name, gone_at=None).first()


def _needs_assessing(release: Release, client: KubeClient) -> bool:
    """Whether its health may have changed although its records have not."""
    is_due = release.reassess_at is not None and release.reassess_at <= timezone.now()
    # The mirror may have saved it between the reading of its row and that of its history.
    is_overtaken = not Release.objects.filter(pk=release.pk, stamp=release.stamp).exists()
    if is_due or is_overtaken or release.health in PENDING_HEALTHS or not release.expected:
        return True
    return ServedApis(client).unserved(release.apis, release.unserved) != release.unserved


def sync_cluster(cluster: Cluster) -> None:
    """One full pass. What keeps it from reading the cluster ends up in `cluster.error`."""
    cluster.refresh_from_db()
    try:
        client = cluster.connect()
        readable = find_namespaces(cluster, client)
        note_server(cluster, client)
        with closing(Reconciler(cluster, client)) as reconciler:
            for namespace in readable.names:
                listed = list_records(client, Storage(cluster.storage_driver, namespace))
                _reconcile_all(reconciler, differences(cluster, namespace, listed))
            _reconcile_all(reconciler, list(served_differently(cluster, reconciler.served)))
            _reconcile_all(reconciler, list(overdue(cluster, all_waiting=True)))
    except KubeError as error:
        note_error(cluster, advice_for(error))
    else:
        note_progress(cluster, backlog=0, in_sync=True, warning=readable.warning)


def note_server(cluster: Cluster, client: KubeClient) -> None:
    version = str(client.read("/version").body.get("gitVersion", ""))
    _update(cluster, server=client.server, version=storable(version, 64))


def note_progress(cluster: Cluster, *, backlog: int, in_sync: bool, warning: str) -> None:
    now = timezone.now()
    times = {"synced_at": now, "first_synced_at": cluster.first_synced_at or now} if in_sync else {}
    _update(cluster, error="", warning=storable(warning, 2000), backlog=backlog, **times)


def note_error(cluster: Cluster, advice: str) -> None:
    _update(cluster, error=storable(advice, 2000), backlog=0)


def _update(cluster: Cluster, **fields: object) -> None:
    # Ignored if the cluster's namespaces were changed meanwhile.
    Cluster.objects.filter(pk=cluster.pk, namespaces=cluster.namespaces).update(**fields)
    for name, value in fields.items():
        setattr(cluster, name, value)


def _reconcile_all(reconciler: Reconciler, tasks: list[Task]) -> None:
    for task in tasks:
        reconciler.reconcile_whole(
            task.namespace, task.name, task.seen, quiet=task.quiet, ahead=task.reads_ahead
        )
