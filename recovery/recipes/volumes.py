"""Writes that would make Kubernetes delete a volume, although they delete no claim themselves."""

import re
from collections.abc import Mapping

from kubernetes.utils.quantity import parse_quantity

from recovery.recipes.context import RecipeContext
from recovery.steps import deletable
from releases.compare.result import Resource
from releases.kube.builtin import CLAIMS
from releases.kube.client import MERGE_PATCH, KubeClient, KubeError, Write
from releases.kube.discovery import ApiResource
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.readiness import assess

_STATEFUL_SETS = ApiResource("apps/v1", "StatefulSet", "statefulsets")


def loss_from_patching(live: Json, after: Json) -> str:
    """Why turning `live` into `after` could destroy data; empty if it could not."""
    if (loss := deletable.loss_from_deleting(after)) and _owners(after) - _owners(live):
        return f"The target gives it an owner. Kubernetes deletes it once that is gone, and {loss}."
    if (after["apiVersion"], after["kind"]) != ("v1", "PersistentVolume"):
        return ""
    old, new = live["spec"], after["spec"]
    policy = new.get("persistentVolumeReclaimPolicy")
    if policy == "Retain" or not value_at(new, ("claimRef", "uid")):
        return ""
    is_released = value_at(live, ("status", "phase")) != "Bound"
    changes_policy = policy != old.get("persistentVolumeReclaimPolicy")
    if (is_released and changes_policy) or new["claimRef"] != old.get("claimRef"):
        return f"No claim would hold it, so the reclaim policy {policy} would destroy its data."
    return ""


def owns_claims(context: RecipeContext, resource: Resource) -> bool | None:
    """Whether any would be deleted with it. None if Refloat may not look."""
    namespace = resource.identity.namespace
    if resource.live is None or not _may_own_claims(resource.identity):
        return False
    if namespace not in context.claim_owners:
        context.claim_owners[namespace] = _claim_owners(context.client, namespace)
    owners = context.claim_owners[namespace]
    return None if owners is None else resource.live["metadata"]["uid"] in owners


def claims_lost_with_hook(client: KubeClient, live: Json) -> str:
    """As a clause; empty if none would go. Those of a Job or a pod are scratch space."""
    identity = Identity.of(live)
    if kinds.kind_of(identity) in kinds.RUN_TO_COMPLETION or not _may_own_claims(identity):
        return ""
    owners = _claim_owners(client, identity.namespace)
    if owners is None and kinds.is_custom(identity):
        return "it may own claims that would go with it, which Refloat may not list"
    return "it owns claims that would go with it" * (live["metadata"]["uid"] in (owners or ()))


def _may_own_claims(identity: Identity) -> bool:
    return bool(identity.namespace) or kinds.is_custom(identity)


def why_no_hook_replaces(client: KubeClient, live: Json) -> str:
    """Why a hook of the same name must not delete this object; empty if it may."""
    identity = Identity.of(live)
    if kinds.kind_of(identity) in deletable.DESTROYS:
        return ""
    if loss := deletable.loss_from_deleting(live) or claims_lost_with_hook(client, live):
        return f"Running the hook would delete {identity}, and {loss}."
    if value_at(live, ("metadata", "annotations", "helm.sh/hook")) is None:
        return f"{identity} exists and is not a hook, and running the hook would delete it."
    is_job = kinds.kind_of(identity) == kinds.JOB
    if is_job and deletable.job_is_active(live) and not assess(live).failed:
        return f"{identity} from another attempt has not finished. Wait for it, or delete it."
    return ""


def _claim_owners(client: KubeClient, namespace: str) -> set[str] | None:
    """An operator's custom resource owns its claims, or the StatefulSet that does."""
    try:
        owners = {uid for it in client.items(CLAIMS.collection(namespace)) for uid in _owners(it)}
        for each in client.items(_STATEFUL_SETS.collection(namespace)) if owners else ():
            if each["metadata"]["uid"] in owners:
                owners |= _owners(each)
    except KubeError as error:
        if error.status != 403:
            raise
        return None
    return owners


def _owners(obj: Json) -> set[str]:
    """Not a pod: its claims are ephemeral volumes, which are meant to go with it."""
    references = obj["metadata"].get("ownerReferences") or ()
    return {value_at(it, ("uid",)) for it in references if value_at(it, ("kind",)) != "Pod"}


def is_intact(claim: Json) -> bool:
    return "deletionTimestamp" not in claim["metadata"]


SIZE = ("spec", "resources", "requests", "storage")


def undersized_claims(
    client: KubeClient, owner: Identity, sizes: Mapping[str, str]
) -> list[tuple[Json, str]]:
    """The StatefulSet's claims, also of pods that are scaled away, each with its due size."""
    claims = list(client.items(CLAIMS.collection(owner.namespace)))
    return [
        (claim, size)
        for template, size in sizes.items()
        for claim in claims
        if re.fullmatch(rf"{re.escape(f'{template}-{owner.name}')}-\d+", claim["metadata"]["name"])
        and size_of(claim) < size_of(with_value({}, SIZE, size))
    ]


def growth(claim: Json, size: str) -> Write:
    metadata = claim["metadata"]
    patch = with_value({"metadata": {"uid": metadata["uid"]}}, SIZE, size)
    path = CLAIMS.path(metadata["namespace"], metadata["name"])
    return Write("PATCH", path, patch, MERGE_PATCH, {"fieldManager": "refloat"})


def size_of(claim: Json) -> float:
    return float(parse_quantity(value_at(claim, SIZE) or "0"))  # type: ignore[no-untyped-call]
