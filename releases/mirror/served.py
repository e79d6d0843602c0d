"""Whether the cluster still serves the APIs that a manifest names."""

import time
from collections.abc import Iterable, Iterator
from functools import cached_property

from releases.helm.manifest import Document
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import Discovery
from releases.kube.identity import Json
from releases.mirror.conditions.watch import Connect, KindWatch
from releases.storable import storable

# The objects that add an API to a cluster.
API_KINDS = (
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "APIService"),
)
# Discovery shows a change a little after its object does.
_DISCOVERY_LAG_SECONDS = 12.0
# Every cluster has these, so the list of its groups is not needed for them.
_COMMON_VERSIONS = ("v1", "apps/v1", "batch/v1")


def apis_of(documents: Iterable[Document]) -> str:
    """In the form of `Release.apis`."""
    pairs = {(each.body["apiVersion"], each.body["kind"]) for each in documents}
    lines = {" ".join(storable("_".join(it.split()), 317) for it in pair) for pair in pairs}
    return "\n".join(sorted(lines))


class ApiWatch(KindWatch):
    """Tells when discovery is worth reading again."""

    def __init__(self, connect: Connect, kind: tuple[str, str]) -> None:
        super().__init__(connect, kind, metadata_only=True)
        self._changed_at = time.monotonic()

    @property
    def may_have_changed(self) -> bool:
        return not self.current or time.monotonic() - self._changed_at < _DISCOVERY_LAG_SECONDS

    def on_list(self, items: Iterator[Json]) -> None:
        for _ in items:
            self.on_status()

    def on_event(self, obj: Json, *, deleted: bool) -> None:
        self.on_status()

    def on_status(self) -> None:
        self._changed_at = time.monotonic()


class ServedApis:
    """Reads discovery once and caches it."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._discovery = Discovery(client)
        self._unanswered: set[str] = set()

    def unserved(self, apis: str, before: str) -> str:
        """Where discovery gives no answer, `before` is kept."""
        earlier = before.splitlines()
        return "\n".join(api for api in apis.splitlines() if self._lacks(api, api in earlier))

    def _lacks(self, api: str, before: bool) -> bool:
        version, _, kind = api.partition(" ")
        is_common = version in _COMMON_VERSIONS
        if not (is_common or self._versions) or version in self._unanswered:
            return before
        try:
            is_listed = is_common or version in self._versions
            return not (is_listed and self._discovery.find(version, kind))
        except KubeError:
            self._unanswered.add(version)
            return before

    @cached_property
    def _versions(self) -> set[str]:
        """Empty if the server would not say."""
        groups = self._client.read("/apis").body.get("groups") or ()
        return {each["groupVersion"] for group in groups for each in group["versions"]}
