"""Operators built on helm-operator-plugins or operator-sdk. Both own the release's Secrets."""

from collections.abc import Sequence

from releases.controllers.controller import Controller, annotation_switch
from releases.controllers.evidence import ControllerEvidence
from releases.helm.manifest import documents_in
from releases.kube.client import KubeError
from releases.kube.commands import kubectl
from releases.kube.discovery import BadName
from releases.kube.identity import Identity, Json, group_of

_SDK_LABEL = "helm.sdk.operatorframework.io/chart"
_SDK_FINALIZER = "helm.sdk.operatorframework.io/uninstall-release"
_OBJECTS_TO_TRY = 3

_RESUME_WARNING = (
    "The operator deploys what its resource asks for again. If that is still what failed, the "
    "loop starts again: fix the resource, or the operator, first."
)
_LOOPS = "The operator retries and force-rolls-back forever, which makes every plan stale."
_SCALE_UP = "Scale the operator's Deployment back to the replicas that it had."


def find(evidence: ControllerEvidence) -> Controller | None:
    owner = next((it for it in evidence.owners if it.get("controller")), None)
    if owner is None:
        return None
    label = f"{owner['kind']} {owner['name']}"
    try:
        api = evidence.discovery.preferred(group_of(owner["apiVersion"]), owner["kind"])
        obj = (
            evidence.client.get(api.path(evidence.storage_namespace, owner["name"]))
            if api
            else None
        )
    except (KubeError, BadName):
        return _without_switch(label, f"Refloat cannot read {label}. ")
    if not api or not obj or obj["metadata"]["uid"] != owner["uid"]:
        return None
    identity = Identity.of(obj)
    # Both libraries name the release after its custom resource. Any other owner is not written to.
    if identity.name != evidence.name or not _is_custom(identity.group):
        return _without_switch(label, "Refloat knows no switch for it. ")
    if _SDK_FINALIZER in obj["metadata"].get("finalizers", ()) or _has_sdk_label(evidence):
        return Controller(
            name="operator-sdk",
            label=f"an operator-sdk Helm operator ({label})",
            paused=None,
            pause_instructions=f"It has no pause switch. {_scale_down(label)}",
            resume_instructions=_SCALE_UP,
            resume_warning=f"{_RESUME_WARNING} It also deletes every record but the deployed one.",
            if_running="The operator deletes every record that is not deployed, a recovery's too.",
        )
    key = pause_annotation(evidence.pause_annotations, identity)
    if not key:
        return _without_switch(
            label,
            "If the operator has a pause annotation, add "
            f"{identity.group}=ANNOTATION to REFLOAT_PAUSE_ANNOTATIONS and Refloat can set it. ",
        )

    paused = (obj["metadata"].get("annotations") or {}).get(key) == "true"

    def annotate(change: str) -> str:
        resource = f"{api.plural}.{identity.group}"
        return kubectl(
            identity.namespace, "annotate", "--overwrite", resource, identity.name, change
        )

    return Controller(
        name="helm-operator",
        label=f"a Helm operator ({label})",
        paused=paused,
        pause_instructions=f"Annotate its resource: {annotate(f'{key}=true')}.",
        resume_instructions=f"Remove the annotation: {annotate(f'{key}-')}.",
        resume_warning=_RESUME_WARNING,
        if_running=_LOOPS,
        switch=annotation_switch(obj, api, key, is_set=paused),
    )


def pause_annotation(entries: Sequence[str], owner: Identity) -> str:
    """The most specific of `KIND.GROUP=KEY`, `GROUP=KEY` and `KEY`; empty if there is none."""
    parts = (entry.rpartition("=") for entry in entries)
    keys = {scope.strip().lower(): key.strip() for scope, _, key in parts}
    scopes = (f"{owner.kind}.{owner.group}".lower(), owner.group, "")
    return next((keys[scope] for scope in scopes if scope in keys), "")


def _is_custom(group: str) -> bool:
    return "." in group and not group.endswith(".k8s.io")


def _has_sdk_label(evidence: ControllerEvidence) -> bool:
    """operator-sdk labels what it creates, but not in the manifest that it stores."""
    try:
        documents = documents_in(evidence.records[-1].manifest) if evidence.records else ()
        for document in documents[:_OBJECTS_TO_TRY]:
            if live := _live(evidence, document.body):
                return _SDK_LABEL in (live["metadata"].get("labels") or {})
    except (KubeError, BadName):
        pass
    return False


def _live(evidence: ControllerEvidence, body: Json) -> Json | None:
    api, metadata = evidence.discovery.find(body["apiVersion"], body["kind"]), body["metadata"]
    if (
        not api
        or not api.namespaced
        or metadata.get("namespace") not in (None, evidence.storage_namespace)
    ):
        return None
    return evidence.client.get(api.path(evidence.storage_namespace, metadata.get("name") or ""))


def _scale_down(label: str) -> str:
    scale = kubectl("OPERATOR_NAMESPACE", "scale", "deployment", "OPERATOR", "--replicas=0")
    return (
        f"Scale the operator that reconciles {label} to zero, which stops it for all its releases: "
        f"{scale}. If OLM installed it, set the replicas in its ClusterServiceVersion instead."
    )


def _without_switch(label: str, caveat: str) -> Controller:
    return Controller(
        name="helm-operator",
        label=f"a Helm operator ({label})",
        paused=None,
        pause_instructions=f"{caveat}{_scale_down(label)}",
        resume_instructions=_SCALE_UP,
        resume_warning=_RESUME_WARNING,
        if_running=_LOOPS,
    )
