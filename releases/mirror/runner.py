"""The mirror process: one ClusterMirror for each cluster that it holds the lease of."""

import logging
import os
import secrets
import socket
import threading
import time
from contextlib import suppress

from django.db import Error as DatabaseError
from django.db import connection

from releases.mirror.cluster_mirror import ClusterMirror
from releases.mirror.leases import give_up_leases, lease_period, renew_leases, take_share
from releases.models import Cluster

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
STOP_SECONDS = 3.0


def run_mirror(stop: threading.Event) -> None:
    holder = f"{socket.gethostname()[:100]}/{os.getpid()}/{secrets.token_hex(3)}"
    mirrors: dict[object, ClusterMirror] = {}
    renew_at = 0.0
    try:
        while not stop.is_set():
            try:
                if time.monotonic() >= renew_at:
                    renew_leases(holder)
                    renew_at = time.monotonic() + lease_period().total_seconds() / 4
                _mirror_only(take_share(holder), mirrors)
            except DatabaseError:
                logger.exception("The mirror cannot use the database")
                connection.close()
                stop.wait(2)
            stop.wait(TICK_SECONDS)
    finally:
        for mirror in mirrors.values():
            mirror.stop()
        with suppress(DatabaseError):
            give_up_leases(holder)
        deadline = time.monotonic() + STOP_SECONDS
        for mirror in mirrors.values():
            mirror.join(max(0, deadline - time.monotonic()))
        connection.close()


def _mirror_only(clusters: list[Cluster], mirrors: dict[object, ClusterMirror]) -> None:
    """A cluster whose settings changed gets a new ClusterMirror."""
    wanted: dict[object, Cluster] = {
        (each.pk, each.access, each.storage_driver, tuple(each.namespaces), each.confinement): each
        for each in clusters
    }
    for key, mirror in list(mirrors.items()):
        if key not in wanted or not mirror.is_alive():
            mirrors.pop(key).stop()
    for key in wanted.keys() - mirrors.keys():
        mirrors[key] = ClusterMirror(wanted[key])
        mirrors[key].start()
