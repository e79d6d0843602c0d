"""What the slash command and the buttons do, for the person linked to a Slack account."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db.models import Q, QuerySet

from access.caller import Caller
from access.refusals import BadInput, NotFound
from notifications import blocks
from notifications.escaping import DOT
from notifications.senders import link_to
from recovery.deciding import approve_plan, cancel_plan, reject_plan
from recovery.git.pull_requests import open_pull_request
from recovery.models import OPEN, Plan, State
from recovery.plans.notices import plan_details
from recovery.plans.queries import find_plan, open_plans_of, visible_plans
from recovery.proposing import propose_plan
from releases.diagnosis.report import recorded_causes
from releases.mirror.queries import visible_releases
from releases.models import NEEDS_ATTENTION, Health, Release
from web.slack.proposals import (
    EDIT_USAGE,
    MIGRATE_USAGE,
    SET_USAGE,
    VERSION_USAGE,
    propose_deploy,
    propose_edit,
    propose_migrate,
    propose_undo,
    propose_uninstall,
    propose_values,
    propose_version,
)
from web.summaries import (
    plan_lines,
    plan_title,
    release_lines,
    release_path,
    release_title,
)

Message = dict[str, Any]

LISTED = 10
HELP = [
    "list [NAMESPACE]: the releases that need attention",
    "show RELEASE: what went wrong with it",
    "plans: the open plans",
    "show NUMBER: a plan, with Approve and Reject",
    "finish RELEASE REASON: propose to finish the failed upgrade",
    "back RELEASE REASON: propose to go back to the last good revision",
    f"{SET_USAGE}: propose to change values, as with Helm's --set",
    f"{VERSION_USAGE}: propose another version of its chart",
    f"{EDIT_USAGE}: propose to edit one field; put quotes around a VALUE that has spaces",
    "deploy CANDIDATE REASON: propose to deploy an uploaded dry-run",
    "undo NUMBER REASON: propose to undo a plan",
    "uninstall RELEASE NAME REASON: propose to uninstall; NAME is its name again, to confirm",
    f"{MIGRATE_USAGE}: propose to move its data to new volumes; NAME again confirms the downtime",
    "pull-request NUMBER: open the pull request with a plan's fix",
    "reject NUMBER REASON, cancel NUMBER REASON",
    "RELEASE is CLUSTER/NAMESPACE/NAME, or as much of its end as is unique.",
]
# Either can outlast Slack's three seconds: the first ask the cluster, the second wait for locks.
PROPOSING = (
    "finish",
    "back",
    "set",
    "version",
    "edit",
    "deploy",
    "undo",
    "uninstall",
    "migrate",
    "pull-request",
)
DECIDING = ("reject", "cancel")


def verb_of(text: str) -> str:
    return next(iter(text.lower().split()), "")


def run_command(caller: Caller, text: str) -> Message:
    _, subject, reason = (*text.split(maxsplit=2), "", "", "")[:3]
    # A name copied from one of our own messages has look-alike dots.
    subject = subject.replace(DOT, ".").strip("`")
    match verb_of(text):
        case "list" if not reason:
            return _list_releases(caller, subject)
        case "plans" if not subject:
            return _list_plans(caller)
        case "show" if subject.isdecimal() and not reason:
            return plan_message(find_plan(caller, subject))
        case "show" if subject and not reason:
            return _show_release(caller, _find_release(caller, subject))
        case "finish" | "back" as verb if subject:
            return _propose(caller, _find_release(caller, subject), verb == "back", reason)
        case "set" | "version" | "edit" as verb if subject:
            propose = {"set": propose_values, "version": propose_version, "edit": propose_edit}[
                verb
            ]
            text = reason.replace(DOT, ".")
            return _proposed(caller, propose(caller, _find_release(caller, subject), text))
        case "deploy" if subject:
            return _proposed(caller, propose_deploy(caller, subject, reason))
        case "undo" if subject:
            return _proposed(caller, propose_undo(caller, subject, reason))
        case "uninstall" if subject:
            return _proposed(
                caller, propose_uninstall(caller, _find_release(caller, subject), reason)
            )
        case "migrate" if subject:
            text = reason.replace(DOT, ".")
            return _proposed(caller, propose_migrate(caller, _find_release(caller, subject), text))
        case "pull-request" if subject:
            fix = open_pull_request(caller=caller, plan=find_plan(caller, subject))
            title = f"The pull request of plan {fix.plan} is {fix.pull_state}"
            return blocks.message(
                title, fix.lines[:10], url=fix.pull_url, url_label="See the pull request"
            )
        case "reject" | "cancel" as verb if subject:
            decide = reject_plan if verb == "reject" else cancel_plan
            decide(caller=caller, plan=find_plan(caller, subject), reason=reason)
            return plan_message(find_plan(caller, subject))
    return blocks.message("Refloat's commands", HELP)


def press_button(caller: Caller, action: str, value: str) -> Message:
    number, _, digest = value.partition(":")
    plan = find_plan(caller, number)
    if action == blocks.APPROVE:
        approve_plan(caller=caller, plan=plan, digest=digest)
    elif digest == plan.digest:
        reject_plan(caller=caller, plan=plan, reason="With the Reject button in Slack.")
    else:
        raise BadInput("That is not this plan's digest. Read the plan again.")
    return plan_message(find_plan(caller, number))


def _proposed(caller: Caller, plan: Plan) -> Message:
    others = open_plans_of(caller, plan.ref).exclude(pk=plan.pk)[:3]
    notes = [f"Also open: plan {it.pk} by {it.proposer_name}. {it.summary}" for it in others]
    return plan_message(plan, notes)


def plan_message(plan: Plan, notes: Sequence[str] = ()) -> Message:
    return blocks.message(
        plan_title(plan),
        [*notes, *plan_lines(plan)],
        url=link_to(plan.get_absolute_url()),
        plan=plan.pk if plan.state == State.PROPOSED else None,
        digest=plan.digest,
        details=plan_details(plan),
        fix_of=plan.pk if plan.fix and plan.fix.is_to_do and not plan.fix.pull_url else None,
    )


def _list_releases(caller: Caller, namespace: str) -> Message:
    releases = visible_releases(caller).filter(NEEDS_ATTENTION | Q(health=Health.IN_PROGRESS))
    return _listing(
        "Releases that need attention",
        releases.filter(namespace=namespace) if namespace else releases,
        lambda it: f"{release_title(it)}: {(it.summary or it.condition_reason)[:160]}",
        "/",
    )


def _list_plans(caller: Caller) -> Message:
    plans = visible_plans(caller).filter(state__in=OPEN)
    return _listing("Open plans", plans, lambda p: f"{plan_title(p)}: {p.summary[:160]}", "/plans/")


def _listing(title: str, rows: QuerySet[Any], line: Callable[[Any], str], path: str) -> Message:
    lines = [line(row) for row in rows[:LISTED]] or ["None within your grants."]
    if (total := rows.count()) > LISTED:
        title += f": {LISTED} of {total}"
    return blocks.message(title, lines, url=link_to(path))


def _show_release(caller: Caller, release: Release) -> Message:
    lines = [plan_title(plan) for plan in open_plans_of(caller, release.ref)[:3]]
    lines += release_lines(release, recorded_causes(release))
    return blocks.message(release_title(release), lines, url=link_to(release_path(release)))


def _propose(caller: Caller, release: Release, back: bool, reason: str) -> Message:
    target = release.revision_to_go_back_to() if back else release.revision_to_finish()
    if target is None:
        lacking = "good revision to go back to" if back else "failed upgrade to finish"
        raise BadInput(f"This release has no {lacking}.")
    return _proposed(
        caller, propose_plan(caller=caller, ref=release.ref, target=target, reason=reason)
    )


def _find_release(caller: Caller, text: str) -> Release:
    parts = reversed(text.split("/", 2))
    named = dict(zip(("name", "namespace", "cluster__name"), parts, strict=False))
    found = list(visible_releases(caller).filter(**named)[:4])
    if not found:
        raise NotFound("There is no such release, or it is outside your grants.")
    if len(found) > 1:
        raise BadInput(f"Say which: {', '.join(release.ref for release in found)} …")
    return found[0]
