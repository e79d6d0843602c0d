from recovery.execution.errors import StepFailed, TimedOut
from recovery.execution.readiness import wait_for_hook
from recovery.execution.run import Run
from recovery.steps.await_hook import AwaitHook


def carry_out(run: Run, step: AwaitHook) -> str:
    run.note(hook=step.hook, uid=step.uid)
    try:
        wait_for_hook(run, step, step.event, step.uid)
    except TimedOut:
        raise
    except StepFailed as failure:
        raise StepFailed(f"The {step.event} hook failed. {failure}") from None
    return "Completed."
