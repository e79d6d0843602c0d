"""Causes found in the revision history: a loop, a repeated failure, an unfinished record."""

from releases.controllers.controller import Controller
from releases.diagnosis.advice import advice_on
from releases.diagnosis.attempts import has_failed, is_rollback, operation_of, relapse_of
from releases.diagnosis.catalogue import Code, title_of
from releases.diagnosis.cause import Cause
from releases.diagnosis.guidance import AdviceContext
from releases.diagnosis.inputs import DiagnosisInputs, RecordedHistory
from releases.diagnosis.messages import Problem
from releases.diagnosis.rule import Rank, Rule


def causes(inputs: DiagnosisInputs) -> list[Cause]:
    found = history_causes(inputs.history)
    is_retried = any(cause.code in (Code.LOOP, Code.RELAPSE) for cause in found)
    return history_causes(inputs.history, inputs.find_controller()) if is_retried else found


RULE = Rule(Rank.HISTORY, causes)


def history_causes(history: RecordedHistory, controller: Controller | None = None) -> list[Cause]:
    found = (_relapse(history, controller), _loop(history, controller), _unfinished(history))
    return [cause for cause in found if cause]


def _loop(history: RecordedHistory, controller: Controller | None) -> Cause | None:
    failures = [record for record in history.recent if has_failed(record)]
    if history.health != "looping" or not failures:
        return None
    rollbacks = sum(map(is_rollback, failures))
    detail = f"{len(failures)} revisions have failed since revision {failures[0].version}"
    detail += f", {rollbacks} of them rollbacks." if rollbacks else "."
    if any(record.status == "superseded" for record in failures):
        detail += ' Some are marked "superseded" but never worked.'
    if not has_failed(history.records[-1]) and history.records[-1].status == "deployed":
        detail += " The newest is a rollback that worked, so Helm reports the release as deployed."
    if controller is None:
        fix = "Stop the pipeline or controller that retries: each new revision makes a plan stale."
    elif controller.paused:
        fix = f"The controller, {controller.label}, is paused. {controller.resume_warning}"
    else:
        detail += f" It is managed by {controller.label}."
        fix = (
            f"Pause it first: each new revision makes a plan stale. {controller.pause_instructions}"
        )
    return Cause(Code.LOOP.value, title_of(Code.LOOP), detail, fix)


def _relapse(history: RecordedHistory, controller: Controller | None) -> Cause | None:
    recovery = relapse_of(history.records, history.recent)
    if recovery is None:
        return None
    source = (
        f"what {controller.label} deploys" if controller else "the chart or values being deployed"
    )
    return Cause(
        Code.RELAPSE.value,
        title_of(Code.RELAPSE),
        f"Revision {recovery.version} was a recovery, and the next attempt failed within the hour. "
        "A recovery fixes the cluster and the record, not the chart.",
        f"Fix {source} before you recover again, or it will fail again.",
    )


def _unfinished(history: RecordedHistory) -> Cause | None:
    if history.health not in ("in_progress", "stuck") or not history.records:
        return None
    record = history.records[-1]
    operation = operation_of(record)
    detail = f"Revision {record.version} is {record.status}."
    if history.health == "in_progress":
        return Cause(
            Code.IN_PROGRESS.value,
            f"The {operation} is still in progress",
            f"{detail} It started too recently to count as stuck.",
            "Wait for Helm. If you know that it has stopped, confirm that when you propose a plan.",
        )
    code = Code.STUCK_UNINSTALL if operation == "uninstall" else Code.INTERRUPTED
    context = AdviceContext(history.name, history.storage_namespace, history.namespace)
    advice = advice_on(Problem(code, ""), context)
    return Cause(
        code.value,
        f"The {operation} stopped without finishing",
        f"{detail} It is old enough that Helm has probably stopped. {advice.meaning}",
        advice.fix,
        inferred=True,
    )
