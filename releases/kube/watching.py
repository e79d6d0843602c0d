"""Lists a collection, then watches it."""

import threading
import time
from collections.abc import Iterator
from typing import Protocol

from releases.kube.client import PAGE_SIZE, KubeClient, KubeError, Watch
from releases.kube.identity import Json

# A watch can miss changes, for example when etcd is restored.
RELIST_SECONDS = 3600.0
# Whole objects are large, and a page is held in memory at once.
_WHOLE_OBJECTS_A_PAGE = 200


class Listener(Protocol):
    def on_list(self, items: Iterator[Json]) -> None:
        """It has to take all the items."""

    def on_watching(self) -> None:
        """From now on it hears of every change."""

    def on_event(self, obj: Json, *, deleted: bool) -> None: ...


class ListAndWatch:
    def __init__(self, listener: Listener, *, metadata_only: bool, selector: str = "") -> None:
        self._listener, self._metadata_only = listener, metadata_only
        self._query = {"labelSelector": selector} if selector else {}
        self._watch: Watch | None = None
        self._version = ""

    def run(self, client: KubeClient, path: str, ended: threading.Event) -> None:
        """Returns when it is time to list again. Raises KubeError, with 410 if that time came
        early."""
        self._listener.on_list(self._items(client, path))
        relist_at = time.monotonic() + RELIST_SECONDS
        while not ended.is_set() and (began := time.monotonic()) < relist_at:
            self._watch = client.watch(
                path, self._version, metadata_only=self._metadata_only, **self._query
            )
            # Only now: a list is soon out of date if the watch is refused.
            self._listener.on_watching()
            if ended.is_set():
                self.interrupt()
            for event in self._watch:
                self._version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    self._listener.on_event(event["object"], deleted=event["type"] == "DELETED")
            # A proxy that ends every watch at once must not be asked in a tight loop.
            ended.wait(began + 1 - time.monotonic())

    def interrupt(self) -> None:
        if watch := self._watch:
            watch.interrupt()

    def _items(self, client: KubeClient, path: str) -> Iterator[Json]:
        self._version = ""
        limit = str(PAGE_SIZE if self._metadata_only else _WHOLE_OBJECTS_A_PAGE)
        for page in client.pages(
            path, metadata_only=self._metadata_only, limit=limit, **self._query
        ):
            self._version = page["metadata"]["resourceVersion"]
            yield from page.get("items") or ()
        if not self._version:
            raise KubeError("It is not served.", 404)
