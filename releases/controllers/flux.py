"""Flux's helm-controller."""

import hashlib
import re
from contextlib import suppress

import durationpy

from releases.controllers.controller import Controller, Switch
from releases.controllers.evidence import ControllerEvidence
from releases.helm.record import Record
from releases.kube.client import KubeError
from releases.kube.commands import command
from releases.kube.fields import mapping_at, value_at
from releases.kube.identity import Identity, Json
from releases.workloads.documents import documents_of

GROUP = "helm.toolkit.fluxcd.io"
# The one manager whose fields Flux's kustomize-controller does not take back.
MANAGER = "flux-client-side-apply"
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")


def find(evidence: ControllerEvidence) -> Controller | None:
    marks = ((record, _origin(record)) for record in reversed(evidence.records))
    marked, origin = next((it for it in marks if it[1]), (None, None))
    if origin is None:
        return None
    namespace, name = origin
    try:
        api = evidence.discovery.preferred(GROUP, "HelmRelease")
        obj = evidence.client.get(api.path(namespace, name)) if api else None
    except KubeError as error:
        why = f": {str(error).rstrip('.')}" if error.status == 403 else ""
        return _controller(namespace, name, f"Refloat cannot read it{why}. ")
    if api and obj and _is_for_release(obj, evidence):
        on, off = ({"spec": {"suspend": value}} for value in (True, None))
        paused = bool(obj["spec"].get("suspend"))
        switch = Switch(Identity.of(obj), api, obj["metadata"]["uid"], on, off, paused, MANAGER)
        return _controller(namespace, name, switch=switch, spec=obj["spec"])
    if marked is not evidence.records[-1]:
        return None
    return _controller(
        namespace,
        name,
        "No HelmRelease of that name in this cluster is for this release: "
        "it is in a management cluster, or gone. ",
    )


def _timeout(spec: Json | None) -> int | None:
    """The longest one: each action can have its own."""
    seconds = []
    for action in ((), ("install",), ("upgrade",), ("rollback",)):
        if text := value_at(spec, (*action, "timeout")):
            with suppress(ValueError):
                seconds.append(int(durationpy.from_str(str(text)).total_seconds()))
    return max(seconds, default=None)


def _origin(record: Record) -> tuple[str, str] | None:
    """The namespace and name of the HelmRelease, with which Flux labels every object."""
    if f"{GROUP}/name" not in record.manifest:
        return None
    for body in documents_of(record, record.namespace).values():
        namespace, name = (
            value_at(body, ("metadata", "labels", f"{GROUP}/{key}"))
            for key in ("namespace", "name")
        )
        if all(isinstance(it, str) and _NAME.fullmatch(it) for it in (namespace, name)):
            return namespace, name
    return None


def release_name_of(obj: Json) -> str:
    """The Helm release that a HelmRelease is for."""
    spec = mapping_at(obj, "spec")
    parts = (spec.get("targetNamespace"), value_at(obj, ("metadata", "name")))
    name = str(spec.get("releaseName") or "-".join(map(str, filter(None, parts))))
    return (
        name if len(name) <= 53 else f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    )


def _is_for_release(obj: Json, evidence: ControllerEvidence) -> bool:
    """The labels can be forged, so the HelmRelease must name the release too."""
    spec, metadata = obj.get("spec") or {}, obj["metadata"]
    target = spec.get("targetNamespace")
    return bool(
        not spec.get("kubeConfig")
        and release_name_of(obj) == evidence.name
        and (target or metadata["namespace"]) == evidence.namespace
        and (spec.get("storageNamespace") or metadata["namespace"]) == evidence.storage_namespace
    )


def _controller(
    namespace: str,
    name: str,
    caveat: str = "",
    switch: Switch | None = None,
    spec: Json | None = None,
) -> Controller:
    def flux(verb: str) -> str:
        return command("flux", verb, "helmrelease", name, "-n", namespace)

    return Controller(
        name="flux",
        label=f"Flux (HelmRelease {namespace}/{name})",
        paused=switch.is_set if switch else None,
        pause_instructions=f"{caveat}Suspend the HelmRelease: {flux('suspend')}.",
        resume_instructions=f"Resume the HelmRelease: {flux('resume')}.",
        resume_warning=_resume_warning(spec),
        if_running="Flux marks a pending revision as failed at once, and upgrades over a recovery.",
        switch=switch,
        timeout=_timeout(spec),
    )


def _resume_warning(spec: Json | None) -> str:
    """`spec` is None if the HelmRelease cannot be read."""
    setting = "spec.upgrade.remediation.strategy"
    uninstalls = ""
    if spec is None:
        uninstalls = f" If {setting} is uninstall, Flux then uninstalls the release."
    elif value_at(spec, ("upgrade", "remediation", "strategy")) == "uninstall":
        uninstalls = (
            f" Its {setting} is uninstall, so Flux can then uninstall the release and delete its "
            "claims: change that first."
        )
    return (
        "Flux upgrades over any revision that it did not write, so resuming deploys what the "
        "HelmRelease asks for again. If that is still what failed, fix or revert it first. Flux "
        "also clears its history then, so if that upgrade fails, it has no revision to roll back "
        f"to.{uninstalls} Flux always forces conflicts: it takes back a field that a recovery left "
        "to another manager."
    )
