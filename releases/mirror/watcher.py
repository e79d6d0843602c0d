"""Follows the records of one namespace, or of all, and puts what changed into the backlog."""

import threading
from collections.abc import Iterator

from django.db import connection

from releases.helm.storage import OWNER_SELECTOR, Storage, split_object_name
from releases.kube.client import KubeClient, KubeError
from releases.kube.identity import Json
from releases.kube.watching import ListAndWatch
from releases.mirror.backlog import Backlog
from releases.mirror.listing import Priority, Task, differences, tasks_for
from releases.mirror.reconcile import GONE
from releases.models import Cluster

POLL_SECONDS = 10.0


class Watcher:
    def __init__(
        self, cluster: Cluster, client: KubeClient, namespace: str, backlog: Backlog
    ) -> None:
        self._cluster, self._client, self._backlog = cluster, client, backlog
        self._storage = Storage(cluster.storage_driver, namespace)
        self._source = ListAndWatch(self, metadata_only=True, selector=OWNER_SELECTOR)
        self._has_just_listed = False
        self.listed = False
        # Whether it may list but not watch.
        self.polling = False

    def run(self, ended: threading.Event) -> None:
        """Raises KubeError when the connection breaks or falls silent."""
        while not ended.is_set():
            self._has_just_listed = False
            try:
                self._source.run(self._client, self._storage.collection_path, ended)
            except KubeError as error:
                if not self._has_just_listed or error.status not in (403, 410):
                    raise
                self.polling = error.status == 403
                ended.wait(POLL_SECONDS if self.polling else 0.2)

    def interrupt(self) -> None:
        self._source.interrupt()

    def on_list(self, items: Iterator[Json]) -> None:
        self._backlog.add(differences(self._cluster, self._storage.namespace, tasks_for(items)))
        connection.close()
        self.listed = self._has_just_listed = True

    def on_watching(self) -> None:
        self.polling = False

    def on_event(self, obj: Json, *, deleted: bool) -> None:
        metadata = obj["metadata"]
        if split := split_object_name(metadata.get("name", "")):
            seen = {split[1]: GONE if deleted else metadata["resourceVersion"]}
            self._backlog.add([Task(metadata["namespace"], split[0], seen, Priority.LIVE)])
