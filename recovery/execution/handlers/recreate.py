"""Orphan-and-recreate: back up, delete, wait, hand over, create; put the backup back if refused."""

from contextlib import suppress

from django.utils import timezone

from recovery.execution import handover
from recovery.execution.applying import inherit_managers, require_live
from recovery.execution.creating import create_once, create_refusal, put_back
from recovery.execution.deleting import back_up_and_delete, wait_until_gone
from recovery.execution.errors import Cancelled, Interrupted, StepFailed, TimedOut, is_transient
from recovery.execution.run import Run, ticks
from recovery.steps import deletable
from recovery.steps.approved import gone
from recovery.steps.recreate import Recreate
from releases.compare.renewal import refreshed
from releases.compare.restoring import restorable
from releases.kube.builtin import ENDPOINTS
from releases.kube.client import KubeError, Write
from releases.kube.identity import Json
from releases.workloads import kinds

# How long writes may answer 500, as a broken webhook makes them, before the backup goes back.
SERVER_ERROR_SECONDS = 60
ENDPOINTS_SECONDS = 5


def carry_out(run: Run, step: Recreate) -> str:
    deleted = back_up_and_delete(
        run, step, step.before, step.propagation, check=lambda live: _prepare(run, step, live)
    )
    if not deleted:
        raise Interrupted(gone(step.identity))
    try:
        return _replace(run, step)
    except Interrupted as stopped:
        if run.read(step.path) is not None:
            raise
        raise Interrupted(
            f"{stopped} The plan had already deleted {step.identity}, so it is missing. Plan "
            "again to create it. Its backup is on this plan's page."
        ) from None


def check_still_live(run: Run, step: Recreate) -> None:
    require_live(run, step, left=step.owned_by_others)


def _body(run: Run, step: Recreate, old: Json) -> Json:
    body = step.desired if step.is_merged else run.comparer.merged_for_create(step.identity, old)
    return refreshed(body, old, step.before.state or old, keeps_count=step.keeps_count)


def _prepare(run: Run, step: Recreate, live: Json) -> None:
    """Earlier steps, or the time that has passed, may have changed the server's answer."""
    if kinds.kind_of(step.identity) == kinds.JOB and deletable.job_is_active(live):
        refusal = "It has not finished, and a second run must not start beside it."
    else:
        refusal = create_refusal(run, step, _body(run, step, live))
    if refusal:
        raise StepFailed(f"{step.identity} was not deleted. {refusal}")
    if step.keep_endpoints and (endpoints := run.read(ENDPOINTS.path_of(step.identity))):
        run.back_up(endpoints)
        run.note(endpoints=endpoints["metadata"]["uid"])


def _replace(run: Run, step: Recreate) -> str:
    _wait_until_gone(run, step)
    old = run.backup_of(step.before.uid)
    assert old is not None
    if "refusal" not in run.notes:
        _create(run, step, old)
    if "refusal" in run.notes:
        # Better put back beside pods that it cannot adopt than not at all.
        with suppress(StepFailed, KubeError):
            if run.read(step.path) is None:
                handover.undo(run, step.handover, old, step.desired, step.labels)
        outcome = put_back(run, step, old)
        _restore_endpoints(run, step)
        raise StepFailed(
            f"The new {step.identity} could not be created. {outcome} Cause: {run.notes['refusal']}"
        )
    inherit_managers(run, step, old)
    _restore_endpoints(run, step)
    return "Recreated."


def _wait_until_gone(run: Run, step: Recreate) -> None:
    """To give up would leave the object missing once it does go, so only a person may."""
    while True:
        try:
            return wait_until_gone(run, step, step.before.uid)
        except TimedOut as blocked:
            if run.cancel_request():
                raise Cancelled(
                    f"{blocked} Once it has gone, plan again to create it. Its backup is on "
                    "this plan's page."
                ) from None


def _create(run: Run, step: Recreate, old: Json) -> None:
    now = timezone.now().timestamp()
    run.note(gone_since=run.notes.get("gone_since") or now)
    try:
        if run.read(step.path) is None:
            handover.prepare(run, step.handover, old, step.desired, step.labels)
            _await_endpoints_gone(run, step)
        create_once(run, step, _body(run, step, old))
    except StepFailed as error:
        run.note(refusal=run.masked(str(error)))
    except KubeError as error:
        lasts = error.status == 500 and now - run.notes["gone_since"] > SERVER_ERROR_SECONDS
        if is_transient(error) and not (lasts and run.read(step.path) is None):
            raise
        run.note(refusal=run.masked(str(error)))


def _await_endpoints_gone(run: Run, step: Recreate) -> None:
    # Otherwise their deletion could come after they were seen to have survived.
    for _ in ticks(ENDPOINTS_SECONDS):
        if "endpoints" not in run.notes or run.read(ENDPOINTS.path_of(step.identity)) is None:
            return


def _restore_endpoints(run: Run, step: Recreate) -> None:
    if "endpoints" in run.notes and (old := run.backup_of(run.notes["endpoints"])):
        collection = ENDPOINTS.collection(step.identity.namespace)
        run.must(Write("POST", collection, restorable(old)), tolerating=(409,))
