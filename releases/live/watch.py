"""Lists one kind of object, then watches it."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from releases.kube.client import KubeClient, KubeError, Watch
from releases.kube.discovery import ApiResource, Discovery
from releases.kube.identity import Identity, Json
from releases.live import objects
from releases.live.objects import Kind, State

logger = logging.getLogger(__name__)

# A watch can miss changes, for example when etcd is restored.
RELIST_SECONDS = 3600.0
RETRY_SECONDS = 2.0
REFUSED_RETRY_SECONDS = 30.0
_FAILURES_TO_REPORT = 3
_REFUSALS = (403, 404)
# Whole objects are large, and a page is held in memory at once.
_PAGE_SIZE = "200"

_BUILT_IN = {
    objects.DEPLOYMENT: ApiResource("apps/v1", "Deployment", "deployments"),
    objects.STATEFUL_SET: ApiResource("apps/v1", "StatefulSet", "statefulsets"),
    objects.DAEMON_SET: ApiResource("apps/v1", "DaemonSet", "daemonsets"),
    objects.SERVICE: ApiResource("v1", "Service", "services"),
    objects.SLICE: ApiResource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices"),
    objects.CLAIM: ApiResource("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
}

Connect = Callable[[], KubeClient]


class KindWatch(ABC):
    """Retries every error itself, so that one kind cannot stop the others."""

    metadata_only = False

    def __init__(self, connect: Connect, kind: Kind, namespace: str = "") -> None:
        self.kind, self.namespace = kind, namespace
        # Whether what it has reported is complete.
        self.current = False
        # The status of the error that keeps it from watching; 0 for no answer.
        self.error: int | None = None
        self._connect = connect
        self._api = _BUILT_IN.get(kind)
        self._watch: Watch | None = None
        self._failures = 0

    @abstractmethod
    def on_list(self, items: Iterator[Json]) -> None: ...

    @abstractmethod
    def on_event(self, obj: Json, *, deleted: bool) -> None: ...

    @abstractmethod
    def on_status(self) -> None:
        """`current` or `error` has changed."""

    @property
    def resource(self) -> str:
        """As in an RBAC error: `deployments.apps`."""
        return f"{self._api.plural if self._api else self.kind[1]}.{self.kind[0]}".rstrip(".")

    @property
    def is_refused(self) -> bool:
        return self.error in _REFUSALS

    def run(self, ended: threading.Event) -> None:
        while not ended.is_set():
            try:
                self._list_and_watch(ended)
            except KubeError as error:
                ended.wait(self._note_failure(error))
            except (LookupError, TypeError, AttributeError):
                # An aggregated API may answer in any shape.
                ended.wait(self._note_failure(KubeError("The answer is not a list.", 502)))

    def interrupt(self) -> None:
        if watch := self._watch:
            watch.interrupt()

    def _list_and_watch(self, ended: threading.Event) -> None:
        client = self._connect()
        path = self._path(client)
        version = ""

        def items() -> Iterator[Json]:
            nonlocal version
            for page in client.pages(path, metadata_only=self.metadata_only, limit=_PAGE_SIZE):
                version = page["metadata"]["resourceVersion"]
                yield from page.get("items") or ()
            if not version:
                raise KubeError("It is not served.", 404)

        self.on_list(items())
        relist_at = time.monotonic() + RELIST_SECONDS
        while not ended.is_set() and (began := time.monotonic()) < relist_at:
            self._watch = client.watch(path, version, metadata_only=self.metadata_only)
            self._failures = 0
            # Only now: a list is soon out of date if the watch is refused.
            self._set_status(current=True, error=None)
            if ended.is_set():
                self.interrupt()
            for event in self._watch:
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    self.on_event(event["object"], deleted=event["type"] == "DELETED")
            # A proxy that ends every watch at once must not be asked in a tight loop.
            ended.wait(began + 1 - time.monotonic())

    def _path(self, client: KubeClient) -> str:
        try:
            if self.kind not in _BUILT_IN:
                self._api = Discovery(client).preferred(*self.kind)
            if self._api:
                return self._api.collection(self.namespace)
        except ValueError:
            pass  # A manifest can name a group or a namespace that cannot exist.
        raise KubeError("It is not served.", 404)

    def _note_failure(self, error: KubeError) -> float:
        """Returns how long to wait."""
        if error.status == 410:
            return 0.2
        self._failures += 1
        if error.status not in _REFUSALS and self._failures < _FAILURES_TO_REPORT:
            self._set_status(current=False, error=self.error)
            return RETRY_SECONDS
        if self.error != error.status:
            logger.info("Cannot watch %s: the answer is %s", self.resource, error.status or "lost")
        self._set_status(current=False, error=error.status)
        return min(RETRY_SECONDS * 2 ** min(self._failures, 8), REFUSED_RETRY_SECONDS)

    def _set_status(self, *, current: bool, error: int | None) -> None:
        if (current, error) != (self.current, self.error):
            self.current, self.error = current, error
            self.on_status()


class StateWatch(KindWatch):
    """Reduces each object as it arrives. A state of None means that the object is gone."""

    def __init__(
        self,
        connect: Connect,
        kind: Kind,
        namespace: str,
        put: Callable[[dict[Identity, State | None]], None],
        status_changed: Callable[[], None],
    ) -> None:
        super().__init__(connect, kind, namespace)
        self._put, self._status_changed = put, status_changed
        self._known: set[Identity] = set()

    def on_list(self, items: Iterator[Json]) -> None:
        listed = {self._identity(it): objects.reduce(self.kind, it) for it in items}
        self._put(dict.fromkeys(self._known) | listed)
        self._known = set(listed)

    def on_event(self, obj: Json, *, deleted: bool) -> None:
        identity = self._identity(obj)
        (self._known.discard if deleted else self._known.add)(identity)
        self._put({identity: None if deleted else objects.reduce(self.kind, obj)})

    def on_status(self) -> None:
        self._status_changed()

    def why_not_watching(self, own_namespace: str) -> str:
        if self.error == 404:
            return f"The cluster does not serve {self.resource}."
        if self.error != 403:
            answer = f"answers {self.error}" if self.error else "does not answer"
            return f"The API server {answer} when Refloat watches {self.resource}."
        where = {"": "the cluster", own_namespace: f"namespace {own_namespace}"}
        place = where.get(self.namespace, "another namespace that the release uses")
        return f"Refloat needs permission to list and watch {self.resource} in {place}."

    def _identity(self, obj: Json) -> Identity:
        return Identity(*self.kind, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
