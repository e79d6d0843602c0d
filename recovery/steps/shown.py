"""What a plan showed its approver, as data that the cluster is compared with after the run."""

from pydantic import BaseModel, ConfigDict, Field

from releases.kube.discovery import ApiResource
from releases.kube.identity import Identity, Json


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


class ShownObject(_Value):
    identity: Identity
    api: ApiResource
    # Of the live object when the plan was proposed; empty if there was none.
    uid: str
    # Less what controllers change by themselves. None if it is deleted.
    state: Json | None = Field(repr=False)
    # False for a document that the server has yet to fill with defaults.
    has_defaults: bool = True


class ShownPods(_Value):
    workload: Identity
    # Names by UID.
    replaced: dict[str, str]
    kept: dict[str, str]
    # How many pods start.
    new: int


class SecretChange(_Value):
    """Only for those who may reveal secrets: anyone else could test a guess with it."""

    identity: Identity
    # Paths of the supplied secret values that differ from the live ones, and of those that do not.
    changed: tuple[str, ...]
    same: tuple[str, ...]


class Shown(_Value):
    objects: tuple[ShownObject, ...] = ()
    pods: tuple[ShownPods, ...] = ()
    secrets: tuple[SecretChange, ...] = ()
