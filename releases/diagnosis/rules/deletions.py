"""Causes in which something that the release needs is being deleted, and what blocks that."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise

from releases.diagnosis.attempts import has_failed
from releases.diagnosis.catalogue import Code, listing, title_of
from releases.diagnosis.cause import Cause, Evidence
from releases.diagnosis.inputs import DiagnosisInputs
from releases.diagnosis.rule import Rank, Rule
from releases.diagnosis.rules.refusals import helm_message
from releases.kube.builtin import CLAIMS, NAMESPACES
from releases.kube.client import KubeError
from releases.kube.commands import kubectl
from releases.kube.discovery import BadName, Discovery
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.documents import documents_of
from releases.workloads.objects import Claim, Volume

MAX_NAMED = 5
# How the namespace controller lists what is left, as in "configmaps. has 1 resource instances".
_REMAINING = re.compile(r"([a-z0-9-]+)\.([a-z0-9.-]*) has \d+ resource")
_RETAIN = '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}'


def causes(inputs: DiagnosisInputs) -> list[Cause]:
    """Claims come first: their data can still be saved."""
    namespaces = inputs.terminating_namespaces
    others = [
        _object_cause(inputs, live)
        for resource, live in inputs.present
        if "deletionTimestamp" in live["metadata"]
        and resource.identity.kind not in (NAMESPACES.kind, CLAIMS.kind)
        and resource.identity.namespace not in namespaces
    ]
    # Also claims that are not in the manifest, such as a StatefulSet's.
    claims = (
        it for it in inputs.snapshot.objects.values() if isinstance(it, Claim) and it.terminating
    )
    return [
        *(_claim_cause(inputs, each) for each in sorted(claims, key=lambda it: it.identity)),
        *(_namespace_cause(inputs, each) for each in namespaces.values()),
        *others[:MAX_NAMED],
    ]


RULE = Rule(Rank.DELETIONS, causes)


def _key(inputs: DiagnosisInputs, identity: Identity) -> str:
    return next((it.key for it in inputs.comparison.resources if it.identity == identity), "")


def _object_cause(inputs: DiagnosisInputs, live: Json) -> Cause:
    identity, finalizers = Identity.of(live), live["metadata"].get("finalizers") or ()
    blocked = f"is blocked by the finalizer {listing(finalizers)}" if finalizers else "is under way"
    look = kubectl(identity.namespace, "describe", identity.kind.lower(), identity.name)
    return Cause(
        code=Code.BEING_DELETED.value,
        title=title_of(Code.BEING_DELETED, str(identity)),
        detail=f"Its deletion {blocked}, and cannot be undone. Helm does not create it again.",
        fix=f"Let that finish, then recover the release, which creates it. See more with {look}.",
        resource_key=_key(inputs, identity),
    )


def _claim_cause(inputs: DiagnosisInputs, claim: Claim) -> Cause:
    identity, volume, snapshot = claim.identity, claim.volume, inputs.snapshot
    bound = (
        snapshot.get(Identity(*kinds.VOLUME, "", volume), Volume) if inputs.may_see("") else None
    )
    near = snapshot.pods.get(identity.namespace, ())
    holders = [pod.name for pod in near if identity.name in pod.spec.claims.values()]
    detail = "Its deletion cannot be undone. " + (
        f"It lasts only until the last pod that uses it stops ({listing(holders)}), and no new "
        "pod can use it."
        if holders
        else f"It is blocked by the finalizer {listing(claim.finalizers)}."
    )
    rebind = (
        f"Once the claim is gone, remove spec.claimRef from the volume {volume}, and create the "
        f"claim again with volumeName: {volume}."
    )
    title = title_of(Code.BEING_DELETED, str(identity))
    if not volume:
        fix = "It has no volume, so no data is lost. Once it is gone, recover the release."
    elif bound and bound.is_retained:
        detail += f" Its volume, {volume}, is set to Retain, so the data stays."
        fix = rebind
    else:
        title += ", and its data is at risk"
        certain = "is destroyed" if bound else "is destroyed, unless it is set to Retain,"
        detail += f" Then its volume, {volume}, {certain} with all its data."
        retain = kubectl("", "patch", "pv", volume, "-p", _RETAIN)
        fix = f"Do not stop any pod yet. First set the volume to Retain: {retain}. {rebind}"
    return Cause(Code.BEING_DELETED.value, title, detail, fix, resource_key=_key(inputs, identity))


def _namespace_cause(inputs: DiagnosisInputs, namespace: Json) -> Cause:
    name = namespace["metadata"]["name"]
    conditions = value_at(namespace, ("status", "conditions")) or ()
    reports = [it.get("message", "") for it in conditions if it.get("status") == "True"]
    said = inputs.mask("\n".join(reports)) if inputs.may_see(name) else ""
    blocking = list(islice(_blocking_objects(inputs, name, said), MAX_NAMED))
    detail = "Nothing can be created in it, and its deletion cannot be undone."
    if dropped := _dropped_by(inputs, name):
        detail = f"Revision {dropped} no longer renders it, so Helm deleted it. {detail}"
    if blocking:
        detail += f" The deletion is blocked by {listing(blocking, MAX_NAMED)}."
    elif said:
        detail += f" The deletion is blocked: {'. '.join(said.splitlines())}."
    look = kubectl("", "describe", "namespace", name)
    evidence = [
        helm_message(each) for each in inputs.history.failures if each.is_about_namespace(name)
    ]
    return Cause(
        code=Code.NAMESPACE_TERMINATING.value,
        title=title_of(Code.NAMESPACE_TERMINATING, blamed=name),
        detail=detail,
        fix=(
            "Let the controller behind each finalizer finish, or remove a finalizer whose "
            f"controller is gone. See what is left with {look}. Once the namespace is gone, create "
            "it again, or go back to a revision that renders it."
        ),
        resource_key=_key(inputs, Identity.of(namespace)),
        evidence=(*evidence, *([Evidence(label="Its status", text=said)] if said else ())),
    )


def _blocking_objects(inputs: DiagnosisInputs, namespace: str, report: str) -> Iterator[str]:
    discovery = Discovery(inputs.client)
    for plural, group in _REMAINING.findall(report):
        with suppress(KubeError, BadName):
            if (api := discovery.by_plural(group, plural)) is None:
                continue
            page = next(inputs.client.pages(api.collection(namespace), metadata_only=True), {})
            for metadata in (each["metadata"] for each in page.get("items") or ()):
                if finalizers := metadata.get("finalizers"):
                    yield f"the finalizer {listing(finalizers)} on {api.kind} {metadata['name']}"


def _dropped_by(inputs: DiagnosisInputs, name: str) -> int | None:
    worked = [each for each in inputs.history.records if not has_failed(each)][-MAX_NAMED:]
    renders = [
        any((it.kind, it.name) == (NAMESPACES.kind, name) for it in documents_of(each, ""))
        for each in worked
    ]
    changes = zip(worked[1:], pairwise(renders), strict=False)
    return max((each.version for each, (was, now) in changes if was and not now), default=None)
