"""A release's pods and warning events, read from the cluster now. Masked, and never stored."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from access.caller import Caller
from access.roles import Role
from releases.evidence.mounted import secrets_of_pods
from releases.evidence.pods import PodStatus, describe_pod
from releases.evidence.workloads import find_pods
from releases.kube.client import KubeError
from releases.masking.hiding import redact_with
from releases.masking.secrets import secrets_of
from releases.models import Release
from releases.snapshots.reading import each_allowed, warnings_in

MAX_PODS = 100
MAX_EVENTS = 30


@dataclass(frozen=True)
class Event:
    kind: str
    namespace: str
    name: str
    reason: str
    message: str
    count: int
    last_seen: datetime


@dataclass(frozen=True)
class LiveEvidence:
    # Those with a problem first.
    pods: tuple[PodStatus, ...]
    pod_count: int
    # The newest first.
    events: tuple[Event, ...]
    unchecked: tuple[str, ...]


def read_evidence(*, caller: Caller, release: Release) -> LiveEvidence:
    """Raises KubeError if the cluster does not answer."""
    caller.require(Role.VIEWER, release.cluster.name, release.namespace)
    client = release.cluster.connect()
    found = find_pods(caller, release, client)
    pods = sorted(found.pods, key=lambda it: (it[0].symptom is None, it[1], it[0].name))
    namespaces = sorted({each.identity.namespace for each in found.snapshot.expected} - {""})
    read = each_allowed(namespaces, lambda namespace: warnings_in(client, namespace))
    warnings = replace(found.snapshot, events=read).all_warnings()[::-1][:MAX_EVENTS]
    forbidden = [f"pods of {each}" for each in found.forbidden]
    forbidden += [f"events in namespace {each}" for each in namespaces if each not in read]
    unchecked = [f"Refloat's account has no permission to list the {each}." for each in forbidden]
    if found.hidden:
        unchecked.append(f"Workloads outside your grants were not checked: {found.hidden}.")

    # A failed probe's event quotes what the container printed.
    noisy = {pod.uid: pod.raw for pod, _, _ in pods if any(it.uid == pod.uid for it in warnings)}
    secrets = secrets_of(found.records, noisy.values()) if warnings or pods else secrets_of()
    with suppress(KubeError):
        secrets |= secrets_of_pods(client, list(noisy.values()))

    def mask(text: str) -> str:
        return redact_with(text, secrets)

    return LiveEvidence(
        pods=tuple(describe_pod(*each, mask) for each in pods[:MAX_PODS]),
        pod_count=len(pods),
        events=tuple(
            Event(
                it.about.kind,
                it.about.namespace,
                it.about.name,
                it.reason,
                mask(it.message),
                it.count,
                it.last_seen,
            )
            for it in (each if each.uid in noisy else each.without_output() for each in warnings)
        ),
        unchecked=tuple(unchecked),
    )
