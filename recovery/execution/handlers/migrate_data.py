"""Moves claims to new volumes. It is one step, since it must never stop with its writers down."""

from contextlib import suppress
from enum import StrEnum

from recovery.execution.applying import inherit_managers, require_live
from recovery.execution.creating import create_once
from recovery.execution.data_move import copying, moves, volumes, writers
from recovery.execution.data_move.moves import create
from recovery.execution.errors import Cancelled, Interrupted, StepFailed, TimedOut, is_transient
from recovery.execution.preconditions import require_unchanged
from recovery.execution.run import Run
from recovery.recipes import copy_job
from recovery.recipes.claim_users import other_users, pods_mounting
from recovery.steps.migrate_data import MigrateData
from recovery.steps.move import Move
from releases.compare.renewal import refreshed
from releases.kube.builtin import CLAIMS
from releases.kube.client import KubeError
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Identity
from releases.snapshots.reading import why_not_ready

_VOLUME_NAME = ("spec", "volumeName")


class Phase(StrEnum):
    PREPARE = "prepare"
    COPY = "copy"
    # The copy is verified, and the claims change their volumes.
    SWITCH = "switch"
    START = "start"
    PUT_BACK = "put_back"


def carry_out(run: Run, step: MigrateData) -> str:
    if "phase" not in run.notes:
        _check(run, step)
        run.stop_if_due()
        run.note(phase=Phase.PREPARE, must_finish=True)
    try:
        _move(run, step)
        if run.notes["phase"] == Phase.PUT_BACK:
            outcome = _put_back(run, step)
        else:
            outcome = _start(run, step)
    except (Interrupted, StepFailed, KubeError) as error:
        if isinstance(error, KubeError) and is_transient(error):
            raise
        said = [run.notes.get("failure"), str(error), _left_to_do(run, step)]
        raise Interrupted(" ".join(filter(None, said))) from None
    if "failure" not in run.notes:
        return outcome
    ending = Cancelled if run.notes.get("cancelled") else StepFailed
    raise ending(f"{run.notes['failure']} {outcome}".strip())


def check_still_live(run: Run, step: MigrateData) -> None:
    if step.is_claim:
        require_live(run, step)


def _check(run: Run, step: MigrateData) -> None:
    require_unchanged(run, step)
    for move in step.moves:
        run.back_up(moves.require_unchanged(run, move))
    namespace = step.identity.namespace
    if others := other_users(run.client, namespace, step.claims, step.writers):
        raise StepFailed(f"No data was moved: {', '.join(others)} now uses it too.")


def _move(run: Run, step: MigrateData) -> None:
    """Ends in the phase START, or after any failure in PUT_BACK."""
    try:
        if run.notes["phase"] == Phase.PREPARE:
            _prepare(run, step)
            run.note(phase=Phase.COPY)
        if run.notes["phase"] == Phase.COPY:
            _copy(run, step)
            run.note(phase=Phase.SWITCH)
        if run.notes["phase"] == Phase.SWITCH:
            _switch(run, step)
            run.note(phase=Phase.START)
    except (StepFailed, Cancelled, KubeError) as error:
        if isinstance(error, KubeError) and is_transient(error):
            raise
        cancelled = isinstance(error, Cancelled)
        run.note(phase=Phase.PUT_BACK, failure=run.masked(str(error)), cancelled=cancelled)


def _prepare(run: Run, step: MigrateData) -> None:
    """All that can be done while the application still runs comes first."""
    for move in step.moves:
        volumes.retain(run, move.old_volume)
        moves.ask_for_volume(run, move)
    run.stop_if_due()
    for writer in step.writers:
        writers.stop(run, writer)
    writers.wait_until_unused(run, step.identity.namespace, step.claims, may_stop=True)


def _copy(run: Run, step: MigrateData) -> None:
    namespace = step.identity.namespace
    for move in step.moves:
        moves.start_copy(run, move, step.image, step.placement)

    def obstacle() -> str:
        names = [move.temporary_name(run.plan.pk) for move in step.moves]
        running = [name for name in names if not copying.is_complete(run, namespace, name)]
        said = [copying.progress(run, namespace, name) for name in running]
        _require_no_writer(run, step)
        return f"Copying and verifying. {said[0]}" if running else ""

    run.wait(obstacle)
    for move in step.moves:
        moves.require_unchanged(run, move)
    run.stop_if_due()


