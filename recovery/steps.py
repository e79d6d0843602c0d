"""A step as a value: planning makes it, the digest covers it, execution carries it out."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from releases.compare.result import Resource
from releases.kube.discovery import ApiResource
from releases.kube.identity import Identity, Json


class Operation(StrEnum):
    OPEN_RECORD = "open_record"
    CLOSE_RECORD = "close_record"
    RUN_HOOK = "run_hook"
    AWAIT_HOOK = "await_hook"
    DELETE_LEFTOVER = "delete_leftover"
    CLEAN_UP_HOOK = "clean_up_hook"
    PATCH = "patch"
    CREATE = "create"
    ADOPT = "adopt"
    PRUNE = "prune"
    RECREATE = "recreate"
    LABEL_PODS = "label_pods"
    GROW_CLAIMS = "grow_claims"
    RESTART_PODS = "restart_pods"
    RETIRE_REPLICA_SETS = "retire_replica_sets"
    WAIT = "wait"


@dataclass(frozen=True)
class StepSpec:
    operation: Operation
    description: str
    identity: Identity | None = None
    api: ApiResource | None = None
    # JSON that holds nothing a controller changes by itself, or the digest would never settle.
    arguments: Json = field(default_factory=dict, repr=False)
    irreversible: bool = False
    # Stopping before this step would leave the one before it half done.
    follows_at_once: bool = False
    skipped: bool = False


def step_on(
    resource: Resource,
    operation: Operation,
    description: str,
    *,
    irreversible: bool = False,
    follows_at_once: bool = False,
    **arguments: Any,
) -> StepSpec:
    return StepSpec(
        operation,
        description,
        resource.identity,
        resource.api,
        arguments,
        irreversible=irreversible,
        follows_at_once=follows_at_once,
    )
