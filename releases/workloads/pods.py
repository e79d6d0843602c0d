"""A pod and an event as typed values, and what a pod's own status says is wrong with it."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Self

from releases.helm.record import parse_time
from releases.kube.fields import items_at, mapping_at
from releases.kube.identity import Identity, Json, group_of
from releases.workloads import kinds
from releases.workloads.objects import controller_of
from releases.workloads.readiness import condition
from releases.workloads.selectors import Labels
from releases.workloads.templates import PodTemplate

# One failed pull or one crash can be bad luck; the kubelet's back-off means that it repeated.
_PULLING = {
    "ErrImagePull": False,
    "RegistryUnavailable": False,
    "ImagePullBackOff": True,
    "InvalidImageName": True,
    "ErrImageNeverPull": True,
}
_STARTING = ("ContainerCreating", "PodInitializing")
# A pod often crashes a few times while what it depends on is still starting.
CRASHES_TO_GIVE_UP = 3
_AFFINITY = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


class PodFault(StrEnum):
    IMAGE = "image"
    CONFIG = "config"
    CLAIM = "claim"
    ATTACH = "attach"
    UNSCHEDULABLE = "unschedulable"
    MEMORY = "memory"
    CRASH = "crash"
    # These name no cause, though an event may.
    UNREADY = "unready"
    STARTING = "starting"
    TERMINATING = "terminating"


VAGUE = (PodFault.UNREADY, PodFault.STARTING, PodFault.TERMINATING)
# What a program does when it cannot reach something, or an init container waits for it.
MAY_BE_WAITING = frozenset({PodFault.CRASH, PodFault.UNREADY, PodFault.STARTING})


@dataclass(frozen=True, slots=True)
class PodSymptom:
    kind: PodFault
    # Follows the pod's name, and is unmasked.
    text: str
    # Follows "Its pods". Fixed words and names only: no count, and nothing that needs masking.
    brief: str = ""
    hopeless: bool = False
    container: str = ""
    claim: str = ""


@dataclass(frozen=True, slots=True)
class Termination:
    """Without its message, which Kubernetes may fill from the container's log."""

    exit_code: int
    reason: str
    finished_at: datetime | None


@dataclass(frozen=True, slots=True)
class Container:
    name: str
    image: str
    is_init: bool
    # running, waiting or terminated
    state: str
    reason: str
    ready: bool
    restarts: int
    last_termination: Termination | None
    failing: bool
    has_log: bool
    has_previous_log: bool
    # None unless a runtime has really started it.
    running_since: datetime | None = None
    # Why it waits. Unmasked.
    message: str = field(default="", repr=False)

    @classmethod
    def of(cls, status: Json, *, is_init: bool) -> Self:
        states = status.get("state") or {"waiting": {}}
        state, detail = next(iter(states.items()))
        earlier = mapping_at(status, "lastState", "terminated")
        ended = states.get("terminated") or earlier
        completed = state == "terminated" and not detail.get("exitCode")
        reason, finished = detail.get("reason", ""), parse_time(ended.get("finishedAt") or "")
        runs = state == "running" and status.get("containerID")
        return cls(
            name=status["name"],
            image=status.get("image", ""),
            is_init=is_init,
            state=state,
            reason=reason,
            ready=bool(status.get("ready")),
            restarts=status.get("restartCount", 0),
            last_termination=Termination(
                ended.get("exitCode", 0), ended.get("reason", ""), finished
            )
            if ended
            else None,
            failing=not (status.get("ready") or completed or reason == "PodInitializing"),
            has_log=state != "waiting" or bool(earlier),
            has_previous_log=bool(earlier),
            running_since=parse_time(detail.get("startedAt") or "") if runs else None,
            message=detail.get("message", "") if state == "waiting" else "",
        )


@dataclass(frozen=True, kw_only=True)
class Pod:
    identity: Identity
    uid: str
    # What runs it: its Deployment or other controller, or else the pod itself.
    workload: Identity
    spec: PodTemplate
    # A DaemonSet's pod names its node before it is scheduled.
    node: str
    phase: str
    terminating: bool
    # Ready, and not being deleted.
    is_ready: bool
    # Only a readiness gate may still be closed.
    containers_ready: bool
    containers: tuple[Container, ...]
    # None if it is ready or has completed.
    symptom: PodSymptom | None
    created_at: datetime | None
    ready_changed_at: datetime | None
    # The template of its ReplicaSet or ControllerRevision; None if that was not read.
    made_from: PodTemplate | None = None
    # For masking and for writes.
    raw: Json = field(repr=False, compare=False)

    @classmethod
    def of(cls, pod: Json) -> Self:
        metadata, status = pod["metadata"], mapping_at(pod, "status")
        identity = Identity(*kinds.POD, metadata["namespace"], metadata["name"])
        spec = PodTemplate.of({**pod, "apiVersion": "v1", "kind": "Pod"})
        containers = tuple(
            Container.of(each, is_init=key == "initContainerStatuses")
            for key in ("initContainerStatuses", "containerStatuses")
            for each in items_at(status, key)
        )
        pinned = (
            name
            for term in items_at(spec.spec, *_AFFINITY, "nodeSelectorTerms")
            for match in items_at(term, "matchFields")
            for name in items_at(match, "values")
        )
        ready, terminating = condition(pod, "Ready"), "deletionTimestamp" in metadata
        created = metadata.get("creationTimestamp") or ""
        return cls(
            identity=identity,
            uid=metadata.get("uid", ""),
            workload=_workload_of(controller_of(pod) or identity, spec.labels),
            spec=spec,
            node=str(spec.spec.get("nodeName") or next(pinned, "")),
            phase=status.get("phase", "Pending"),
            terminating=terminating,
            is_ready=ready.get("status") == "True" and not terminating,
            containers_ready=condition(pod, "ContainersReady").get("status") == "True",
            containers=containers,
            symptom=_symptom(pod, containers),
            created_at=parse_time(created),
            ready_changed_at=parse_time(ready.get("lastTransitionTime") or created),
            raw=pod,
        )

    @property
    def name(self) -> str:
        return self.identity.name

    @property
    def labels(self) -> Labels:
        return self.spec.labels

    @property
    def is_active(self) -> bool:
        return self.phase not in ("Succeeded", "Failed") and not self.terminating

    @property
    def ordinal(self) -> int:
        """Of a StatefulSet's pod."""
        return int(self.name.rpartition("-")[2])


