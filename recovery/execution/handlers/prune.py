from recovery.execution.deleting import back_up_and_delete, wait_until_gone
from recovery.execution.errors import Interrupted
from recovery.execution.run import Run
from recovery.steps import deletable
from recovery.steps.approved import created_by
from recovery.steps.prune import Prune
from releases.compare.objects import is_marked
from releases.kube.identity import Json

# The API server goes on enforcing a deleted policy until it has refreshed its cache.
_ADMISSION_LAG_SECONDS = 2


def carry_out(run: Run, step: Prune) -> str:
    deleted = back_up_and_delete(
        run, step, step.before, check=lambda live: _require_not_kept(step, live)
    )
    if step.makes_room:
        wait_until_gone(run, step, step.before.uid)
        if step.identity.group == "admissionregistration.k8s.io":
            run.sleep(_ADMISSION_LAG_SECONDS)
    return "Deleted." if deleted else "Someone else has deleted it."


def check_still_live(run: Run, step: Prune) -> None:
    """An object of the same name that a controller made is not the release's."""
    live, subject = run.read(step.path), run.script.subject
    is_back = live and live["metadata"]["uid"] != step.before.uid
    if live and is_back and is_marked(live, subject.name, subject.namespace):
        raise Interrupted(created_by(step.identity, live))


def _require_not_kept(step: Prune, live: Json) -> None:
    if reason := deletable.keep_reason(live):
        raise Interrupted(f"{step.identity} changed while the plan ran. {reason}")
