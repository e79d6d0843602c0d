import copy

from django.utils import timezone

from recovery.execution.records import helm_time, hooks_of
from recovery.execution.run import Run
from recovery.steps.open_record import OpenRecord
from releases.helm.history import RECOVERY_PREFIX
from releases.helm.record import Record


def carry_out(run: Run, step: OpenRecord) -> str:
    run.record.open(
        _record(run, step),
        labels=step.labels,
        annotations=step.annotations,
        owner_references=step.owner_references,
    )
    return f"Revision {step.revision} is {step.status}."


def _record(run: Run, step: OpenRecord) -> Record:
    target = run.script.subject.target.record
    assert target is not None
    raw = copy.deepcopy(target.raw)
    raw |= {"name": run.plan.name, "version": step.revision, "manifest": step.manifest}
    if step.server_side or "apply_method" in raw:
        raw["apply_method"] = "ssa" if step.server_side else "csa"
    raw["info"].pop("deleted", None)
    raw["info"] |= {
        "status": step.status,
        "description": f"{RECOVERY_PREFIX}{run.plan.pk}: {step.summary}",
        "last_deployed": helm_time(timezone.now()),
    }
    hooks = hooks_of(raw)
    for index in step.hooks_due:
        hooks[index]["last_run"] = {"phase": ""}
    for index in step.hooks_done:
        done = hooks_of(target.raw)[index].get("last_run")
        hooks[index]["last_run"] = {**(done or {}), "phase": "Succeeded"}
    return Record(raw)
