from recovery.execution.errors import StepFailed
from recovery.execution.preconditions import require_unchanged
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.recipes.volumes import growth, undersized_claims
from recovery.steps.grow_claims import GrowClaims
from releases.compare.writes import guarded


def carry_out(run: Run, step: GrowClaims) -> str:
    for _ in ticks(RETRY_SECONDS):
        if not (due := undersized_claims(run.client, step.identity, step.sizes)):
            return "The claims ask for their new size. The storage provider grows them later."
        require_unchanged(run, step)
        for claim, size in due:
            run.back_up(claim, keep_earlier=True)
            run.must(guarded(growth(claim, size), claim), tolerating=(404, 409))
    raise StepFailed(f"The claims of {step.identity} keep changing, so they could not grow.")
