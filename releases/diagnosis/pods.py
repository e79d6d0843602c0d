"""What a pod's own status says is wrong with it."""

from dataclasses import dataclass

from releases.kube.identity import Json
from releases.kube.readiness import condition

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


@dataclass(frozen=True)
class Symptom:
    """`text` follows the pod's name, and is unmasked."""

    kind: str
    text: str
    hopeless: bool = False
    container: str = ""
    claim: str = ""


def symptom_of(pod: Json) -> Symptom | None:
    """None for a pod that is ready or has completed."""
    status = pod.get("status") or {}
    if pod["metadata"].get("deletionTimestamp"):
        return Symptom("terminating", "is still terminating")
    if status.get("phase") == "Succeeded" or condition(pod, "Ready").get("status") == "True":
        return None
    if (scheduled := condition(pod, "PodScheduled")).get("status") == "False":
        why = scheduled.get("message") or scheduled.get("reason", "")
        return Symptom("unschedulable", f"cannot be scheduled: {why}")
    if status.get("phase") == "Failed" and status.get("reason"):
        why = status.get("message") or status["reason"]
        return Symptom("crash", f"was stopped ({status['reason']}): {why}")
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    for container in containers:
        if symptom := _container_symptom(container):
            return symptom
    if status.get("phase") == "Failed":
        return Symptom("crash", "failed")
    if status.get("phase") == "Running":
        return Symptom("unready", "runs but is not ready")
    return Symptom("starting", "has not started")


def _container_symptom(container: Json) -> Symptom | None:
    name, state = container["name"], container.get("state") or {}
    waiting, restarts = state.get("waiting") or {}, container.get("restartCount", 0)
    reason = waiting.get("reason", "")
    message = f": {waiting['message']}" if waiting.get("message") else ""
    if reason in _PULLING:
        text = f"cannot pull image {container.get('image', '')} ({reason})"
        return Symptom("image", text, _PULLING[reason], name)
    if reason == "CreateContainerConfigError":
        return Symptom("config", f"cannot configure container {name}{message}", False, name)
    if reason and reason not in (*_STARTING, "CrashLoopBackOff"):
        return Symptom("config", f"cannot start container {name} ({reason}){message}", False, name)
    if container.get("ready") or reason in _STARTING:
        return None
    ended = state.get("terminated") or (container.get("lastState") or {}).get("terminated") or {}
    if reason != "CrashLoopBackOff" and not ended.get("exitCode"):
        return None
    kind, how = "crash", f"exited with code {ended['exitCode']}" if ended else "keeps crashing"
    if ended.get("reason") == "OOMKilled":
        kind, how = "memory", "ran out of memory"
    again = f", after {restarts} restart{'s' * (restarts != 1)}" if restarts else ""
    hopeless = reason == "CrashLoopBackOff" and restarts >= CRASHES_TO_GIVE_UP
    return Symptom(kind, f"has a container, {name}, that {how}{again}", hopeless, name)
