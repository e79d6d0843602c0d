from recovery.execution.errors import Interrupted
from recovery.execution.readiness import obstacle_in
from recovery.execution.run import Run
from recovery.steps.approved import gone
from recovery.steps.wait_for_containers import WaitForContainers
from releases.snapshots.reading import read_object


def carry_out(run: Run, step: WaitForContainers) -> str:
    run.wait(lambda: _obstacle(run, step))
    return "Only the readiness gates are left."


def _obstacle(run: Run, step: WaitForContainers) -> str:
    if (live := run.read(step.path)) is None:
        raise Interrupted(gone(step.identity))
    snapshot = read_object(run.client, live)
    started = [it for it in snapshot.pods_of(step.identity) if it.containers_ready and it.is_active]
    return "" if len(started) >= live["spec"]["replicas"] else obstacle_in(snapshot, step.identity)
