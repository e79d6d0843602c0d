"""A step as a value: planning makes it, the digest covers it, execution carries it out."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict

from recovery.steps.approved import ApprovedState
from releases.compare.result import Resource
from releases.kube.discovery import ApiResource
from releases.kube.identity import Identity, Json


class StepSpec(BaseModel):
    """Fields may hold secrets. Those in the digest must hold nothing that a controller changes
    by itself, or every plan would go stale."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    # Fields that follow from the others, or that are only words.
    not_in_digest: ClassVar[frozenset[str]] = frozenset()

    operation: str
    identity: Identity | None = None
    # Stopping before this step would leave the one before it half done.
    follows_at_once: bool = False
    skipped: bool = False

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    def listed_as(self) -> str:
        """The operation's name in the API."""
        return self.operation

    @property
    def irreversible(self) -> bool:
        return False

    @property
    def writes(self) -> bool:
        return not self.skipped

    @property
    def body(self) -> Json | None:
        """What it creates, for the approver to read."""
        return None

    def digest_content(self) -> Json:
        # Without defaults, so that a new optional field makes no open plan stale.
        left_out: dict[str, Any] = {"before": {"replicas"}} | dict.fromkeys(
            self.not_in_digest, True
        )
        content = self.model_dump(exclude=left_out, exclude_defaults=True)
        return {**content, "operation": self.operation}

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return [("identity", self.identity)]


class ObjectStep(StepSpec):
    identity: Identity
    api: ApiResource

    @classmethod
    def on(cls, resource: Resource, **fields: Any) -> Self:
        assert resource.api is not None
        return cls(identity=resource.identity, api=resource.api, **fields)

    @property
    def path(self) -> str:
        return self.api.path_of(self.identity)

    @property
    def collection(self) -> str:
        return self.api.collection(self.identity.namespace)


class ConditionalStep(ObjectStep):
    """Changes or deletes an object, but only while that is as the approver saw it."""

    before: ApprovedState

    @classmethod
    def on(cls, resource: Resource, **fields: Any) -> Self:
        return super().on(resource, **{"before": ApprovedState.of(resource), **fields})


class DeletingStep(ConditionalStep):
    """It has nothing to do if someone else has deleted the object."""

    @property
    def irreversible(self) -> bool:
        return True
