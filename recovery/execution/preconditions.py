"""Stops a plan whose object is no longer as the approver saw it."""

from recovery.execution.errors import Interrupted
from recovery.execution.run import Run
from recovery.steps.approved import ApprovedState
from recovery.steps.base import ConditionalStep, DeletingStep
from releases.kube.identity import Identity, Json


def require_approved(before: ApprovedState, identity: Identity, live: Json | None) -> Json:
    if objection := before.objection(identity, live):
        raise Interrupted(objection)
    assert live is not None
    return live


def require_unchanged(run: Run, step: ConditionalStep) -> None:
    live = run.read(step.path)
    is_gone = live is None or step.before.is_being_deleted(live)
    if not (is_gone and isinstance(step, DeletingStep)):
        require_approved(step.before, step.identity, live)
