"""Reads a first sync's records a page at a time, in place of one request for each."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor

from releases.helm.storage import OWNER_SELECTOR, Storage, object_name, split_object_name
from releases.kube.client import KubeClient, KubeError
from releases.kube.identity import Json

# A record can have 1 MiB, and two pages are held at once, so this bounds the memory.
PAGE_SIZE = 40


class ReadAhead:
    """Moves through one namespace's records by name, which is the order of the backlog too.

    It is only a cache: the caller fetches whatever it does not give.
    """

    def __init__(self, client: KubeClient, fetchers: Executor) -> None:
        self._client, self._fetchers = client, fetchers
        self._storage: Storage | None = None
        self._objects: Iterator[Json] = iter(())
        self._next: Json | None = None

    def take(self, storage: Storage, name: str, versions: Mapping[int, str]) -> dict[int, Json]:
        """The records that have exactly these resourceVersions, by revision number."""
        if storage != self._storage:
            self._storage = storage
            self._objects = self._records_in(storage)
            self._move_on()
        last, found = max(object_name(name, number) for number in versions), {}
        while self._next and (metadata := self._next["metadata"])["name"] <= last:
            owner, number = split_object_name(metadata["name"]) or ("", 0)
            if owner == name and versions.get(number) == metadata["resourceVersion"]:
                found[number] = self._next
            self._move_on()
        return found

    def _records_in(self, storage: Storage) -> Iterator[Json]:
        """The API server works on the next page while the caller reads this one."""
        query = {"labelSelector": OWNER_SELECTOR, "limit": str(PAGE_SIZE)}
        pages = self._client.pages(storage.collection_path, metadata_only=False, **query)
        page = next(pages, None)
        while page:
            coming = self._fetchers.submit(lambda: next(pages, None))
            yield from page.get("items") or ()
            page = coming.result()

    def _move_on(self) -> None:
        try:
            self._next = next(self._objects, None)
        except KubeError:
            # Such as a list that has expired. Fetching by name reports an error that lasts.
            self._next = None
