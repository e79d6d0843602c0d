"""The requests that write an object as Helm would. Pure: nothing here sends one."""

from dataclasses import dataclass, replace

from releases.compare.objects import essence
from releases.compare.result import Style
from releases.kube.client import APPLY, MERGE_PATCH, Write
from releases.kube.discovery import ApiResource
from releases.kube.identity import Identity, Json
from releases.kube.merge import merge_patch


@dataclass(frozen=True)
class Writes:
    api: ApiResource
    identity: Identity
    style: Style

    @property
    def path(self) -> str:
        return self.api.path_of(self.identity)

    def apply(self, body: Json, *, force: bool = False) -> Write:
        query = {**self._query(), "force": "true" if force else "false"}
        return Write("PATCH", self.path, body, APPLY, query)

    def update(self, live: Json, wanted: Json, *, strict: bool = False) -> Write:
        """Makes `live` into `wanted`. Unlike Helm's own patches it can express any object."""
        patch = merge_patch(essence(live), wanted)
        return Write("PATCH", self.path, patch, MERGE_PATCH, self._query(strict))

    def metadata(self, live: Json, metadata: Json) -> Write:
        write = Write("PATCH", self.path, {"metadata": metadata}, MERGE_PATCH, self._query())
        return guarded(write, live)

    def create(self, body: Json) -> Write:
        return Write(
            "POST", self.api.collection(self.identity.namespace), body, query=self._query()
        )

    def delete(self, propagation: str) -> Write:
        options = {"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": propagation}
        return Write("DELETE", self.path, options)

    def _query(self, strict: bool = False) -> dict[str, str]:
        query = {"fieldManager": self.style.manager}
        return {**query, "fieldValidation": "Strict"} if strict or self.style.server_side else query


def guarded(write: Write, live: Json) -> Write:
    """Applies only to this object as it was read. Dry-runs have no such condition, or a status
    update between the read and the dry-run would look like a refusal."""
    preconditions = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
    metadata = {**write.body.get("metadata", {}), **preconditions}
    return replace(write, body={**write.body, "metadata": metadata})


def deletion(path: str, propagation: str = "Background", **preconditions: str) -> Write:
    options = {"apiVersion": "v1", "kind": "DeleteOptions", "propagationPolicy": propagation}
    return Write("DELETE", path, {**options, "preconditions": preconditions})