def _require_no_writer(run: Run, step: MigrateData) -> None:
    for writer in step.writers:
        writers.require_stopped(run, writer)
    for pod in pods_mounting(run.client, step.identity.namespace, step.claims):
        if not value_at(pod, ("metadata", "labels", copy_job.LABEL)):
            raise StepFailed(f"{Identity.of(pod)} mounted the data while it was being copied.")


def _switch(run: Run, step: MigrateData) -> None:
    run.report("The copy is verified. Switching to it.")
    _delete_jobs(run, step)
    for move in step.moves:
        moves.release_new_volume(run, move)
        if not (volume := moves.new_volume(run, move)):
            raise StepFailed(f"Someone else deleted the claim with the copy of {move.claim}.")
        if (old := run.read(move.path)) and old["metadata"]["uid"] == move.uid:
            # It may have been edited during the copy, and the new claim is made from this.
            run.back_up(old)
            # Whatever it has written since the copy would stay behind.
            _require_no_writer(run, step)
        _create_claim(run, step, move, volume, is_missing=moves.free_name(run, move, volume))
        moves.finish_binding(run, move)


def _create_claim(
    run: Run, step: MigrateData, move: Move, volume: str, *, is_missing: bool
) -> None:
    old, body = moves.backup(run, move), move.target
    if step.is_claim and not step.is_merged:
        body = run.comparer.merged_for_create(step.identity, old)
    approved = step.before.state if step.is_claim else None
    body = with_value(refreshed(body, old, approved), _VOLUME_NAME, volume)
    if not step.is_claim:
        if is_missing:
            create(run, CLAIMS.collection(move.claim.namespace), body)
        return
    create_once(run, step, body)
    if "refusal" in run.notes:
        raise StepFailed(f"The new {move.claim} was refused. {run.notes['refusal']}")
    inherit_managers(run, step, old)


def _delete_jobs(run: Run, step: MigrateData) -> None:
    for move in step.moves:
        moves.delete_job(run, move)
    temporary = [move.temporary_name(run.plan.pk) for move in step.moves]
    writers.wait_until_unused(run, step.identity.namespace, temporary, may_stop=False)


def _start(run: Run, step: MigrateData) -> str:
    for writer in step.writers:
        writers.start(run, writer)
    if not step.is_claim:
        # It is recreated next. Deleted while it is still adopting its claims, it could take
        # one with it. Whether it gets ready is for the plan's last wait to say.
        with suppress(TimedOut, Cancelled):
            run.wait(lambda: _still_starting(run, step))
    return _moved(run, step, step.moves)


def _still_starting(run: Run, step: MigrateData) -> str:
    trouble = why_not_ready(run.client, live) if (live := run.read(step.path)) else None
    return trouble.text if trouble and not trouble.hopeless else ""


def _put_back(run: Run, step: MigrateData) -> str:
    for move in step.moves:
        moves.move_back(run, move)
    for writer in step.writers:
        writers.start(run, writer)
    _delete_jobs(run, step)
    for move in step.moves:
        moves.release_new_volume(run, move)
    moved = tuple(move for move in step.moves if moves.is_moved(run, move))
    rest = [move for move in step.moves if move not in moved]
    said = [f"{move.claim} is on its old volume {move.old_volume}." for move in rest]
    if unused := [volume for move in rest if (volume := moves.new_volume(run, move))]:
        said.append(
            f"The unused new volume is kept. To delete it: {volumes.how_to_remove(unused)}."
        )
    if moved:
        said.append(_moved(run, step, moved))
    if run.notes.get("running"):
        said.append("What was stopped has been started again.")
    return " ".join(said)


def _moved(run: Run, step: MigrateData, moved: tuple[Move, ...]) -> str:
    old = [move.old_volume for move in moved]
    now = " ".join(f"{it.claim} is now on the volume {moves.new_volume(run, it)}." for it in moved)
    kept = "The old volume is" if len(old) == 1 else "The old volumes are"
    return (
        f"{now} {kept} kept: {', '.join(old)}. To delete the old data, once you are sure: "
        f"{volumes.how_to_remove(old)}."
    )


def _left_to_do(run: Run, step: MigrateData) -> str:
    """For when the step may not, or cannot, write any more."""
    said = ["The move stopped halfway, and no volume was deleted."]
    for move in step.moves:
        copy = f", and its copy on {new}" if (new := moves.new_volume(run, move)) else ""
        said.append(f"The original data of {move.claim} is on {move.old_volume}{copy}.")
    if commands := [it for each in step.writers if (it := writers.start_command(run, each))]:
        said.append(f"Once each claim is bound, start what was stopped: {', '.join(commands)}.")
    return " ".join(said)
