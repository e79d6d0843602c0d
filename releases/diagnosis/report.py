"""Why a release is in trouble, from its records and from the cluster now."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from access.caller import Caller
from access.refusals import BadInput
from access.roles import Role
from releases.compare.result import Comparison, Verdict
from releases.controllers.detect import find_controller
from releases.diagnosis.applied import already_applied
from releases.diagnosis.attempts import Failure, has_failed, operation_of
from releases.diagnosis.catalogue import Code, title_of
from releases.diagnosis.cause import Cause, Diagnosis, Evidence
from releases.diagnosis.inputs import DiagnosisInputs, RecordedHistory
from releases.diagnosis.messages import Problem
from releases.diagnosis.outages import outages_of
from releases.diagnosis.rule import causes_by_rank
from releases.diagnosis.rules import deletions, hooks, refusals, runs, unrecorded, waiting
from releases.diagnosis.rules.history import RULE as HISTORY_RULE
from releases.diagnosis.rules.history import history_causes
from releases.diagnosis.rules.refusals import recorded_cause
from releases.evidence.logs import HookLogs
from releases.models import Release
from releases.observe import compare_release
from releases.stored_records import newest_revisions, readable_records
from releases.workloads.expected import from_text

__all__ = ["Cause", "Diagnosis", "Evidence", "diagnose", "recorded_causes"]

# A loop repeats itself, so its newest revisions hold all its causes.
REVISIONS_TO_READ = 30

RULES = (
    HISTORY_RULE,
    deletions.RULE,
    hooks.RULE,
    refusals.RULE,
    waiting.RULE,
    unrecorded.RULE,
    runs.RULE,
)


def diagnose(
    *, caller: Caller, release: Release, comparison: Comparison | None = None
) -> Diagnosis:
    """Raises KubeError if the cluster does not answer: `recorded_causes` needs none.

    A `comparison` made for this caller saves making one, if its target is the failed attempt.
    """
    cluster = release.cluster.name
    caller.require(Role.VIEWER, cluster, release.namespace)
    history = _history_of(release)
    if history.health in ("unreadable", "uninstalled") or not history.records:
        return Diagnosis(_headline(history, release), causes=recorded_causes(release))
    try:
        inputs = _inputs(caller, release, history, comparison)
    except BadInput as unreadable:
        known, headline = recorded_causes(release), _headline(history, release)
        return Diagnosis(headline, causes=known, unchecked=(unreadable.detail,))
    if history.health == "healthy":
        headline, causes = _of_deployed(caller, release, inputs)
    else:
        causes = causes_by_rank(RULES, inputs)
        headline = _headline(history, release, causes)
    applied = already_applied(inputs)
    return Diagnosis(
        headline=headline + _extent(inputs, applied),
        outages=tuple(outages_of(inputs)),
        applied=applied,
        causes=tuple(causes),
        unchecked=tuple(_unchecked(inputs)),
    )


def recorded_causes(release: Release) -> tuple[Cause, ...]:
    """What the mirrored records say by themselves."""
    history = _history_of(release)
    if history.health == "unreadable":
        return (_unreadable(release),)
    if history.health in ("healthy", "uninstalled"):
        return ()
    if history.health == "blocked":
        failure = Failure(Problem(Code.REMOVED_API, release.summary), tuple(history.records[-1:]))
        return (replace(recorded_cause(history, failure), detail=release.summary, evidence=()),)
    return (*history_causes(history), *(recorded_cause(history, it) for it in history.failures))


def _history_of(release: Release) -> RecordedHistory:
    records = readable_records(newest_revisions(release, REVISIONS_TO_READ))
    namespace = release.target_namespace or release.namespace
    return RecordedHistory(
        release.name, namespace, release.storage_namespace, release.health, records
    )


def _inputs(
    caller: Caller, release: Release, history: RecordedHistory, comparison: Comparison | None = None
) -> DiagnosisInputs:
    target = (history.attempt or history.records[-1]).version
    if comparison is None or not comparison.target.is_revision(target):
        comparison = compare_release(caller=caller, release=release, target=target)
    return DiagnosisInputs(
        history,
        release.cluster.connect(),
        comparison,
        may_see=lambda namespace: caller.may(Role.VIEWER, release.cluster.name, namespace),
        logs=HookLogs(caller, release),
        expected=from_text(release.expected),
        find_controller=lambda: find_controller(release),
    )


def _of_deployed(
    caller: Caller, release: Release, inputs: DiagnosisInputs
) -> tuple[str, list[Cause]]:
    """Helm reports nothing wrong: what is wrong all the same, and what a rollback has undone."""
    causes = causes_by_rank(RULES, inputs)
    headline = _headline(inputs.history, release)
    undone = replace(inputs.history, past_rollbacks=True)
    if undone.attempt and undone.failures:
        operation, number = operation_of(undone.attempt), undone.attempt.version
        headline += f" It is a rollback, after the {operation} (revision {number}) failed."
        shown = {(each.code, each.resource_key) for each in causes}
        with suppress(BadInput):
            earlier = causes_by_rank(RULES, _inputs(caller, release, undone))
            causes += [each for each in earlier if (each.code, each.resource_key) not in shown]
    return headline + "".join(f" {each.title}." for each in causes[:1]), causes


def _unreadable(release: Release) -> Cause:
    broken = release.history().exclude(problem="").order_by("-number").first()
    return Cause(
        code=Code.UNREADABLE.value,
        title=title_of(Code.UNREADABLE),
        detail=f"Revision {broken.number}: {broken.problem}" if broken else release.summary,
        fix="Restore that record from a backup, or delete it so that Helm uses the one before.",
    )


def _headline(history: RecordedHistory, release: Release, causes: Sequence[Cause] = ()) -> str:
    if history.health == "uninstalled":
        return "The release is uninstalled."
    if history.health == "healthy":
        return f"Revision {release.revision} is deployed."
    lead = next((it for it in causes if it.code != Code.RELAPSE), None)
    if lead is None or history.health != "failed" or not history.attempt:
        return f"{release.summary.rstrip('.')}."
    failed = f"The {operation_of(history.attempt)} (revision {history.attempt.version}) failed"
    if history.records[-1] is not history.attempt and has_failed(history.records[-1]):
        failed += ", and so did the rollback"
    again = " Refloat recovered this release shortly before." if lead is not causes[0] else ""
    return f"{failed}. {lead.title}.{again}"


def _extent(inputs: DiagnosisInputs, applied: Sequence[str]) -> str:
    if inputs.history.attempt is None or inputs.history.records[-1].status == "uninstalling":
        return ""
    verdicts = {it.verdict for it in inputs.comparison.resources}
    if verdicts <= {Verdict.IN_SYNC, Verdict.EXTRA}:
        return " Its manifest is fully applied."
    if applied:
        return f" It is partly applied: {len(applied)} of its changes took effect."
    return "" if Verdict.UNKNOWN in verdicts else " None of its changes is applied."


def _unchecked(inputs: DiagnosisInputs) -> list[str]:
    comparison = inputs.comparison
    hidden = sum(it.hidden for it in comparison.resources)
    unknown = [it for it in comparison.resources if it.verdict == Verdict.UNKNOWN and not it.hidden]
    whys = ((it, it.reason.removeprefix("It could not be checked: ")) for it in unknown[:5])
    notes = [f"{it.identity} could not be checked: {why}" for it, why in whys]
    if len(unknown) > 5:
        notes.append(f"{len(unknown) - 5} more could not be checked.")
    if hidden:
        notes.append(f"Resources outside your grants were not checked: {hidden}.")
    read = (
        it.reason
        for name, it in inputs.snapshot.unread.items()
        if inputs.snapshot.objects.get(name)
    )
    return [*notes, *dict.fromkeys(read)]
