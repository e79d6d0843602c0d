"""Asks the API server whether it would admit the pods of a template."""

from collections.abc import Callable, Collection

from recovery.predict.facts import Admission
from recovery.predict.podspec import (
    admission_references,
    claim_templates_of,
    items,
    mapping,
    template_of,
)
from releases.kube.builtin import PODS
from releases.kube.client import KubeClient, KubeError, Write
from releases.kube.identity import Identity, Json
from releases.kube.permissions import lacks

# Policies that forbid pods without a controller look only for the reference.
_NO_UID = "00000000-0000-0000-0000-000000000000"


def rehearse_pod(
    client: KubeClient,
    identity: Identity,
    workload: Json,
    *,
    absent: Collection[Identity],
    mask: Callable[[str], str],
) -> Admission:
    """`absent`: objects that do not exist yet. The plan may create them; a rule checks."""
    write = Write("POST", PODS.collection(identity.namespace), _pod(identity, workload, absent))
    try:
        reply = client.rehearse(write)
        if reply.status == 403 and (missing := lacks(client, "create", PODS, identity.namespace)):
            return Admission(unchecked=f"{client.writer_name} lacks {missing}, even for a dry-run")
    except KubeError as error:
        return Admission(unchecked=mask(f"the dry-run got no answer: {error}"))
    if reply.ok:
        return Admission(pod=reply.body)
    # Quota is the last step of admission, so all else has passed. A 404 is a missing namespace.
    if "exceeded quota" in reply.message or reply.status in (404, 409):
        return Admission()
    name = write.body["metadata"]["name"]
    message = mask(reply.message.removeprefix(f'pods "{name}" is forbidden: '))
    if reply.status in (400, 403, 422):
        return Admission(refusal=message)
    return Admission(unchecked=f"the dry-run failed: {message}")


def _pod(identity: Identity, workload: Json, absent: Collection[Identity]) -> Json:
    template = template_of(workload)
    later = {
        field
        for field, needed in admission_references(template, identity.namespace).items()
        if needed in absent
    }
    spec = {key: value for key, value in mapping(template, "spec").items() if key not in later}
    claims = claim_templates_of(workload)
    spec["volumes"] = [it for it in items(spec, "volumes") if mapping(it).get("name") not in claims]
    spec["volumes"] += [{"name": it, "persistentVolumeClaim": {"claimName": it}} for it in claims]
    owner = {
        "apiVersion": workload["apiVersion"],
        "kind": "ReplicaSet" if identity.kind == "Deployment" else identity.kind,
        "name": identity.name,
        "uid": _NO_UID,
        "controller": True,
    }
    metadata = {
        "name": f"{identity.name[:50].rstrip('.-')}-dry-run",
        "labels": mapping(template, "metadata", "labels"),
        "annotations": mapping(template, "metadata", "annotations"),
        "ownerReferences": [] if identity.kind == "Pod" else [owner],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
