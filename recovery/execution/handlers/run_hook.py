"""Running a hook as Helm does, and never twice."""

from recovery.execution.creating import create_refusal, note_creating, put_back
from recovery.execution.deleting import back_up_and_delete, delete_hook, wait_until_gone
from recovery.execution.errors import StepFailed, TimedOut
from recovery.execution.readiness import wait_for_hook
from recovery.execution.run import Run
from recovery.recipes.volumes import why_no_hook_replaces
from recovery.steps.approved import ApprovedState
from recovery.steps.run_hook import RunHook
from releases.kube.client import Write
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Json
from releases.workloads import kinds

# Tells a worker that resumes a step whether the object it finds is this step's own.
_MARK = ("metadata", "annotations", "refloat/step")


def carry_out(run: Run, step: RunHook) -> str:
    run.note(hook=step.hook)
    if "failure" not in run.notes:
        if "uid" not in run.notes and not _start(run, step):
            return "It exists, and is kept as it is."
        try:
            wait_for_hook(run, step, step.event, run.notes["uid"])
        except TimedOut:
            # It may still be at work, so `hook-failed` does not apply.
            raise
        except StepFailed as failure:
            run.note(failure=run.masked(str(failure)))
        else:
            return "Completed."
    if step.delete_on_failure and not step.holds_data:
        delete_hook(run, step, run.notes["uid"])
    raise StepFailed(f"The {step.event} hook failed. {run.notes['failure']}")


def _start(run: Run, step: RunHook) -> bool:
    """False if the hook is of a kind that holds data, and exists."""
    mark = f"{run.plan.digest[:12]}.{run.plan.pk}.{run.row.position}"
    live = run.read(step.path)
    if live and value_at(live, _MARK) == mark:
        run.note(uid=live["metadata"]["uid"], must_finish=False)
        return True
    if live and step.holds_data:
        return False
    body = with_value(step.manifest, _MARK, mark)
    if live:
        _make_room(run, step, live, body)
    note_creating(run, step, body)
    manager = {"fieldManager": run.comparer.style.manager}
    reply = run.write(Write("POST", step.collection, body, query=manager))
    if not reply.ok:
        refused = f"The {step.event} hook could not be created. {reply.message}"
        old = run.backup_of(run.notes.get("replaces", ""))
        if old and kinds.kind_of(step.identity) not in kinds.RUN_TO_COMPLETION:
            refused += f" {put_back(run, step, old)}"
        raise StepFailed(refused)
    run.note(uid=reply.body["metadata"]["uid"], must_finish=False)
    return True


def _make_room(run: Run, step: RunHook, live: Json, body: Json) -> None:
    uid = live["metadata"]["uid"]

    def require_replaceable(live: Json) -> None:
        if not step.delete_before:
            reason = f"{step.identity} exists, and its delete policy does not remove it."
        elif run.notes.get("replaces", uid) != uid:
            reason = f"{step.identity} was put back, or created by something else."
        else:
            reason = why_no_hook_replaces(run.client, live) or create_refusal(run, step, body)
        if reason:
            raise StepFailed(f"The {step.event} hook cannot run. {reason}")
        run.note(replaces=uid)

    back_up_and_delete(run, step, ApprovedState(uid=uid), check=require_replaceable)
    if kinds.kind_of(step.identity) in kinds.RUN_TO_COMPLETION:
        # Nothing needs the old run, so a cancel can still prevent the new one.
        run.note(must_finish=False)
    wait_until_gone(run, step, uid)
