from recovery.execution.deleting import delete_hook, wait_until_gone
from recovery.execution.run import Run
from recovery.steps.clean_up_hook import CleanUpHook


def carry_out(run: Run, step: CleanUpHook) -> str:
    uid = step.uid or _uid_of_run(run, step)
    if loss := delete_hook(run, step, uid):
        return f"It is kept, because {loss}."
    wait_until_gone(run, step, uid)
    return "Deleted."


def _uid_of_run(run: Run, step: CleanUpHook) -> str:
    earlier = run.plan.steps.filter(resource_key=step.identity.key, position__lt=run.row.position)
    return str([row.notes["uid"] for row in earlier if "uid" in row.notes][-1])
