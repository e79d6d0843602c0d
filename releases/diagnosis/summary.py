"""One line on why a release needs attention, from its records alone."""

from collections.abc import Sequence

from releases.diagnosis.attempts import (
    failed_hook,
    failures_of,
    has_failed,
    hook_name,
    is_rollback,
    operation_of,
    relapse_of,
    since_last_success,
)
from releases.diagnosis.catalogue import LABELS, Code, listing, title_of
from releases.diagnosis.messages import Problem, one_line
from releases.helm.record import Record
from releases.workloads.documents import documents_of

CAUSES = LABELS
MAX_LENGTH = 240


def summarise(health: str, records: Sequence[Record]) -> tuple[str, str]:
    """The cause's code and a masked line; both empty if nothing is wrong.

    `records` are the newest readable revisions, ascending, at best back to the last good one.
    """
    if health in ("healthy", "uninstalled"):
        return "", ""
    if health == "unreadable" or not records:
        return Code.UNREADABLE.value, title_of(Code.UNREADABLE)
    if health == "blocked":
        return Code.REMOVED_API.value, title_of(Code.REMOVED_API)
    recent = since_last_success(records, looping=health == "looping")
    if health in ("in_progress", "stuck"):
        code, line = _unfinished(records[-1], stuck=health == "stuck")
    else:
        code, line = _failure(recent, records, looping=health == "looping")
        if relapse_of(records, recent):
            line = f"Failed again soon after a recovery. {line}"
            code = code if code == Code.LOOP else Code.RELAPSE
    return code.value, one_line(line, MAX_LENGTH)


def _unfinished(record: Record, *, stuck: bool) -> tuple[Code, str]:
    operation, hook = operation_of(record), failed_hook(record)
    # Helm stores nothing between starting its last hook and finishing.
    where = f" at or after hook {hook.kind} {hook_name(hook)}" if hook else ""
    if not stuck:
        return Code.IN_PROGRESS, f"The {operation} is still in progress{where}"
    code = Code.STUCK_UNINSTALL if operation == "uninstall" else Code.INTERRUPTED
    return code, f"The {operation} stopped{where} without finishing, which blocks every upgrade"


def _failure(
    recent: Sequence[Record], records: Sequence[Record], *, looping: bool
) -> tuple[Code, str]:
    failures = failures_of(recent, records)
    if not failures:
        return (code := Code.LOOP if looping else Code.UNKNOWN), title_of(code)
    if looping:
        titles = dict.fromkeys(_title(it.problem) for it in failures)
        return Code.LOOP, f"{sum(map(has_failed, recent))} failed attempts. {'. '.join(titles)}"
    attempt = failures[0].records[-1]
    first, *others = [it.problem for it in failures if it.records[-1] is attempt]
    alike = [it.subject for it in others if it.code == first.code and it.subject]
    line = _title(first) + (f" (also {listing(alike, 2)})" if alike else "")
    if first.code == Code.NOT_READY and not first.name:
        before = records[: len(records) - len(recent)][-1:]
        workloads = listing(_changed_workloads(attempt, before[0] if before else None), 2)
        line = f"Helm timed out, probably waiting for {workloads}" if workloads else line
    if count := len(others) - len(alike):
        line += f", and {count} more"
    if recent[-1] is not attempt and is_rollback(recent[-1]):
        line += ". The rollback failed too"
    return first.code, line


def _changed_workloads(attempt: Record, good: Record | None) -> list[str]:
    before = documents_of(good, attempt.namespace)
    return [
        str(identity)
        for identity, body in documents_of(attempt, attempt.namespace).items()
        if identity.group == "apps" and before.get(identity) != body
    ]


def _title(problem: Problem) -> str:
    if problem.code == Code.RECOVERY_FAILED:
        return problem.text.rstrip(".")
    unexplained = problem.code == Code.UNKNOWN and problem.text
    return f"{problem.title}: {problem.text}" if unexplained else problem.title
