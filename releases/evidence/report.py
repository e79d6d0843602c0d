"""A release's pods and warning events, read from the cluster now. Masked, and never stored."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from access.caller import Caller
from access.roles import Role
from releases.diagnosis.pods import symptom_of
from releases.diagnosis.workloads import last_seen
from releases.evidence.mounted import secrets_of_pods
from releases.evidence.pods import Pod, describe_pod
from releases.evidence.workloads import ReleaseWorkloads, find_workloads
from releases.kube.builtin import EVENTS
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import BadName
from releases.kube.identity import Json
from releases.masking.hiding import redact_with
from releases.masking.secrets import secrets_of
from releases.models import Release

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
    pods: tuple[Pod, ...]
    pod_count: int
    # The newest first.
    events: tuple[Event, ...]
    unchecked: tuple[str, ...]


def read_evidence(*, caller: Caller, release: Release) -> LiveEvidence:
    """Raises KubeError if the cluster does not answer."""
    caller.require(Role.VIEWER, release.cluster.name, release.namespace)
    client = release.cluster.connect()
    found = find_workloads(caller, release, client)
    unchecked = [
        _unreadable(f"pods of {it.identity}", it.error) for it in found.workloads if it.error
    ]
    if found.hidden:
        unchecked.append(f"Workloads outside your grants were not checked: {found.hidden}.")
    pods = [(pod, workload) for workload in found.workloads for pod in workload.pods]
    pods.sort(key=lambda it: (symptom_of(it[0]) is None, it[1].identity, it[0]["metadata"]["name"]))
    events: list[Json] = []
    for namespace in sorted({it.namespace for it in found.resources}):
        try:
            events += _warnings(client, namespace, found)
        except KubeError as error:
            unchecked.append(_unreadable(f"events in namespace {namespace}", error))
    events = sorted(events, key=last_seen, reverse=True)[:MAX_EVENTS]

    # A failed probe's event quotes what the container printed.
    quoted = {each["involvedObject"].get("uid") for each in events}
    noisy = [pod for pod, _ in pods if pod["metadata"]["uid"] in quoted]
    secrets = secrets_of(found.records, noisy) if events or pods else secrets_of()
    with suppress(KubeError):
        secrets |= secrets_of_pods(client, noisy)

    def mask(text: str) -> str:
        return redact_with(text, secrets)

    return LiveEvidence(
        pods=tuple(describe_pod(pod, it.identity, it.is_hook, mask) for pod, it in pods[:MAX_PODS]),
        pod_count=len(pods),
        events=tuple(_event(each, mask(each.get("message", "").strip())) for each in events),
        unchecked=tuple(unchecked),
    )


def _warnings(client: KubeClient, namespace: str, found: ReleaseWorkloads) -> Iterator[Json]:
    about = {(it.kind, it.name) for it in found.resources if it.namespace == namespace}
    for workload in (it for it in found.workloads if it.identity.namespace == namespace):
        about |= {(it["kind"], it["metadata"]["name"]) for it in workload.pods + workload.children}
        about |= {
            ("PersistentVolumeClaim", volume["persistentVolumeClaim"]["claimName"])
            for pod in workload.pods
            for volume in pod["spec"].get("volumes") or ()
            if volume.get("persistentVolumeClaim")
        }
    with suppress(BadName):
        for event in client.items(EVENTS.collection(namespace), fieldSelector="type=Warning"):
            if (event["involvedObject"].get("kind"), event["involvedObject"].get("name")) in about:
                yield event


def _event(event: Json, message: str) -> Event:
    return Event(
        kind=event["involvedObject"]["kind"],
        namespace=event["metadata"]["namespace"],
        name=event["involvedObject"]["name"],
        reason=event.get("reason", ""),
        message=message,
        count=(event.get("series") or {}).get("count") or event.get("count") or 1,
        last_seen=last_seen(event),
    )


def _unreadable(what: str, error: KubeError) -> str:
    if error.status == 403:
        return f"Refloat's account has no permission to list the {what}."
    return f"The {what} could not be read: the API server answered HTTP {error.status}."
