"""What a workload or a hook is still waiting for. Only a Job or a pod that failed ends a wait
early: an image pull or a crash loop often passes by itself."""

from recovery.execution.errors import StepFailed, TimedOut
from recovery.execution.run import Run
from recovery.steps.base import ObjectStep
from releases.kube.builtin import EVENTS
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json
from releases.snapshots.reading import read_object
from releases.workloads import kinds
from releases.workloads.readiness import condition
from releases.workloads.snapshot import Snapshot
from releases.workloads.trouble import trouble_of


def workload_obstacle(run: Run, live: Json) -> str:
    return obstacle_in(read_object(run.client, live), Identity.of(live))


def obstacle_in(snapshot: Snapshot, identity: Identity) -> str:
    if (trouble := trouble_of(snapshot, identity)) is None:
        return ""
    found = snapshot.objects[identity]
    if found and found.kind in kinds.RUN_TO_COMPLETION and found.readiness.failed:
        raise StepFailed(trouble.text)
    return trouble.text


def vanished_job_obstacle(run: Run, job: Identity, uid: str = "") -> str:
    """With `ttlSecondsAfterFinished` a Job can go between two looks; its events stay."""
    about = f"involvedObject.uid={uid}" if uid else f"involvedObject.name={job.name}"
    events = run.client.items(
        EVENTS.collection(job.namespace), fieldSelector=f"involvedObject.kind=Job,{about}"
    )
    last = max(events, key=lambda it: int(it["metadata"]["resourceVersion"]), default={})
    if last.get("reason") == "Completed":
        return ""
    if last.get("type") == "Warning":
        raise StepFailed(f"{job} failed and has been removed: {last.get('message', '')}")
    return f"{job} was removed before it was seen to complete."


def wait_for_hook(run: Run, step: ObjectStep, event: str, uid: str) -> None:
    name, kind = step.identity, kinds.kind_of(step.identity)

    def obstacle() -> str:
        live = run.read(step.path)
        if live is None or live["metadata"]["uid"] != uid:
            if kind == kinds.JOB:
                return vanished_job_obstacle(run, name, uid)
            raise StepFailed(f"{name} was removed before it was seen to complete.")
        if (said := workload_obstacle(run, live)) or kind == kinds.DEFINITION or _is_done(live):
            return said
        # Both count as ready, which is not enough for a hook.
        if value_at(live, ("spec", "suspend")):
            return f"{name} is suspended, so it does not run. Resume it, or cancel the plan."
        return f"{name} is still running."

    if kind in (*kinds.RUN_TO_COMPLETION, kinds.DEFINITION):
        try:
            run.wait(obstacle)
        except TimedOut as late:
            raise TimedOut(
                f"The {event} hook did not finish, and is left as it is. {late}"
            ) from None


def _is_done(hook: Json) -> bool:
    completed = condition(hook, "Complete").get("status") == "True"
    return completed or value_at(hook, ("status", "phase")) == "Succeeded"
