from recovery.execution.handover import relabel
from recovery.execution.preconditions import require_approved
from recovery.execution.run import Run
from recovery.steps.label_pods import LabelPods
from releases.kube.builtin import PODS
from releases.snapshots.reading import pods_of


def carry_out(run: Run, step: LabelPods) -> str:
    pods = pods_of(run.client, require_approved(step.before, step.identity, run.read(step.path)))
    for pod in pods:
        relabel(run, PODS, pod, step.labels)
    return f"Labelled {len(pods)} pod{'s' * (len(pods) != 1)}."
