"""Causes in which a write was refused: what Helm recorded, checked by a dry-run now."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from releases.compare.result import Change, Resource, Verdict
from releases.diagnosis.advice import advice_on, unbound_claim_fix
from releases.diagnosis.attempts import Failure
from releases.diagnosis.catalogue import Code, listing
from releases.diagnosis.cause import Cause, Evidence
from releases.diagnosis.field_advice import emptied_advice, force_flag
from releases.diagnosis.guidance import Advice, AdviceContext
from releases.diagnosis.inputs import PASSING, DiagnosisInputs, RecordedHistory
from releases.diagnosis.messages import Problem, one_line, read_message
from releases.diagnosis.rule import Rank, Rule
from releases.helm.record import Record
from releases.kube.client import MERGE_PATCH, KubeError, Write
from releases.kube.fields import value_at
from releases.workloads.objects import Claim, parse

# Obstacles outside the release, which someone may have removed since.
_REMOVABLE = (
    Code.QUOTA,
    Code.MISSING_NAMESPACE,
    Code.NAMESPACE_TERMINATING,
    Code.POLICY_DENIED,
    Code.WEBHOOK_UNAVAILABLE,
    Code.IMMUTABLE_FIELD,
    Code.FIELD_CONFLICT,
    Code.INVALID_MANIFEST,
    Code.UNOWNED,
    Code.REMOVED_API,
)
_MAX_PROBES = 12
_KEYS = re.compile(r"\.match(?:Labels|Expressions).*|(?<=\.metadata\.labels)[.\[].*")
_BLANK: tuple[object, ...] = (None, "", 0, [], {})


def recorded_cause(
    history: RecordedHistory, failure: Failure, resource: Resource | None = None
) -> Cause:
    problem = failure.problem
    advice = advice_on(problem, _context(history, resource, failure.records[-1]))
    return Cause(
        code=problem.code.value,
        title=problem.title,
        detail=f"{_when(failure)} {advice.meaning}",
        fix=advice.fix,
        resource_key=resource.key if resource else "",
        evidence=() if resource and resource.hidden else (helm_message(failure),),
    )


def helm_message(failure: Failure) -> Evidence:
    return Evidence(label=f"Revision {failure.records[-1].version}", text=failure.problem.text)


def causes(inputs: DiagnosisInputs) -> list[Cause]:
    """A cause for each refused resource, even one that Helm never reached; then the others."""
    unexplained, found = inputs.failures_of(RULE.explains), []
    for resource in inputs.comparison.resources:
        # What differs from a deployed revision has been edited by hand, and stops nothing.
        is_edit = inputs.is_deployed and resource.live is not None
        if is_edit or resource.identity.namespace in inputs.terminating_namespaces:
            continue
        if problem := _refusal_now(resource):
            same = [it for it in unexplained if _is_about(inputs, it, resource, problem)]
            unexplained = [it for it in unexplained if not any(it is each for each in same)]
            found.append(_observed_cause(inputs.history, resource, problem, same))
    return [*found, *(_past_cause(inputs, each) for each in unexplained)]


RULE = Rule(
    Rank.REFUSALS, causes, set(Code) - {Code.HOOK_FAILED, Code.HOOK_LEFT_BEHIND, Code.NOT_READY}
)


def _refusal_now(resource: Resource) -> Problem | None:
    def found(code: Code, changes: Sequence[Change] = (), blamed: str = "") -> Problem:
        identity = resource.identity
        fields = _common_paths([each.path for each in changes])
        return Problem(code, resource.reason, identity.kind, identity.name, fields, blamed)

    if resource.hidden:
        return None
    if resource.unserved:
        return found(Code.REMOVED_API)
    if resource.verdict == Verdict.IMMUTABLE:
        return found(Code.IMMUTABLE_FIELD, [it for it in resource.changes if it.immutable])
    # A client-side merge overwrites another manager's field without a word.
    if resource.verdict == Verdict.CONFLICT and resource.blocker:
        held = [it for it in resource.changes if it.owner]
        return found(Code.FIELD_CONFLICT, held, held[0].owner if held else "")
    if resource.held:
        paths, managers = zip(*resource.held, strict=True)
        return replace(found(Code.FIELD_CONFLICT, blamed=managers[0]), fields=paths)
    if resource.refused_fields:
        return replace(found(Code.IMMUTABLE_FIELD), fields=resource.refused_fields)
    if resource.malformed:
        return found(Code.INVALID_MANIFEST)
    if resource.verdict == Verdict.UNOWNED:
        return found(Code.UNOWNED)
    if resource.verdict == Verdict.PATCHABLE and resource.patch and resource.patch.repaired:
        return found(Code.UNPATCHABLE, resource.changes)
    if resource.verdict not in (Verdict.REJECTED, Verdict.UNKNOWN):
        return None
    said = next(iter(read_message(resource.reason)), None)
    if resource.verdict == Verdict.UNKNOWN and not (said and said.code == Code.WEBHOOK_UNAVAILABLE):
        return None
    # A create is refused too, so whatever the wording, no live value is in the way.
    if said is None or said.code in (Code.IMMUTABLE_FIELD, Code.UNPATCHABLE, Code.NOT_READY):
        return found(Code.INVALID_MANIFEST)
    return replace(found(said.code, blamed=said.blamed), fields=said.fields)


def _common_paths(paths: list[str]) -> tuple[str, ...]:
    """The keys of a selector, or of a template's labels, change together and are named as one."""
    return tuple(dict.fromkeys(_KEYS.sub("", each) for each in paths))


