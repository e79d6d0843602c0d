from recovery.execution.deleting import back_up_and_delete, wait_until_gone
from recovery.execution.run import Run
from recovery.steps.delete_leftover import DeleteLeftover


def carry_out(run: Run, step: DeleteLeftover) -> str:
    back_up_and_delete(run, step, step.before)
    # Nothing has to replace it, so a cancel ends the wait.
    run.note(must_finish=False)
    wait_until_gone(run, step, step.before.uid)
    return "Deleted."
