"""Causes in which a CronJob's run is stuck, and so outlasts any fix to the CronJob."""

from collections.abc import Iterator

from releases.diagnosis.catalogue import Code
from releases.diagnosis.cause import Cause
from releases.diagnosis.inputs import DiagnosisInputs
from releases.diagnosis.rule import Rank, Rule
from releases.workloads import kinds
from releases.workloads.pods import VAGUE, PodFault
from releases.workloads.runs import describe_run, runs_of
from releases.workloads.trouble import trouble_of

# A Job retries a crash by its own rules, and then ends.
_PASSING = (*VAGUE, PodFault.CRASH, PodFault.MEMORY)


def causes(inputs: DiagnosisInputs) -> Iterator[Cause]:
    snapshot = inputs.snapshot
    for resource, _ in inputs.present:
        is_cron_job = kinds.kind_of(resource.identity) == kinds.CRON_JOB
        for job in runs_of(snapshot, resource.identity)[:1] if is_cron_job else ():
            trouble = trouble_of(snapshot, job.identity)
            is_stuck = trouble and trouble.symptom and trouble.symptom.kind not in _PASSING
            if trouble and (is_stuck or trouble.pods_refused):
                yield Cause(
                    code=Code.NOT_READY.value,
                    title=f"{job.identity}, a run of {resource.identity}, cannot start",
                    detail=inputs.mask(trouble.text, [pod.raw for pod in trouble.pods[:1]]),
                    fix=f"A fix only reaches later runs. {describe_run(snapshot, job)}",
                    resource_key=resource.key,
                )


RULE = Rule(Rank.LEFT_BEHIND, causes)
