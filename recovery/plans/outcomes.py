"""A plan's outcome in one line, for its page and for messages."""

from recovery.goals.registry import kind_of_plan
from recovery.models import Plan, State
from recovery.predict.result import Severity
from releases.kube.identity import Json
from releases.workloads.judge import Condition

_PREDICTED: dict[str, str] = {
    Condition.SERVING: "The release will serve after this plan.",
    Condition.DEGRADED: "The release will be degraded after this plan.",
    Condition.DOWN: "The release will be down after this plan.",
    Condition.UNKNOWN: "Refloat cannot tell whether the release will serve after this plan.",
}


def outcome_lines(plan: Plan) -> list[str]:
    """For a message: what the plan will leave running, or what it did."""
    outcome = plan.outcome
    if plan.is_open and "condition" in outcome:
        reason = outcome["reason"] if outcome["condition"] != Condition.SERVING else ""
        return [
            f"{prediction_line(plan)} {reason}".strip(),
            f"When proposed, its condition was: {outcome['now']}.",
            *(f"Confirmed danger: {each}" for each in dangers(plan)),
        ]
    observed = outcome.get("observed")
    reason = outcome["observed_reason"] if observed in (Condition.DOWN, Condition.DEGRADED) else ""
    if plan.is_completed and plan.error:
        return []
    if plan.is_completed:
        return [kind_of_plan(plan).result or f"{result_line(plan)} {reason}".strip()]
    return [f"The release's condition then was: {observed}. {reason}".strip()] if observed else []


def dangers(plan: Plan) -> list[str]:
    findings = plan.outcome.get("findings", ())
    return [each["evidence"] for each in findings if each["severity"] == Severity.DANGER]


def prediction_line(plan: Plan) -> str:
    return kind_of_plan(plan).prediction or _PREDICTED[plan.outcome["condition"]]


def result_line(plan: Plan) -> str:
    """Of a plan that ran to its end. "Recovered" is only for a release that serves."""
    if result := kind_of_plan(plan).result:
        return result
    deployed, observed = f"revision {plan.revision} is deployed", plan.outcome.get("observed")
    if observed == Condition.SERVING:
        differs = ", but some of it differs from the target" * bool(differences(plan))
        return f"Recovered: {deployed}. The release serves{differs}."
    if observed in (Condition.DOWN, Condition.DEGRADED):
        return _not_recovered(plan, observed)
    return f"Finished: {deployed}. Refloat could not check whether the release serves."


def why_not_recovered(plan: Plan, outcome: Json) -> str:
    """The error of a plan whose steps all ran; empty unless the release is down or degraded."""
    if kind_of_plan(plan).result or outcome["observed"] not in (Condition.DOWN, Condition.DEGRADED):
        return ""
    return f"{_not_recovered(plan, outcome['observed'])} {outcome['observed_reason']}".strip()


def is_recovered(plan: Plan) -> bool | None:
    """Whether the release was seen to serve after it. None where that is not the question."""
    if plan.is_open or kind_of_plan(plan).result:
        return None
    if plan.state == State.SUCCEEDED and "observed" not in plan.outcome:
        # From a version that did not look.
        return None
    return plan.state == State.SUCCEEDED and plan.outcome["observed"] == Condition.SERVING


def _not_recovered(plan: Plan, observed: str) -> str:
    return f"Not recovered: revision {plan.revision} is deployed, but the release is {observed}."


def differences(plan: Plan) -> list[str]:
    """What the plan said would still differ, and what else was seen to differ after it."""
    if not plan.is_completed:
        return list(plan.still_differs)
    # Each line begins with its resource's kind and name.
    told = {tuple(line.split()[:2]) for line in plan.still_differs}
    seen = plan.outcome.get("differences", ())
    return [*plan.still_differs, *(it for it in seen if tuple(it.split()[:2]) not in told)]
