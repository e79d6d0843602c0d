import time

from recovery.execution.errors import Interrupted
from recovery.execution.pods import replace_stuck_pod
from recovery.execution.readiness import obstacle_in, vanished_job_obstacle
from recovery.execution.run import Run
from recovery.steps.approved import gone
from recovery.steps.wait import Wait
from releases.kube.fields import mapping_at
from releases.kube.identity import Json
from releases.snapshots.reading import read_object
from releases.workloads import kinds
from releases.workloads.readiness import assess, may_predate_spec, status_written_at
from releases.workloads.snapshot import Snapshot
from releases.workloads.trouble import ready_on_live_nodes, recent_crash, seconds_to_prove

# An operator that has nothing new to say never writes its status again.
NEW_STATUS_SECONDS = 30.0
_FIRST_PAUSES = (0.1, 0.15, 0.25, 0.4)


def carry_out(run: Run, step: Wait) -> str:
    if step.kind in kinds.ROLLING:
        _give_time_to_roll_out(run, step)
    seen: list[Snapshot] = []
    run.wait(lambda: _obstacle(run, step, seen))
    if step.kind in kinds.ROLLING and (seconds := seconds_to_prove(seen[0], step.identity)):
        run.sleep(seconds)
        run.wait(lambda: _obstacle(run, step, seen))
    if kinds.is_custom(step.identity) and not _gets_new_status(run, step):
        run.note(unchecked=True)
        return (
            f"{step.identity} is not checked: its status is from before the change, and its "
            "operator has not written it since."
        )
    if step.kind == kinds.DAEMON_SET:
        return ready_on_live_nodes(seen[0], step.identity) or "Ready."
    replaced = run.notes.get("replaced")
    return f"Ready, after replacing the stuck {', '.join(replaced)}." if replaced else "Ready."


def _give_time_to_roll_out(run: Run, step: Wait) -> None:
    """So soon after a write, its pods and events have nothing to say that is worth reading."""
    for pause in _FIRST_PAUSES:
        if (live := run.read(step.path)) is None or assess(live).ready:
            return
        run.sleep(pause)


def _obstacle(run: Run, step: Wait, seen: list[Snapshot]) -> str:
    """It leaves what it saw in `seen`."""
    name, live = step.identity, run.read(step.path)
    if live is None and step.kind == kinds.JOB:
        return vanished_job_obstacle(run, name)
    if live is None:
        raise Interrupted(gone(name))
    seen[:] = [snapshot := read_object(run.client, live)]
    obstacle = obstacle_in(snapshot, name)
    if obstacle and step.kind == kinds.STATEFUL_SET:
        replace_stuck_pod(run, snapshot, name)
    if obstacle and not ready_on_live_nodes(snapshot, name):
        return obstacle
    return recent_crash(snapshot, name) if step.kind in kinds.ROLLING else ""


def _gets_new_status(run: Run, step: Wait) -> bool:
    """Without `observedGeneration`, a `Ready=True` may be about the spec before the change."""
    deadline = time.monotonic() + min(NEW_STATUS_SECONDS, run.plan.wait_seconds / 2)
    is_old = False

    def obstacle() -> str:
        nonlocal is_old
        live = run.read(step.path)
        is_old = live is not None and _has_old_status(run, live)
        if is_old and time.monotonic() < deadline:
            return f"Waiting for the operator of {step.identity} to report on the change."
        return _obstacle(run, step, [])

    run.wait(obstacle)
    return not is_old


def _has_old_status(run: Run, live: Json) -> bool:
    if (is_older := may_predate_spec(live)) is not None:
        return is_older
    # Both were written within one second, so only the backup can tell which came first.
    backup = run.backup_of(live["metadata"]["uid"])
    if backup is None or backup["metadata"].get("generation") == live["metadata"].get("generation"):
        return False
    before, now = ((mapping_at(it, "status"), status_written_at(it)) for it in (backup, live))
    return before == now