@dataclass(frozen=True, slots=True)
class Event:
    about: Identity
    # Of the object that it is about.
    uid: str
    reason: str
    # Unmasked.
    message: str
    count: int
    last_seen: datetime

    @classmethod
    def of(cls, event: Json) -> Self:
        metadata, about = event["metadata"], event["involvedObject"]
        group = group_of(about.get("apiVersion", ""))
        return cls(
            Identity(group, about.get("kind", ""), metadata["namespace"], about.get("name", "")),
            about.get("uid", ""),
            event.get("reason", ""),
            event.get("message", "").strip(),
            mapping_at(event, "series").get("count") or event.get("count") or 1,
            datetime.fromisoformat(event.get("lastTimestamp") or metadata["creationTimestamp"]),
        )

    def __str__(self) -> str:
        return f"{self.reason}: {self.message}"

    def without_output(self) -> Self:
        """A failed probe or hook quotes what the container printed. Once the pod is gone, nobody
        can tell which secrets it could read."""
        quotes = self.reason in ("Unhealthy", "ProbeWarning") or self.reason.endswith("Hook")
        return replace(self, message=re.split(r":| \(", self.message)[0]) if quotes else self


def _workload_of(owner: Identity, labels: Labels) -> Identity:
    suffix = f"-{labels.get('pod-template-hash')}"
    if kinds.kind_of(owner) == kinds.REPLICA_SET and owner.name.endswith(suffix):
        return Identity(*kinds.DEPLOYMENT, owner.namespace, owner.name.removesuffix(suffix))
    return owner


def _symptom(pod: Json, containers: tuple[Container, ...]) -> PodSymptom | None:
    status = mapping_at(pod, "status")
    if pod["metadata"].get("deletionTimestamp"):
        return PodSymptom(PodFault.TERMINATING, "is still terminating")
    if status.get("phase") == "Succeeded" or condition(pod, "Ready").get("status") == "True":
        return None
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        why, brief = scheduled.get("message") or scheduled.get("reason", ""), "cannot be scheduled"
        return PodSymptom(PodFault.UNSCHEDULABLE, f"{brief}: {why}", brief)
    if status.get("phase") == "Failed" and (reason := status.get("reason")):
        text = f"was stopped ({reason}): {status.get('message') or reason}"
        return PodSymptom(PodFault.CRASH, text, f"were stopped ({reason})")
    if symptom := next(filter(None, map(_container_symptom, containers)), None):
        return symptom
    if status.get("phase") == "Failed":
        return PodSymptom(PodFault.CRASH, "failed", "failed")
    if status.get("phase") == "Running":
        return PodSymptom(PodFault.UNREADY, "runs but is not ready", "run but do not become ready")
    if first := next((it.name for it in containers if it.is_init and it.state == "running"), ""):
        text = f"has not started: its init container {first} is still running"
        return PodSymptom(PodFault.STARTING, text, f"wait in the init container {first}")
    return PodSymptom(PodFault.STARTING, "has not started")


def _container_symptom(container: Container) -> PodSymptom | None:
    name, restarts, ended = container.name, container.restarts, container.last_termination
    reason = container.reason if container.state == "waiting" else ""
    message = f": {container.message}" if container.message else ""
    if reason in _PULLING:
        text = f"cannot pull image {container.image} ({reason})"
        brief = f"cannot pull {container.image.rpartition('/')[2]}"
        return PodSymptom(PodFault.IMAGE, text, brief, _PULLING[reason], name)
    if reason and reason not in (*_STARTING, "CrashLoopBackOff"):
        brief = f"cannot start container {name} ({reason})"
        is_config = reason == "CreateContainerConfigError"
        text = f"cannot configure container {name}" if is_config else brief
        return PodSymptom(PodFault.CONFIG, text + message, brief, container=name)
    if container.ready or reason in _STARTING:
        return None
    if reason != "CrashLoopBackOff" and not (ended and ended.exit_code):
        return None
    kind, how = PodFault.CRASH, f"exited with code {ended.exit_code}" if ended else "keeps crashing"
    brief = f"crash in container {name}"
    if ended and ended.reason == "OOMKilled":
        kind, how = PodFault.MEMORY, "ran out of memory"
        brief = f"run out of memory (OOMKilled) in container {name}"
    again = f", after {restarts} restart{'s' * (restarts != 1)}" if restarts else ""
    hopeless = reason == "CrashLoopBackOff" and restarts >= CRASHES_TO_GIVE_UP
    return PodSymptom(kind, f"has a container, {name}, that {how}{again}", brief, hopeless, name)
