from collections.abc import Callable

from recovery.execution.run import Run
from recovery.steps.base import StepSpec
from recovery.steps.close_record import CloseRecord

Check = Callable[[Run, StepSpec], None]


def carry_out(run: Run, step: CloseRecord, check_still_live: Check) -> str:
    if not run.must_finish:
        for earlier in run.script.steps:
            check_still_live(run, earlier)
        run.stop_if_due()
        run.note(must_finish=True)
    run.record.mark_deployed()
    return f"Revision {step.revision} is deployed."
