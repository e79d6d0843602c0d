from recovery.execution.errors import Interrupted
from recovery.execution.pods import is_terminating
from recovery.execution.readiness import workload_obstacle
from recovery.execution.run import Run
from recovery.steps.approved import gone
from recovery.steps.wait_for_containers import WaitForContainers
from releases.diagnosis.workloads import pods_of
from releases.kube.readiness import condition


def carry_out(run: Run, step: WaitForContainers) -> str:
    run.wait(lambda: _obstacle(run, step))
    return "Only the readiness gates are left."


def _obstacle(run: Run, step: WaitForContainers) -> str:
    if (live := run.read(step.path)) is None:
        raise Interrupted(gone(step.identity))
    started = [
        pod
        for pod in pods_of(run.client, live)
        if condition(pod, "ContainersReady").get("status") == "True" and not is_terminating(pod)
    ]
    return "" if len(started) >= live["spec"]["replicas"] else workload_obstacle(run, live)
