"""Brings one release's rows up to date. Everything that writes the mirror goes through here.

A listing or an event only says where to look: what is saved was fetched after the rows were
loaded, and is saved only if nobody else has written them since. So any number of readers may run
side by side, and none can bring back an older state. A record that was read ahead is older than
that, so it is used only for a release that has no rows yet.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from itertools import chain

from django.utils import timezone

from releases.helm.storage import Storage
from releases.kube.client import KubeClient
from releases.kube.identity import Json
from releases.mirror.commits import without_waiting_for_the_disk
from releases.mirror.read_ahead import ReadAhead
from releases.mirror.rows import ConcurrentWrite, ReleaseRows
from releases.mirror.served import ServedApis
from releases.models import DAMAGED, Cluster

# Revision numbers, each with the resourceVersion that was seen, or GONE.
SeenVersions = Mapping[int, str]
GONE = ""

BATCH = 50
FETCHES_AT_ONCE = 4
ATTEMPTS = 10


class Reconciler:
    def __init__(self, cluster: Cluster, client: KubeClient) -> None:
        self.cluster, self.client = cluster, client
        self.served = ServedApis(client)
        self._fetchers = ThreadPoolExecutor(FETCHES_AT_ONCE, thread_name_prefix="fetch")
        self._ahead = ReadAhead(client, self._fetchers)

    def close(self) -> None:
        self._fetchers.shutdown(wait=False, cancel_futures=True)

    def reconcile(
        self, namespace: str, name: str, seen: SeenVersions, *, quiet: bool, ahead: bool = False
    ) -> SeenVersions:
        """Reads the newest BATCH revisions that differ from `seen`, and returns the others."""
        for _ in range(ATTEMPTS - 1):
            with suppress(ConcurrentWrite):
                return self._attempt(namespace, name, seen, quiet, ahead)
        return self._attempt(namespace, name, seen, quiet, ahead)

    def reconcile_whole(
        self, namespace: str, name: str, seen: SeenVersions, *, quiet: bool, ahead: bool = False
    ) -> None:
        while seen := self.reconcile(namespace, name, seen, quiet=quiet, ahead=ahead):
            pass

    def _attempt(
        self, namespace: str, name: str, seen: SeenVersions, quiet: bool, ahead: bool
    ) -> SeenVersions:
        rows = ReleaseRows(self.cluster, namespace, name)
        release = rows.release
        held = {number: each.resource_version for number, each in rows.stored.items()}
        seen = {number: GONE for number in held if held[number] == DAMAGED} | dict(seen)
        differing = sorted((it for it in seen if seen[it] != held.get(it, GONE)), reverse=True)
        batch, rest = differing[:BATCH], {number: seen[number] for number in differing[BATCH:]}

        cached: dict[int, Json] = {}
        if ahead and batch and release.pk is None:
            cached = self._ahead.take(release.storage, name, {it: seen[it] for it in batch})
        missing = [number for number in batch if number not in cached]
        newest_first = sorted(cached.items(), reverse=True)
        for number, obj in chain(newest_first, self._fetch(release.storage, name, missing)):
            rows.add_record(number, obj, timezone.now())
        if rows.may_be_reinstalled:
            for number, obj in self._fetch(release.storage, name, sorted(held.keys() - batch)):
                rows.add_record(number, obj, timezone.now())
        if not rows.changed and (seen or release.pk is None):
            return rest

        now = timezone.now()
        rows.merge(now)
        if unserved := self.served.unserved(release.apis, release.unserved):
            # The kind may have been installed since discovery was last read.
            self.served = ServedApis(self.client)
            unserved = self.served.unserved(release.apis, release.unserved)
        release.unserved = unserved
        rows.update_health(now)
        with without_waiting_for_the_disk() if cached else nullcontext():
            rows.save(now, quiet=quiet)
        return rest

    def _fetch(
        self, storage: Storage, name: str, numbers: Sequence[int]
    ) -> Iterator[tuple[int, Json | None]]:
        def fetch(number: int) -> tuple[int, Json | None]:
            obj = self.client.get(storage.path(name, number))
            # Taking the label off is a common way to hide a record from Helm.
            owned = obj and (obj["metadata"].get("labels") or {}).get("owner") == "helm"
            return number, obj if owned else None

        each: Callable[..., Iterator[tuple[int, Json | None]]]
        each = self._fetchers.map if len(numbers) > 1 else map
        for start in range(0, len(numbers), 4 * FETCHES_AT_ONCE):
            yield from each(fetch, numbers[start : start + 4 * FETCHES_AT_ONCE])
