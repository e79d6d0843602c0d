"""One claim's way to its new volume, and back to the old one if that fails."""

from recovery.execution.creating import create_when_freed, put_back
from recovery.execution.data_move import volumes
from recovery.execution.errors import Interrupted, StepFailed
from recovery.execution.run import Run
from recovery.recipes import copy_job
from recovery.recipes.volumes import is_intact
from recovery.steps.approved import created_by
from recovery.steps.create import Create
from recovery.steps.move import Move
from releases.compare.renewal import without_binding
from releases.compare.writes import deletion
from releases.kube.builtin import CLAIMS, JOBS
from releases.kube.client import Write
from releases.kube.identity import Json


def require_unchanged(run: Run, move: Move) -> Json:
    live = run.read(move.path)
    if not live or live["metadata"]["uid"] != move.uid or not is_intact(live):
        raise StepFailed(f"Someone else deleted or replaced {move.claim}.")
    return live


def ask_for_volume(run: Run, move: Move) -> None:
    name, namespace = move.temporary_name(run.plan.pk), move.claim.namespace
    if (claim := run.read(CLAIMS.path(namespace, name))) is None:
        body = copy_job.temporary_claim(name, move.target)
        claim = create(run, CLAIMS.collection(namespace), body)
    if volumes.binds_at_once(run, claim):
        volumes.wait_until_bound(run, namespace, name, may_stop=True)


def start_copy(run: Run, move: Move, image: str, placement: Json) -> None:
    name, namespace = move.temporary_name(run.plan.pk), move.claim.namespace
    if run.read(JOBS.path(namespace, name)) is None:
        template = copy_job.pod_template(
            name, move.claim.name, move.target, image=image, placement=placement
        )
        create(run, JOBS.collection(namespace), copy_job.job(name, template))


def delete_job(run: Run, move: Move) -> None:
    path = JOBS.path(move.claim.namespace, move.temporary_name(run.plan.pk))
    if job := run.read(path):
        run.must(deletion(path, uid=job["metadata"]["uid"]), tolerating=(404, 409))


def release_new_volume(run: Run, move: Move) -> None:
    """Deletes the temporary claim, and notes the volume that it had."""
    name = move.temporary_name(run.plan.pk)
    if claim := run.read(CLAIMS.path(move.claim.namespace, name)):
        if volume := claim["spec"].get("volumeName"):
            run.note(copies={**run.notes.get("copies", {}), move.uid: volume})
        volumes.release(run, claim)


def new_volume(run: Run, move: Move) -> str:
    return run.notes.get("copies", {}).get(move.uid, "")


def free_name(run: Run, move: Move, volume: str) -> bool:
    """Makes way for a claim of this name on `volume`. False if that claim is there already."""
    live = run.read(move.path)
    if live and live["metadata"]["uid"] == move.uid:
        volumes.release(run, live)
    elif live and live["spec"].get("volumeName") == volume:
        return False
    elif live:
        raise Interrupted(created_by(move.claim, live))
    volumes.reserve(run, volume, move.claim.name)
    return True


def finish_binding(run: Run, move: Move) -> None:
    claim = volumes.wait_until_bound(run, move.claim.namespace, move.claim.name, may_stop=False)
    volumes.restore_policy(run, claim)


def is_moved(run: Run, move: Move) -> bool:
    live = run.read(move.path)
    return bool(live and live["spec"].get("volumeName") == new_volume(run, move))


def move_back(run: Run, move: Move) -> None:
    """If the old claim was deleted and no new one could be created."""
    live = run.read(move.path)
    if live is None or not is_intact(live):
        free_name(run, move, move.old_volume)
        old = without_binding(backup(run, move))
        outcome = put_back(run, Create(identity=move.claim, api=CLAIMS, desired=old), old)
        if run.read(move.path) is None:
            raise StepFailed(outcome)
    finish_binding(run, move)


def backup(run: Run, move: Move) -> Json:
    old = run.backup_of(move.uid)
    assert old is not None
    return old


def create(run: Run, collection: str, body: Json) -> Json:
    reply = create_when_freed(
        run, Write("POST", collection, body, query={"fieldManager": "refloat"})
    )
    if not reply.ok:
        raise StepFailed(f"{body['kind']} {body['metadata']['name']} was refused. {reply.message}")
    return reply.body
