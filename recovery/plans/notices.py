"""Which of a plan's transitions people are told about, and in what words."""

import json

from notifications.models import Event
from notifications.queue import enqueue
from recovery.goals.registry import kind_of_plan
from recovery.models import Plan, State
from recovery.plans.outcomes import dangers, differences, is_recovered, outcome_lines
from releases.models import TO_DO, Fix

IMPACT_LABELS = {
    "data": "Data",
    "downtime": "Downtime",
    "restarts": "Restarts",
    "addresses": "Addresses",
    "jobs": "Jobs",
    "unchecked": "Not checked",
    "warnings": "Warning",
}

# Chats drop leading spaces.
_INDENT = "\N{MIDDLE DOT} "

_ANNOUNCED = {
    State.PROPOSED.value: Event.APPROVAL_WANTED,
    State.SUCCEEDED.value: Event.RECOVERED,
    State.FAILED.value: Event.FAILED,
    State.STALE.value: Event.STALE,
}


def announce(plan: Plan) -> None:
    """Call inside the transition's transaction, with the plan in its new state."""
    event = _ANNOUNCED.get(plan.state)
    if event is None:
        return
    in_batch = hasattr(plan, "member")
    if in_batch and event in (Event.APPROVAL_WANTED, Event.STALE):
        return
    # A plan that the policy sends back for approval is announced again.
    approvals = plan.approvals.count() if event in (Event.APPROVAL_WANTED, Event.STALE) else 0
    # Only those who approved a plan are waiting for it to run.
    if event == Event.STALE and not approvals:
        return
    writes_revision = kind_of_plan(plan).writes_revision
    enqueue(
        event=event,
        cluster=plan.cluster,
        namespace=plan.namespace,
        release=plan.ref,
        title=f"{_label(plan, event)}: plan {plan.pk} for {plan.ref}",
        text="\n".join(" ".join(fact.split()) for fact in plan_facts(plan)),
        path=plan.get_absolute_url(),
        dedupe_key=f"{plan.pk}-{approvals}" if plan.is_open and approvals else str(plan.pk),
        data={
            "plan": plan.pk,
            "state": plan.state,
            "digest": plan.digest,
            "proposer": plan.proposer_name,
            "revision": plan.revision,
            "predicted": plan.outcome.get("condition"),
            "observed": plan.outcome.get("observed"),
            "recovered": is_recovered(plan),
            "has_fix": bool(_fix_lines(plan)),
            "deviations": plan.outcome.get("deviations", []),
            # An adoption leaves the release as it was.
            **({"ends": []} if event == Event.RECOVERED and not writes_revision else {}),
        },
        details=plan_details(plan),
        incidents_only=in_batch,
    )


def _label(plan: Plan, event: Event) -> str:
    is_unchecked = event == Event.RECOVERED and is_recovered(plan) is False
    return "Finished, but not checked" if is_unchecked else event.label


def plan_facts(plan: Plan) -> list[str]:
    """What an approver must know, or how it ended: plain lines, the most important first."""
    lines = [plan.summary]
    lines += [f"Not as planned: {each}" for each in plan.outcome.get("deviations", ())]
    if plan.error:
        lines.append(
            plan.error if plan.is_completed else f"{plan.state.capitalize()}: {plan.error}"
        )
    lines += outcome_lines(plan)
    via = f" through {plan.proposer_via}" if plan.proposer_via else ""
    lines.append(f"Proposed by {plan.proposer_name}{via}: {plan.reason}")
    if plan.is_open:
        told = dangers(plan)
        for topic, label in IMPACT_LABELS.items():
            lines += [f"{label}: {it}" for it in plan.impact.get(topic, ()) if it not in told]
    if plan.is_open or plan.is_completed:
        lines += [f"Will fail again: {why}" for why in plan.will_fail_again]
        lines += [f"Still differs: {what}" for what in differences(plan)]
    lines += [f"To commit: {each}" for each in _fix_lines(plan)[:5]]
    return lines


def _fix_lines(plan: Plan) -> list[str]:
    """Empty unless the plan has run, and its source still lacks its fix."""
    fixes = Fix.objects.filter(plan=plan.pk, state__in=TO_DO) if plan.is_completed else None
    return list(fixes.values_list("lines", flat=True).first() or ()) if fixes is not None else []


def plan_details(plan: Plan) -> list[str]:
    """The rest of what would be approved, masked: every step, change and manifest."""
    if plan.state != State.PROPOSED:
        return []
    changes = {
        resource["key"]: [
            f"{_INDENT}{each['path']}: {_value(each['live'])} → {_value(each['target'])}"
            for each in resource["changes"]
            if each["applied"]
        ]
        for resource in plan.resources
    }
    lines = [f"Each wait may take {plan.wait_seconds} s."]
    for step in plan.steps.all():
        lines.append(f"Step {step.position}: {step.description}")
        changed = changes.pop(step.resource_key, [])
        lines += changed
        # A recreated object is its old self with those changes.
        if not (changed and step.operation == "recreate"):
            lines += map(_indented, step.manifest.splitlines())
    return lines


def _value(value: object) -> str:
    return "not set" if value is None else json.dumps(value, ensure_ascii=False)


def _indented(line: str) -> str:
    text = line.lstrip(" ")
    return _INDENT * (1 + (len(line) - len(text)) // 2) + text
