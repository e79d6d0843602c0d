from recovery.execution.creating import wait_until_served
from recovery.execution.run import Run
from recovery.steps.create_prerequisite import CreatePrerequisite
from releases.kube.client import Write


def carry_out(run: Run, step: CreatePrerequisite) -> str:
    write = Write("POST", step.collection, step.manifest, query={"fieldManager": "helm"})
    is_new = run.must(write, tolerating=(409,)).ok
    wait_until_served(run, step, step.manifest)
    return "Created." if is_new else "It exists, and is left as it is."
