from recovery.execution.errors import Interrupted
from recovery.execution.pods import delete_pod, is_ready, is_terminating
from recovery.execution.run import Run
from recovery.steps.approved import gone
from recovery.steps.restart_pods import RestartPods
from releases.kube.builtin import PODS
from releases.kube.fields import value_at


def carry_out(run: Run, step: RestartPods) -> str:
    if (workload := run.read(step.path)) is None:
        raise Interrupted(gone(step.identity))
    start = value_at(workload, ("spec", "ordinals", "start")) or 0
    for ordinal in range(start, start + workload["spec"]["replicas"]):
        _restart(run, step, f"{step.identity.name}-{ordinal}")
    return "Every pod has its new claims."


def _restart(run: Run, step: RestartPods, name: str) -> None:
    path = PODS.path(step.identity.namespace, name)

    def obstacle() -> str:
        pod = run.client.get(path)
        volumes = value_at(pod, ("spec", "volumes")) or ()
        claims = {value_at(each, ("persistentVolumeClaim", "claimName")) for each in volumes}
        if pod and {f"{volume}-{name}" for volume in step.volumes} <= claims:
            return "" if is_ready(pod) else f"Waiting for the pod {name} to be ready."
        if pod and not is_terminating(pod):
            delete_pod(run, pod)
        return f"Restarting the pod {name}."

    run.wait(obstacle)
