from django.utils import timezone

from recovery.execution.errors import Interrupted, StepFailed
from recovery.execution.records import helm_time
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.steps.approved import gone
from recovery.steps.restart import RESTARTED_AT, Restart
from releases.compare.writes import guarded
from releases.kube.client import MERGE_PATCH, Write
from releases.kube.fields import value_at, with_value

# Under kubectl's own name, Helm treats the annotation as it does after `kubectl rollout restart`.
_MANAGER = {"fieldManager": "kubectl-rollout"}


def carry_out(run: Run, step: Restart) -> str:
    # The step's own start, so that a second attempt restarts nothing twice.
    stamp = helm_time(run.row.started_at or timezone.now())
    for _ in ticks(RETRY_SECONDS):
        if (live := run.read(step.path)) is None:
            raise Interrupted(gone(step.identity))
        if value_at(live, RESTARTED_AT) == stamp:
            return "The rollout has begun."
        run.back_up(live, keep_earlier=True)
        write = Write(
            "PATCH", step.path, with_value({}, RESTARTED_AT, stamp), MERGE_PATCH, _MANAGER
        )
        if run.must(guarded(write, live), tolerating=(404, 409)).ok:
            return "The rollout has begun."
    raise StepFailed(f"{step.identity} keeps changing, so it could not be restarted.")
