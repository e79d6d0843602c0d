from recovery.execution.applying import compare_again, require_live
from recovery.execution.errors import StepFailed
from recovery.execution.preconditions import require_approved
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.steps.adopt import Adopt


def carry_out(run: Run, step: Adopt) -> str:
    if owner := compare_again(run, step).owned_by:
        raise StepFailed(f"{step.identity} now belongs to the release {owner}.")
    for _ in ticks(RETRY_SECONDS):
        live = require_approved(step.before, step.identity, run.read(step.path))
        if (write := run.comparer.next_adoption_write(step.identity, live)) is None:
            return "Adopted."
        run.back_up(live, keep_earlier=True)
        if run.must(write, tolerating=(404, 409)).ok:
            run.note(written=True)
    raise StepFailed(f"{step.identity} keeps changing, so it could not be adopted.")


def check_still_live(run: Run, step: Adopt) -> None:
    require_live(run, step, only=())
