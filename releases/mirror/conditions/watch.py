"""Follows one kind of object, whatever errors the API server gives."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

from releases.kube.builtin import BUILT_IN
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import Discovery
from releases.kube.identity import Identity, Json
from releases.kube.permissions import chart_hint
from releases.kube.watching import ListAndWatch
from releases.workloads import kinds
from releases.workloads.kinds import Kind
from releases.workloads.objects import Object, parse, release_of

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
REFUSED_RETRY_SECONDS = 30.0
_FAILURES_TO_REPORT = 3
_REFUSALS = (403, 404)

Connect = Callable[[], KubeClient]


class KindWatch(ABC):
    """Retries every error itself, so that one kind cannot stop the others."""

    def __init__(
        self, connect: Connect, kind: Kind, namespace: str = "", *, metadata_only: bool
    ) -> None:
        self.kind, self.namespace, self.metadata_only = kind, namespace, metadata_only
        # Whether what it has reported is complete.
        self.current = False
        # The error that keeps it from watching.
        self.error: KubeError | None = None
        self.api = BUILT_IN.get(kind)
        self._connect = connect
        self._failures = 0
        self._client: KubeClient | None = None
        # Helm's records are most of a cluster's Secrets, and have a watch of their own.
        selector = "owner!=helm" if kind in (kinds.SECRET, kinds.CONFIG_MAP) else ""
        self._source = ListAndWatch(self, metadata_only=metadata_only, selector=selector)

    @abstractmethod
    def on_list(self, items: Iterator[Json]) -> None: ...

    @abstractmethod
    def on_event(self, obj: Json, *, deleted: bool) -> None: ...

    @abstractmethod
    def on_status(self) -> None:
        """`current` or `error` has changed."""

    def on_watching(self) -> None:
        self._failures = 0
        self._set_status(current=True, error=None)

    @property
    def resource(self) -> str:
        """As in an RBAC error: `deployments.apps`."""
        return f"{self.api.plural if self.api else self.kind[1]}.{self.kind[0]}".rstrip(".")

    @property
    def status(self) -> int | None:
        """Of the error; 0 for no answer."""
        return self.error.status if self.error else None

    @property
    def is_refused(self) -> bool:
        return self.status in _REFUSALS

    def run(self, ended: threading.Event) -> None:
        while not ended.is_set():
            try:
                client = self._client = self._connect()
                self._source.run(client, self._path(client), ended)
            except KubeError as error:
                ended.wait(self._note_failure(error))
            except (LookupError, TypeError, AttributeError):
                # An aggregated API may answer in any shape.
                ended.wait(self._note_failure(KubeError("The answer is not a list.", 502)))

    def interrupt(self) -> None:
        self._source.interrupt()

    def _path(self, client: KubeClient) -> str:
        try:
            if self.kind not in BUILT_IN:
                self.api = Discovery(client).preferred(*self.kind)
            if self.api:
                return self.api.collection(self.namespace)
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
        if self.status != error.status:
            logger.info("Cannot watch %s: the answer is %s", self.resource, error.status or "lost")
        self._set_status(current=False, error=error)
        return min(RETRY_SECONDS * 2 ** min(self._failures, 8), REFUSED_RETRY_SECONDS)

    def _set_status(self, *, current: bool, error: KubeError | None) -> None:
        before, self.current, self.error = (self.current, self.status), current, error
        if (current, self.status) != before:
            self.on_status()


class ObjectWatch(KindWatch):
    """Reports each object with only what the judge reads. None means that it is gone."""

    def __init__(
        self,
        connect: Connect,
        kind: Kind,
        namespace: str,
        put: Callable[[dict[Identity, Object | None]], None],
        status_changed: Callable[[], None],
    ) -> None:
        has_status = kinds.has_status(Identity(*kind, "", ""))
        super().__init__(connect, kind, namespace, metadata_only=not has_status)
        self._put, self._status_changed = put, status_changed
        self._known: set[Identity] = set()

    def on_list(self, items: Iterator[Json]) -> None:
        listed = {each.identity: each for each in map(self._parse, items)}
        self._put(dict.fromkeys(self._known) | listed)
        self._known = set(listed)

    def on_event(self, obj: Json, *, deleted: bool) -> None:
        found = self._parse(obj)
        (self._known.discard if deleted else self._known.add)(found.identity)
        self._put({found.identity: None if deleted else found})

    def on_status(self) -> None:
        self._status_changed()

    def why_not_watching(self, own_namespace: str) -> str:
        if self.status == 404:
            return f"The cluster does not serve {self.resource}."
        if self.status != 403:
            answer = f"answers {self.status}" if self.status else "does not answer"
            return f"The API server {answer} when Refloat watches {self.resource}."
        where = {"": "the cluster", own_namespace: f"namespace {own_namespace}"}
        namespace = self.namespace if self.api and self.api.namespaced else ""
        place = where.get(namespace, "another namespace that the release uses")
        hint = ""
        if self._client and self.api and namespace in where:
            hint = chart_hint(self._client, [("watch", self.api)], namespace)
        return f"Refloat needs permission to list and watch {self.resource} in {place}{hint}."

    def _parse(self, obj: Json) -> Object:
        name = Identity(*self.kind, obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
        if self.metadata_only:
            return Object(identity=name, release=release_of(obj))
        return parse(obj, name).slim()
