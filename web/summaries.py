"""A release or a plan in as much Markdown as any chat takes in one message."""

from collections.abc import Sequence
from urllib.parse import quote

from notifications.escaping import escape_line, escape_lines
from recovery.models import Plan, State
from recovery.plans.notices import plan_facts
from releases.diagnosis.report import Cause
from releases.models import NOT_SERVING, Health, Release

# Discord's limit, the lowest in common use.
MESSAGE_LIMIT = 2000


def release_path(release: Release) -> str:
    return f"/releases/{quote(release.ref)}/"


def release_title(release: Release) -> str:
    states = [release.condition] if release.condition in NOT_SERVING else []
    states += ["alerting"] if release.firing else []
    if not states or release.health != Health.HEALTHY:
        states.append(release.health.replace("_", " "))
    return f"{release.ref} is {' and '.join(states)}"


def release_lines(
    release: Release, causes: Sequence[Cause] = (), outages: Sequence[str] = ()
) -> list[str]:
    last_good = release.revision_to_go_back_to()
    lines = [f"Down now: {outage}" for outage in outages]
    if release.condition in NOT_SERVING and not outages:
        lines.append(release.condition_reason)
    lines += [f"Alert: {each.name}. {each.summary}" for each in release.firing_alerts[:5]]
    lines.append(
        f"Revision {release.revision} is {release.status or 'unreadable'}; "
        + (f"the last good one is {last_good}." if last_good else "none is known to be good.")
    )
    if release.summary and not causes:
        lines.append(release.summary)
    for cause in causes:
        lines.append(f"{cause.title}{' (inferred)' if cause.inferred else ''}: {cause.detail}")
        if cause.fix:
            lines.append(f"Fix: {cause.fix}")
    return lines


def plan_title(plan: Plan) -> str:
    state = "awaits approval" if plan.state == State.PROPOSED else f"is {plan.state}"
    if plan.state in (State.SUCCEEDED, State.FAILED):
        state = plan.state
    return f"Plan {plan.pk} for {plan.ref} {state}"


def plan_lines(plan: Plan) -> list[str]:
    lines = plan_facts(plan)
    if approvers := [approval.approver_name for approval in plan.approvals.all()]:
        lines.append(f"Approved by {', '.join(approvers)}")
    return lines


def markdown(title: str, lines: list[str], url: str) -> str:
    head, link = f"**{escape_line(title, 300)}**", f"[Open in Refloat]({url})"
    room = MESSAGE_LIMIT - len(head) - len(link) - 4
    return "\n".join([head, "", *(f"- {line}" for line in escape_lines(lines, room)), "", link])