def _is_about(inputs: DiagnosisInputs, failure: Failure, resource: Resource, now: Problem) -> bool:
    said = failure.problem
    if not said.name:
        return said.code == now.code or said.code == Code.UNKNOWN
    if (
        said.code == Code.FORCED_REPLACE
        or inputs.resource_named(said.kind, said.name) is not resource
    ):
        return False
    return said.code == now.code or failure.records[-1] is inputs.history.attempt


def _observed_cause(
    history: RecordedHistory, resource: Resource, problem: Problem, failures: list[Failure]
) -> Cause:
    evidence = [helm_message(each) for each in failures]
    if resource.reason and not resource.unserved:
        evidence.append(Evidence(label="Checked now", text=one_line(resource.reason)))
    context = _context(history, resource, history.attempt or history.records[-1])
    advice = _advice_from_changes(resource) or advice_on(problem, context)
    if any(each.problem.forced for each in failures):
        also = f"Also stop forcing ({force_flag(context)}): it sends every field again."
        advice = replace(advice, fix=f"{advice.fix} {also}")
    live = parse(resource.live) if resource.live else None
    if resource.verdict == Verdict.IMMUTABLE and isinstance(live, Claim) and live.was_never_bound:
        fix = unbound_claim_fix(resource.identity.namespace, resource.identity.name)
        advice = replace(advice, fix=f"{fix} Then finish the upgrade.")
    if resource.held:
        fix = (
            f"Leave {listing(problem.fields)} out of the chart, or give it the live value. Until "
            "then every upgrade fails on it, and --force-conflicts resets it. A recovery leaves it."
        )
        advice = replace(advice, fix=fix)
    if failures:
        lead = _when(failures[0])
    elif history.attempt:
        lead = "Helm's message does not mention this, but the next attempt would fail on it."
    else:
        lead = "The release still reads as deployed."
    if resource.unserved and resource.document:
        now = (
            f"the cluster serves {resource.api.api_version}" if resource.api else "its kind is gone"
        )
        lead += f" It is stored as {resource.document.body['apiVersion']}, but {now}."
    return Cause(
        code=problem.code.value,
        title=problem.title,
        detail=f"{lead} {advice.meaning}",
        fix=advice.fix,
        resource_key=resource.key,
        evidence=tuple(evidence),
    )


def _advice_from_changes(resource: Resource) -> Advice | None:
    if resource.refused_fields:
        return emptied_advice(resource.refused_fields)
    fixed = [each for each in resource.changes if each.immutable]
    # A label, or a value of the chart's own, that is dropped is a real change and no blank.
    if not fixed or any(it.target not in _BLANK or "selector" in it.path for it in fixed):
        return None
    if resource.origin and any(value_at(resource.origin.body, it.steps) for it in fixed):
        return None
    if any(each.live == "None" for each in fixed) or resource.identity.kind in (
        "Job",
        "StatefulSet",
    ):
        return None
    if resource.identity.kind in ("ConfigMap", "Secret", "CustomResourceDefinition"):
        return None
    return emptied_advice([each.path for each in fixed])


def _past_cause(inputs: DiagnosisInputs, failure: Failure) -> Cause:
    """A failure that the comparison does not repeat."""
    problem = failure.problem
    resource = inputs.resource_named(problem.kind, problem.name)
    passes = resource is not None and resource.verdict in PASSING
    if problem.code == Code.MISSING_NAMESPACE:
        there = [
            it for it in inputs.comparison.resources if it.identity.namespace == problem.blamed
        ]
        passes = bool(there) and all(it.verdict in PASSING for it in there)
    passes = passes and failure.records[-1] is inputs.history.attempt
    if passes and problem.forced and problem.code in (Code.IMMUTABLE_FIELD, Code.INVALID_MANIFEST):
        # The same object passes as a patch, so only the forcing was at fault.
        problem = replace(problem, code=Code.FORCED_REPLACE)
    if problem.code == Code.FORCED_REPLACE and resource:
        problem = replace(problem, fields=_blanked(inputs, resource) or problem.fields)
    cause = recorded_cause(inputs.history, replace(failure, problem=problem), resource)
    if not passes or problem.code not in _REMOVABLE:
        return cause
    return replace(
        cause,
        detail=f"{_when(failure)} It is no longer in the way: a dry-run of the write passes now.",
        fix="Finish the revision with a recovery.",
    )


def _blanked(inputs: DiagnosisInputs, resource: Resource) -> tuple[str, ...]:
    """The fields of the spec that the chart leaves out and that may not be removed."""
    live, rendered = (value_at(each, ("spec",)) for each in (resource.live, resource.desired))
    if not (resource.api and isinstance(live, dict) and isinstance(rendered, dict)):
        return ()
    path, found = resource.api.path_of(resource.identity), []
    with suppress(KubeError):
        for key in sorted(live.keys() - rendered.keys())[:_MAX_PROBES]:
            removal = Write("PATCH", path, {"spec": {key: None}}, MERGE_PATCH)
            if inputs.client.rehearse(removal).status == 422:
                found.append(f"spec.{key}")
    return tuple(found)


def _context(history: RecordedHistory, resource: Resource | None, record: Record) -> AdviceContext:
    return AdviceContext(
        history.name,
        history.storage_namespace,
        resource.identity.namespace if resource else history.namespace,
        server_side=record.apply_method == "ssa",
        helm_4="apply_method" in record.raw,
        resource=resource,
    )


def _when(failure: Failure) -> str:
    numbers = [str(record.version) for record in failure.records]
    if len(numbers) > 4:
        return f"{len(numbers)} revisions from {numbers[0]} to {numbers[-1]} failed on this."
    return f"Revision{'s' * (len(numbers) > 1)} {listing(numbers, 4)} failed on this."
