"""Which of a release's Services are down now, and why."""

from collections.abc import Iterator

from releases.diagnosis.applied import describe
from releases.diagnosis.inputs import DiagnosisInputs
from releases.workloads import kinds
from releases.workloads.judge import Condition, judge
from releases.workloads.objects import Service


def outages_of(inputs: DiagnosisInputs) -> Iterator[str]:
    for problem in judge(inputs.snapshot).problems:
        name = problem.identity
        if problem.condition == Condition.DOWN and kinds.kind_of(name) == kinds.SERVICE:
            service = inputs.snapshot.get(name, Service)
            what = (
                f" has no ready endpoints{_why(inputs, service)}" if service else " does not exist"
            )
            yield f"{describe(name, inputs.history.namespace)}{what}."


def _why(inputs: DiagnosisInputs, service: Service) -> str:
    namespace, selector = service.identity.namespace, service.selector
    if namespace not in inputs.snapshot.pods:
        return ""
    if not (pods := inputs.snapshot.pods_matching(namespace, selector)):
        return f": its selector {inputs.mask_field(selector.query)} matches no pod"
    for pod in pods:
        if pod.symptom:
            return inputs.mask(f": pod {pod.name} {pod.symptom.text}".rstrip("."), [pod.raw])
    return ", although its pods are ready: check that they have its targetPort"
