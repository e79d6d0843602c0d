"""Deleting one known object."""

from collections.abc import Callable
from contextlib import suppress

from recovery.execution.errors import StepFailed
from recovery.execution.preconditions import require_approved
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.recipes.volumes import claims_lost_with_hook
from recovery.steps.approved import FOLLOWING_MANAGERS, ApprovedState
from recovery.steps.base import ObjectStep
from releases.compare.writes import deletion
from releases.kube.client import KubeError, Write
from releases.kube.identity import Json
from releases.kube.managed import entries_of


def back_up_and_delete(
    run: Run,
    step: ObjectStep,
    before: ApprovedState,
    propagation: str = "Background",
    *,
    check: Callable[[Json], None] = lambda live: None,
) -> bool:
    """Deletes exactly what the committed backup holds. False if someone else deleted it first.

    Until the server has accepted the delete, a cancel wins. After that the step must finish.
    """
    for _ in ticks(RETRY_SECONDS):
        live = run.read(step.path)
        if run.must_finish and not _is_intact(live, before.uid):
            return True
        if live is None or before.is_being_deleted(live):
            return False
        run.note(must_finish=False)
        check(require_approved(before, step.identity, live))
        run.back_up(live)
        run.stop_if_due()
        # The reply may be lost, so the intent comes first.
        run.note(must_finish=True)
        try:
            reply = run.write(_deletion_of(step, live, propagation))
        except KubeError:
            with suppress(KubeError):
                run.note(must_finish=not _is_intact(run.read(step.path), before.uid))
            raise
        if reply.ok:
            return True
        run.note(must_finish=False)
        if reply.status not in (404, 409):
            raise StepFailed(reply.message)
    raise StepFailed(f"{step.identity} keeps changing, so it could not be backed up and deleted.")


def delete_hook(run: Run, step: ObjectStep, uid: str) -> str:
    """By its delete policy. The record holds its manifest, so only an edited one is backed up.
    Returns why it stays, if it does."""
    known = FOLLOWING_MANAGERS | {run.comparer.style.manager}
    for _ in ticks(RETRY_SECONDS):
        live = run.read(step.path)
        if live is None or not _is_intact(live, uid):
            return ""
        if loss := claims_lost_with_hook(run.client, live):
            return loss
        if any(
            each["manager"] not in known and not each.get("subresource")
            for each in entries_of(live)
        ):
            run.back_up(live)
        if run.must(_deletion_of(step, live), tolerating=(404, 409)).status != 409:
            return ""
    raise StepFailed(f"{step.identity} keeps changing, so it could not be deleted.")


def wait_until_gone(run: Run, step: ObjectStep, uid: str) -> None:
    def obstacle() -> str:
        live = run.read(step.path)
        if live is None or live["metadata"]["uid"] != uid:
            return ""
        blocker = ", ".join(live["metadata"].get("finalizers") or ()) or "its grace period"
        return f"The deletion of {step.identity} is blocked by {blocker}."

    run.wait(obstacle, may_stop=not run.must_finish)


def _deletion_of(step: ObjectStep, live: Json, propagation: str = "Background") -> Write:
    preconditions = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
    return deletion(step.path, propagation, **preconditions)


def _is_intact(live: Json | None, uid: str) -> bool:
    metadata = live["metadata"] if live else {}
    return metadata.get("uid") == uid and "deletionTimestamp" not in metadata
