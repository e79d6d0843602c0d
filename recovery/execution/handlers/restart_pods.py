from recovery.execution.errors import Interrupted
from recovery.execution.pods import delete_pod
from recovery.execution.run import Run
from recovery.steps.approved import gone
from recovery.steps.restart_pods import RestartPods
from releases.kube.builtin import PODS
from releases.workloads.objects import Workload, parse
from releases.workloads.pods import Pod


def carry_out(run: Run, step: RestartPods) -> str:
    workload = parse(live) if (live := run.read(step.path)) else None
    if not isinstance(workload, Workload):
        raise Interrupted(gone(step.identity))
    for ordinal in workload.ordinals:
        _restart(run, step, f"{step.identity.name}-{ordinal}")
    return "Every pod has its new claims."


def _restart(run: Run, step: RestartPods, name: str) -> None:
    path = PODS.path(step.identity.namespace, name)

    def obstacle() -> str:
        pod = Pod.of(live) if (live := run.client.get(path)) else None
        if pod and {f"{volume}-{name}" for volume in step.volumes} <= {*pod.spec.claims.values()}:
            return "" if pod.is_ready else f"Waiting for the pod {name} to be ready."
        if pod and not pod.terminating:
            delete_pod(run, pod)
        return f"Restarting the pod {name}."

    run.wait(obstacle)
