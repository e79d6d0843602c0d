"""A container with no readiness probe is ready from the moment it starts, even if it is about to
crash. So one look at a workload can be too hopeful."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from recovery.predict.podspec import is_active, items, mapping, name_of
from releases.diagnosis.workloads import pods_of
from releases.helm.record import parse_time
from releases.kube.client import KubeClient, KubeError
from releases.kube.identity import Json

# For how long a container has to run: after a crash, and after its first start.
SECONDS_AFTER_A_CRASH = 10
SECONDS_AFTER_A_START = 3


def running_pods(client: KubeClient, workload: Json) -> list[Json]:
    """Empty if Refloat may not read them."""
    try:
        return list(filter(is_active, pods_of(client, workload)))
    except KubeError as error:
        if error.status != 403:
            raise
        return []


def recent_crash(pods: Sequence[Json]) -> str:
    for pod, status, age in _running(pods):
        if (
            mapping(status, "lastState", "terminated").get("exitCode")
            and age < SECONDS_AFTER_A_CRASH
        ):
            return f"The container {status['name']} of pod {name_of(pod)} has just crashed."
    return ""


def seconds_to_prove(pods: Sequence[Json]) -> float:
    """Until every container that has no probe has run long enough to be believed."""
    ages = [
        age
        for pod, status, age in _running(pods)
        for each in pod["spec"]["containers"]
        if each["name"] == status["name"] and not each.keys() & {"readinessProbe", "startupProbe"}
    ]
    return max([SECONDS_AFTER_A_START - age for age in ages] + [0])


def _running(pods: Sequence[Json]) -> Iterator[tuple[Json, Json, float]]:
    """Each container that a runtime has started, and for how many seconds it has run."""
    for pod in pods:
        for status in items(pod, "status", "containerStatuses"):
            started = parse_time(mapping(status, "state", "running").get("startedAt") or "")
            if started and status.get("containerID"):
                # A node's clock can be ahead.
                yield pod, status, abs((datetime.now(UTC) - started).total_seconds())
