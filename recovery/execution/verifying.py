"""Before the first write: is this still the plan that was approved, by people who still may?"""

from access.caller import Caller
from access.refusals import Refusal
from recovery.execution.errors import Interrupted, Stale
from recovery.execution.preconditions import require_unchanged
from recovery.execution.run import Run
from recovery.models import Plan
from recovery.planning.confirming import new_dangers
from recovery.planning.draft import draft_plan
from recovery.planning.gathering import gather_inputs, locate_now
from recovery.planning.inputs import PlanInputs
from recovery.planning.repeating import choices_of, request_of
from recovery.plans.authority import lapsed_grants
from recovery.plans.outdated import why_outdated
from recovery.steps.patch import Patch
from recovery.stored.script import FORMAT
from releases.compare.result import Verdict
from releases.kube.client import KubeError


def verify(run: Run) -> None:
    plan = run.plan
    if run.script.digest != plan.digest:
        raise Stale("The stored plan does not match its digest.")
    if lapsed := lapsed_grants(plan):
        raise Stale(*lapsed)
    # A hiccup of the API server can affect one observation, so a difference must be seen twice.
    if _changes(run) and (changes := _changes(run)):
        raise Stale(*changes)
    # The digest leaves out live replica counts, which matter only to a patch that sets one.
    for step in run.script.steps:
        if isinstance(step, Patch) and step.scales_to is not None:
            try:
                require_unchanged(run, step)
            except Interrupted as scaled:
                raise Stale(str(scaled)) from None


def _changes(run: Run) -> list[str]:
    plan = run.plan
    assert plan.proposer is not None
    try:
        request = request_of(plan, run.script)
        inputs = gather_inputs(request, locate_now(Caller.of(plan.proposer), request))
        if outdated := why_outdated(plan):
            return [outdated]
        _require_all_checked(plan, inputs)
        draft = draft_plan(inputs, timeout=plan.timeout, **choices_of(plan))
    except Refusal as refusal:
        if refusal.status >= 500:
            raise KubeError(refusal.detail, refusal.status) from None
        return [refusal.detail]
    dangers = [f"New danger: {each}" for each in new_dangers(draft.outcome, plan.outcome)]
    if draft.digest == plan.digest:
        return dangers
    changes = _changed_premises(plan, dict(draft.premises))
    if run.script.format < FORMAT:
        # Its digest covers steps that this version drafts differently.
        return changes + dangers
    before, after = ([it.description for it in each.steps] for each in (run.script, draft))
    changes += [f"No longer needed: {text}." for text in before if text not in after]
    changes += [f"Needed now: {text}." for text in after if text not in before]
    return changes + dangers or [
        "What the plan would write or cause is no longer what was approved."
    ]


def _require_all_checked(plan: Plan, inputs: PlanInputs) -> None:
    expected = {each["key"] for each in plan.resources if each["verdict"] == Verdict.UNKNOWN}
    for each in inputs.compared.comparison.resources:
        if each.verdict == Verdict.UNKNOWN and not each.hidden and each.key not in expected:
            raise KubeError(f"{each.identity} could not be checked. {each.reason}", 500)


def _changed_premises(plan: Plan, now: dict[str, str]) -> list[str]:
    changes = [
        f"{name} changed." for name, digest in plan.premises.items() if now.get(name) != digest
    ]
    return changes + [
        f"{name} no longer matches the target." for name in now if name not in plan.premises
    ]
