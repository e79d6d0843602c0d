"""The attempts since a release's last success, and what each one failed on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from releases.diagnosis.catalogue import Code
from releases.diagnosis.generated import name_prefix
from releases.diagnosis.messages import Problem, one_line, read_message
from releases.helm import history
from releases.helm.manifest import documents_in
from releases.helm.record import Hook, Record
from releases.kube.fields import differences, mapping_at, path_text
from releases.kube.identity import Json
from releases.masking.hiding import redact
from releases.workloads.documents import documents_of

# A failure this soon after a recovery counts as the same failure again.
RELAPSE_WITHIN = timedelta(hours=1)

_FAILED = re.compile(
    rf'(?:(?:Upgrade|Rollback|Release|Install) "[^"]*"|{history.RECOVERY_PREFIX}\d+) failed:? ?'
)
_MAY_CHANGE = re.compile(r"(?:other than|except) (.{1,400}?) (?:are forbidden|for bound claims)")


@dataclass(frozen=True)
class Failure:
    """A problem, and the revisions that failed with it, ascending."""

    problem: Problem
    records: tuple[Record, ...]

    def is_about_namespace(self, name: str) -> bool:
        problem = self.problem
        named = (problem.kind, problem.name) == ("Namespace", name)
        return named or (problem.code, problem.blamed) == (Code.NAMESPACE_TERMINATING, name)


def has_failed(record: Record) -> bool:
    """A failed rollback relabels the failure before it as superseded, but keeps its description."""
    return record.status in ("failed", "superseded") and not _has_worked(record)


def _has_worked(record: Record) -> bool:
    return history.has_succeeded(record.status, record.description)


def is_rollback(record: Record) -> bool:
    return record.status == "pending-rollback" or history.is_rollback(record)


def is_recovery(record: Record) -> bool:
    return history.is_recovery(record.description)


def operation_of(record: Record) -> str:
    if is_recovery(record):
        return "recovery"
    if record.status == "uninstalling":
        return "uninstall"
    if is_rollback(record):
        return "rollback"
    return "install" if record.version == 1 or record.status == "pending-install" else "upgrade"


def since_last_success(records: Sequence[Record], *, looping: bool) -> list[Record]:
    """The records since the last success. In a loop, a rollback that works is no success."""
    for index in reversed(range(len(records))):
        record = records[index]
        if _has_worked(record) and not (looping and is_rollback(record)):
            return list(records[index + 1 :])
    return list(records)


def relapse_of(records: Sequence[Record], recent: Sequence[Record]) -> Record | None:
    """The recovery just before the `recent` failures, if there is one."""
    failure = next(filter(has_failed, recent), None)
    before = records[: len(records) - len(recent)]
    if not failure or not before or not is_recovery(recovery := before[-1]):
        return None
    if not failure.deployed_at or not recovery.deployed_at:
        return None
    return recovery if failure.deployed_at - recovery.deployed_at <= RELAPSE_WITHIN else None


def attempt_of(recent: Sequence[Record]) -> Record | None:
    """The revision that was being deployed. A rollback only follows a failed one."""
    attempts = [it for it in recent if not is_rollback(it)] or recent
    return attempts[-1] if attempts else None


def failures_of(recent: Sequence[Record], records: Sequence[Record]) -> list[Failure]:
    """Each distinct failure once, masked: the attempt's first, then the newest."""
    found: dict[tuple[Code, str], Failure] = {}
    # A message can quote the live object, which holds what an earlier revision put there.
    before = records[: len(records) - len(recent)][-1:]
    for record in filter(has_failed, recent):
        for problem in _problems_of(record, redact(record.description, [*before, record])):
            key = (problem.code, problem.subject)
            found[key] = Failure(problem, (*(found[key].records if key in found else ()), record))
    attempt = attempt_of(recent)
    return sorted(
        (_with_exact_fields(each, before[0]) if before else each for each in found.values()),
        key=lambda it: (it.records[-1] is not attempt, -it.records[-1].version),
    )


def _with_exact_fields(failure: Failure, good: Record) -> Failure:
    """Of a StatefulSet or a claim, the API server blames all of `spec`, and says what may change.
    So it refused whatever else differs from the last good revision; failing that, what the
    chart leaves blank and the cluster has filled in."""
    problem = failure.problem
    may_change = _MAY_CHANGE.search(problem.text)
    if problem.fields != ("spec",) or problem.forced or not may_change:
        return failure
    allowed = set(re.findall(r"\w+", may_change[1]))
    old = _spec_in(good, problem)
    for record in reversed(failure.records):
        if old and (new := _spec_in(record, problem)):
            changed = [it for it in differences(old, new, ("spec",)) if it[1] not in allowed]
            blank = [("spec", key) for key in new if new[key] in (None, "") and key not in allowed]
            if paths := changed or blank:
                fields = tuple(map(path_text, paths))
                return replace(failure, problem=replace(problem, fields=fields))
    return failure


def _spec_in(record: Record, problem: Problem) -> Json:
    for identity, body in documents_of(record, record.namespace).items():
        if (identity.kind, identity.name) == (problem.kind, problem.name):
            return mapping_at(body, "spec")
    return {}


def _problems_of(record: Record, description: str) -> list[Problem]:
    message = _FAILED.sub("", description, count=1)
    if is_recovery(record):
        return [Problem(Code.RECOVERY_FAILED, one_line(description))]
    problems, hook = read_message(message), failed_hook(record)
    if hook is None:
        return problems or [Problem(Code.UNKNOWN, one_line(message))]
    return [
        replace(it, kind=hook.kind, name=hook_name(hook))
        if it.code == Code.HOOK_FAILED and not it.name
        else it
        for it in problems or [Problem(Code.HOOK_FAILED, one_line(message))]
    ]


def hook_name(hook: Hook) -> str:
    """Helm records no name for a hook that has only `generateName`: then its prefix and a star."""
    prefixes = () if hook.name else (name_prefix(it.body) for it in documents_in(hook.manifest))
    return hook.name or f"{next(iter(prefixes), '')}*"


def failed_hook(record: Record) -> Hook | None:
    """Test hooks run apart from any upgrade, so their results say nothing about one."""
    hooks = [it for it in record.hooks if not all(e.startswith("test") for e in it.events)]
    # A rollback copies its target's hooks, results and all.
    since = record.deployed_at if record.status != "uninstalling" else None
    ran = [it for it in hooks if not (since and it.started_at and it.started_at < since)]
    return next((it for it in ran if it.phase in ("Failed", "Running")), None)
