"""Asks the API server whether it would admit the pods of a template."""

from collections.abc import Callable
from dataclasses import dataclass, field

from releases.kube.builtin import PODS
from releases.kube.client import KubeClient, KubeError, Write
from releases.kube.fields import items_at, mapping_at
from releases.kube.identity import Identity, Json
from releases.kube.permissions import lacks
from releases.workloads.templates import PodTemplate

# Policies that forbid pods without a controller look only for the reference.
_NO_UID = "00000000-0000-0000-0000-000000000000"


@dataclass(frozen=True)
class Admission:
    """The answer to a template, sent as a Pod in a dry-run."""

    # Never a full quota: whether there is room depends on which pods stop first.
    refusal: str = field(default="", repr=False)
    over_quota: str = field(default="", repr=False)
    # Why there is no answer.
    unchecked: str = field(default="", repr=False)
    # With the defaults and sidecars that admission adds.
    pod: PodTemplate | None = None


def rehearse_pod(
    client: KubeClient,
    workload: Identity,
    template: PodTemplate,
    *,
    comes_first: Callable[[Identity], bool],
    mask: Callable[[str], str] = str,
) -> Admission:
    """`comes_first`: whether an object that does not exist yet may by then."""
    body = _pod(workload, template, comes_first)
    try:
        reply = client.rehearse(Write("POST", PODS.collection(workload.namespace), body))
        if reply.status == 403 and (missing := lacks(client, "create", PODS, workload.namespace)):
            return Admission(unchecked=f"{client.writer_name} lacks {missing}, even for a dry-run")
    except KubeError as error:
        return Admission(unchecked=mask(f"the dry-run got no answer: {error}"))
    if reply.ok:
        return Admission(pod=PodTemplate.of(reply.body))
    message = mask(reply.message.removeprefix(f'pods "{body["metadata"]["name"]}" is forbidden: '))
    # Quota is the last step of admission, so all else has passed.
    if "exceeded quota" in reply.message:
        return Admission(over_quota=message)
    # A 404 is a missing namespace.
    if reply.status in (404, 409):
        return Admission()
    if reply.status in (400, 403, 422):
        return Admission(refusal=message)
    return Admission(unchecked=f"the dry-run failed: {message}")


def spec_without(template: PodTemplate, comes_first: Callable[[Identity], bool]) -> Json:
    """Less its references to what does not exist yet, but will by then."""
    later = {key for key, needed in template.admission_needs.items() if comes_first(needed)}
    return {key: value for key, value in template.spec.items() if key not in later}


def _pod(
    workload: Identity, template: PodTemplate, comes_first: Callable[[Identity], bool]
) -> Json:
    spec, claims = spec_without(template, comes_first), template.claim_templates
    volumes = [it for it in items_at(spec, "volumes") if mapping_at(it).get("name") not in claims]
    volumes += [{"name": it, "persistentVolumeClaim": {"claimName": it}} for it in claims]
    owner = {
        "apiVersion": f"{workload.group}/v1".lstrip("/"),
        "kind": "ReplicaSet" if workload.kind == "Deployment" else workload.kind,
        "name": workload.name or "generated",
        "uid": _NO_UID,
        "controller": True,
    }
    metadata = {
        "name": f"{workload.name[:50].rstrip('.-') or 'pod'}-dry-run",
        "labels": mapping_at(template.raw, "metadata", "labels"),
        "annotations": mapping_at(template.raw, "metadata", "annotations"),
        "ownerReferences": [] if workload.kind == "Pod" else [owner],
    }
    spec["volumes"] = volumes
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
