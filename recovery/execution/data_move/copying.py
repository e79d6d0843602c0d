"""How far the Job that copies a volume is."""

from recovery.execution.errors import StepFailed
from recovery.execution.run import Run
from recovery.recipes.copy_job import LABEL
from releases.kube.builtin import JOBS, PODS
from releases.kube.fields import Named, value_at
from releases.kube.identity import Json
from releases.snapshots.reading import why_not_ready
from releases.workloads.readiness import condition


def is_complete(run: Run, namespace: str, name: str) -> bool:
    return condition(_read(run, namespace, name), "Complete").get("status") == "True"


def progress(run: Run, namespace: str, name: str) -> str:
    """Raises as soon as the copy cannot succeed, since the application is down meanwhile."""
    trouble = why_not_ready(run.client, _read(run, namespace, name))
    if trouble is None or not trouble.hopeless:
        return trouble.text if trouble else ""
    ended = ("status", "containerStatuses", Named("copy"), "state", "terminated", "message")
    # A snapshot's pods leave out what their containers printed.
    pods = run.client.items(PODS.collection(namespace), labelSelector=f"{LABEL}={name}")
    printed = " ".join(value_at(pod, ended) or "" for pod in pods).split()
    raise StepFailed(f"The copy failed. {' '.join(printed)[-500:] or trouble.text}")


def _read(run: Run, namespace: str, name: str) -> Json:
    if (live := run.read(JOBS.path(namespace, name))) is None:
        raise StepFailed(f"The copy failed: someone else deleted Job {name}.")
    return live
