from recovery.execution.applying import compare_again, require_live, settle_ownership
from recovery.execution.creating import create_once, put_back, wait_until_served
from recovery.execution.errors import Interrupted, StepFailed
from recovery.execution.run import Run
from recovery.steps.approved import created_by
from recovery.steps.create import Create
from recovery.steps.prune import Prune
from releases.compare.result import Verdict


def carry_out(run: Run, step: Create) -> str:
    if "refusal" not in run.notes:
        if not run.notes.get("creating_since") and _exists_as_desired(run, step):
            return "It exists already, as the target has it."
        run.note(must_finish=run.must_finish or bool(step.displaces))
        create_once(run, step, step.desired)
    if "refusal" in run.notes:
        raise StepFailed(" ".join([run.notes["refusal"], *_put_back_displaced(run, step)]))
    settle_ownership(run, step)
    wait_until_served(run, step, step.desired)
    return "Created."


def check_unchanged(run: Run, step: Create) -> None:
    _exists_as_desired(run, step)


def check_still_live(run: Run, step: Create) -> None:
    require_live(run, step)


def _exists_as_desired(run: Run, step: Create) -> bool:
    if (live := run.read(step.path)) is None:
        return False
    if compare_again(run, step).verdict != Verdict.IN_SYNC:
        raise Interrupted(created_by(step.identity, live))
    return True


def _put_back_displaced(run: Run, step: Create) -> list[str]:
    return [
        put_back(run, pruned, backup)
        for pruned in run.script.steps
        if isinstance(pruned, Prune) and pruned.identity.key in step.displaces
        if (backup := run.backup_of(pruned.before.uid))
    ]
