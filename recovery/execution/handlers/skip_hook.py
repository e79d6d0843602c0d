from recovery.execution.run import Run
from recovery.steps.skip_hook import SkipHook


def carry_out(run: Run, step: SkipHook) -> str:
    return "Skipped."
