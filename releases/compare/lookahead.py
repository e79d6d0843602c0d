"""What would go wrong after a create that passes its dry-run: with its pods, claims or address."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from releases.compare.context import CompareContext
from releases.compare.services import address_refusal
from releases.kube.builtin import CLAIMS, STORAGE_CLASSES, VOLUMES
from releases.kube.client import KubeError, Reply, Write
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json
from releases.kube.permissions import lacks
from releases.kube.quantity import amount
from releases.snapshots.admission import Admission, rehearse_pod
from releases.snapshots.reading import SnapshotReader
from releases.workloads import kinds
from releases.workloads.templates import PodTemplate


@dataclass(frozen=True, repr=False)
class Prediction:
    # Why the real create would be refused.
    refusal: str = ""
    # Why it would be accepted and then not work.
    hazard: str = ""
    unchecked: tuple[str, ...] = ()


def look_ahead(
    context: CompareContext, identity: Identity, body: Json, live: Json | None
) -> Prediction:
    hazards, unchecked = [], []
    for what, check in (("pods", _pod_hazard), ("claims", _claim_hazard)):
        try:
            hazards.append(check(context, identity, body, live))
        except KubeError as error:
            unchecked.append(f"Whether its {what} would be admitted was not checked: {error}")
    hazard = " ".join(filter(None, hazards))
    return Prediction(address_refusal(context, body, live), hazard, tuple(unchecked))


def pod_refusal(
    context: CompareContext, identity: Identity, body: Json, comes_first: Callable[[Identity], bool]
) -> str:
    """Why the pods of a workload would be refused; empty if not, or if that cannot be checked."""
    admission = _admission(context, identity, body, comes_first)
    why = admission.refusal or admission.over_quota
    return why and f"its pods would be refused: {why}"


def _admission(
    context: CompareContext, identity: Identity, body: Json, comes_first: Callable[[Identity], bool]
) -> Admission:
    template = PodTemplate.of(body, identity.namespace)
    # A Pod has a dry-run of its own, and a CronJob starts none now.
    if not template.spec or kinds.kind_of(identity) in (kinds.POD, kinds.CRON_JOB):
        return Admission()
    return rehearse_pod(context.client, identity, template, comes_first=comes_first)


def _pod_hazard(context: CompareContext, identity: Identity, body: Json, live: Json | None) -> str:
    admission = _admission(context, identity, body, context.inventory.renders)
    if admission.unchecked:
        raise KubeError(f"{admission.unchecked.rstrip('.')}.", 403)
    if why := admission.refusal or admission.over_quota:
        return f"Its pods would be refused: {why}"
    return (
        _room_beside_old_pods(context, identity, body, live, admission.pod) if admission.pod else ""
    )


def _room_beside_old_pods(
    context: CompareContext, identity: Identity, body: Json, live: Json | None, pod: PodTemplate
) -> str:
    """A label that changes its value makes all the new pods run before an old one stops."""
    labels = ("spec", "selector", "matchLabels")
    old, new = value_at(live, labels) or {}, value_at(body, labels) or {}
    if identity.kind != "Deployment" or all(old.get(key, new[key]) == new[key] for key in new):
        return ""
    count = value_at(body, ("spec", "replicas")) or value_at(live, ("spec", "replicas")) or 0
    for quota in SnapshotReader(context.client).quotas_in(identity.namespace):
        for name, limit in () if quota.is_scoped else quota.hard.items():
            free = (amount(limit) or 0) - (amount(quota.used.get(name)) or 0)
            if (needed := pod.usage(name) * count) and needed > free:
                return (
                    f"The quota {quota.identity.name} has no room ({name}) "
                    f"for {count} new pods beside the old ones."
                )
    return ""


def _claim_hazard(
    context: CompareContext, identity: Identity, body: Json, live: Json | None
) -> str:
    templates = _claim_templates(body)
    is_claim = (identity.group, identity.kind) == ("", CLAIMS.kind)
    in_use = [_class_of(each) for each in (live, *_claim_templates(live))]
    for claim in [body] if is_claim else templates:
        name = _class_of(claim)
        if name and name not in in_use and not _can_bind(context, str(name)):
            return f"The StorageClass {name} does not exist, so its claims would never be bound."
    for template in templates:
        # Old servers do not validate templates. A quota is no matter: the claims mostly exist.
        reply = _rehearse_claim(context, identity, value_at(template, ("spec",)))
        if reply.status in (400, 422):
            return f"Its claims would be refused: {reply.message}"
    return ""


def _class_of(claim: Json | None) -> Any:
    return value_at(claim, ("spec", "storageClassName"))


def _can_bind(context: CompareContext, name: str) -> bool:
    rendered = (entry.desired for entry in context.inventory.entries.values())
    return (
        context.inventory.renders(Identity("storage.k8s.io", STORAGE_CLASSES.kind, "", name))
        or any(
            _class_of(each) == name for each in rendered if each and each["kind"] == VOLUMES.kind
        )
        or any(
            each["metadata"]["name"] == name
            for each in context.client.items(STORAGE_CLASSES.collection())
        )
        # Volumes made by hand need no class object.
        or any(_class_of(each) == name for each in context.client.items(VOLUMES.collection()))
    )


def _claim_templates(workload: Json | None) -> list[Json]:
    if workload is None or workload["apiVersion"] != "apps/v1":
        return []
    return list(value_at(workload, ("spec", "volumeClaimTemplates")) or ())


def _rehearse_claim(context: CompareContext, owner: Identity, spec: Any) -> Reply:
    metadata = {"name": f"{owner.name[:50].rstrip('.-') or 'claim'}-dry-run"}
    body = {
        "apiVersion": CLAIMS.api_version,
        "kind": CLAIMS.kind,
        "metadata": metadata,
        "spec": spec,
    }
    reply = context.client.rehearse(Write("POST", CLAIMS.collection(owner.namespace), body))
    if reply.status == 403 and (
        missing := lacks(context.client, "create", CLAIMS, owner.namespace)
    ):
        raise KubeError(f"{context.client.writer_name} lacks {missing}.", 403)
    if not reply.ok and reply.status not in (400, 403, 422):
        raise KubeError(reply.message, reply.status)
    return reply
