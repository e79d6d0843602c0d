"""Which kinds a cluster serves, and at which paths."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from releases.kube.client import KubeClient, found_in
from releases.kube.identity import Identity, group_of


class BadName(ValueError):
    """A name that would change the meaning of an API path."""


def segment(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise BadName(f"{name!r} is not a valid Kubernetes name")
    return quote(name, safe="")


@dataclass(frozen=True)
class ApiResource:
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True

    def collection(self, namespace: str = "") -> str:
        scope = f"/namespaces/{segment(namespace)}" if self.namespaced and namespace else ""
        return f"{_root(self.api_version)}{scope}/{self.plural}"

    def path(self, namespace: str, name: str) -> str:
        return f"{self.collection(namespace)}/{segment(name)}"

    def path_of(self, identity: Identity) -> str:
        return self.path(identity.namespace, identity.name)


class Discovery:
    """Remembers what it read, so make one for each observation."""

    def __init__(self, client: KubeClient) -> None:
        self._client = client
        self._served: dict[str, dict[str, ApiResource]] = {}

    def find(self, api_version: str, kind: str) -> ApiResource | None:
        return self._kinds(api_version).get(kind)

    def _kinds(self, api_version: str) -> dict[str, ApiResource]:
        if api_version not in self._served:
            read = self._client.read_recent if is_built_in(api_version) else self._client.read
            listing = found_in(read(_root(api_version))) or {}
            self._served[api_version] = {
                each["kind"]: ApiResource(
                    api_version, each["kind"], each["name"], each["namespaced"]
                )
                for each in listing.get("resources") or ()
                if "/" not in each["name"]
            }
        return self._served[api_version]

    def preferred(self, group: str, kind: str) -> ApiResource | None:
        return next((api for api in self._in_group(group) if api.kind == kind), None)

    def by_plural(self, group: str, plural: str) -> ApiResource | None:
        return next((api for api in self._in_group(group) if api.plural == plural), None)

    def _in_group(self, group: str) -> Iterator[ApiResource]:
        """The preferred version first."""
        versions = ["v1"]
        if group:
            listing = self._client.get(f"/apis/{segment(group)}") or {}
            versions = [each["groupVersion"] for each in listing.get("versions") or ()]
        for version in versions:
            yield from self._kinds(version).values()


def is_built_in(api_version: str) -> bool:
    """If so, it is certain: a CRD's group must have a dot."""
    return "." not in group_of(api_version)


def _root(api_version: str) -> str:
    version = segment(api_version.rpartition("/")[2])
    group = group_of(api_version)
    return f"/apis/{segment(group)}/{version}" if group else f"/api/{version}"
