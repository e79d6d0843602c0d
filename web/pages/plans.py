"""A plan with its decisions and progress, and the lists of plans."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from access.caller import Caller, caller_of
from access.refusals import BadInput, Refusal
from access.roles import Role
from recovery.backups import download_backup
from recovery.batches.queries import batches_awaiting_approval
from recovery.deciding import approve_plan, cancel_plan, comment_on_plan, powers_over, reject_plan
from recovery.git.pull_requests import open_pull_request
from recovery.git.sources import source_of
from recovery.goals.registry import kind_of_plan
from recovery.models import ACTIVE, Plan, State, StepState
from recovery.planning.confirming import NeedsConfirmation
from recovery.plans.outcomes import dangers, differences, prediction_line, result_line
from recovery.plans.outdated import why_outdated
from recovery.plans.queries import awaiting_approval, find_plan, visible_plans
from recovery.policy import current_freeze
from recovery.proposing import replan
from recovery.running_plans import extend_wait, force_stop_plan
from recovery.secret_changes import secret_changes
from releases.helm.manifest import dump_yaml
from releases.kube.client import KubeError
from releases.mirror.queries import visible_releases
from web.pages.badges import CONDITION, PLAN
from web.pages.diff.blocks import diff_texts
from web.pages.diff.markup import render_diff
from web.pages.middleware import as_refusal
from web.pages.responses import Context, fragment_of, page_of, respond, word_in

_IMPACTS = (
    ("data", "disk", "Data at risk"),
    ("downtime", "pulse", "Downtime"),
    ("restarts", "loop", "Restarts"),
    ("addresses", "globe", "Address changes"),
    ("jobs", "play", "Jobs run again"),
    ("unchecked", "help", "Not checked"),
)


@dataclass(frozen=True)
class Impact:
    icon: str
    label: str
    sentences: list[str]


@require_safe
def plans(request: HttpRequest) -> HttpResponse:
    rows = visible_plans(caller_of(request)).defer("resources", "premises")
    q, state = word_in(request, "q"), word_in(request, "state")
    for word in q.replace("/", " ").split()[:8]:
        rows = rows.filter(
            Q(name__icontains=word)
            | Q(namespace__icontains=word)
            | Q(cluster__icontains=word)
            | Q(proposer_name__icontains=word)
        )
    page = page_of(request, rows.filter(state=state) if state else rows)
    context = {"page": page, "q": q, "state": state, "states": PLAN}
    return respond(request, "plans", context, fragments=("plans",))


@require_safe
def inbox(request: HttpRequest) -> HttpResponse:
    caller = caller_of(request)
    page = page_of(request, awaiting_approval(caller).defer("resources", "premises"))
    context = {"page": page, "inbox": True, "approves": caller.may_anywhere(Role.APPROVER)}
    context["batches"] = list(batches_awaiting_approval(caller))
    return respond(request, "plans", context, fragments=("plans",))


@require_http_methods(["GET", "HEAD", "POST"])
def plan(request: HttpRequest, pk: int) -> HttpResponse:
    caller = caller_of(request)
    plan = find_plan(caller, pk)
    refusal = None
    if request.method == "POST":
        try:
            return redirect(_act(request, caller, plan))
        except (Refusal, KubeError) as error:
            refusal = as_refusal(error)
            plan = find_plan(caller, pk)
    context = {**_progress(caller, plan), "posted": request.POST, "did": request.POST.get("do")}
    if isinstance(refusal, NeedsConfirmation):
        # A poll would take away the boxes to tick.
        context["every"] = 0
    # What was proposed never changes, so a poll leaves it out.
    if not fragment_of(request):
        context |= plan_contents(plan)
        context["secret_changes"] = secret_changes(caller=caller, plan=plan)
    return respond(request, "plan", context, fragments=("plan",), refusal=refusal)


@require_POST
def backup(request: HttpRequest, pk: int, backup_id: int) -> HttpResponse:
    caller = caller_of(request)
    name, text = download_backup(caller=caller, plan=find_plan(caller, pk), backup_id=backup_id)
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(text, "application/yaml", headers={**headers, "Cache-Control": "no-store"})


def _act(request: HttpRequest, caller: Caller, plan: Plan) -> str:
    """Returns where to go next."""
    do, text = request.POST.get("do"), request.POST.get("text", "")
    match do:
        case "approve" | "break_glass":
            digest, alone = request.POST.get("digest", ""), do == "break_glass"
            approve_plan(caller=caller, plan=plan, digest=digest, reason=text, break_glass=alone)
        case "reject":
            reject_plan(caller=caller, plan=plan, reason=text)
        case "cancel":
            cancel_plan(caller=caller, plan=plan, reason=text)
        case "extend":
            extend_wait(caller=caller, plan=plan, seconds=60 * _minutes(request))
        case "force_stop":
            force_stop_plan(caller=caller, plan=plan, reason=text)
        case "comment":
            comment = comment_on_plan(caller=caller, plan=plan, text=text)
            return f"{plan.get_absolute_url()}#comment-{comment.pk}"
        case "pull_request":
            open_pull_request(caller=caller, plan=plan)
        case "replan":
            confirm = request.POST.getlist("confirm")
            return replan(caller=caller, plan=plan, confirm=confirm).get_absolute_url()
        case _:
            raise BadInput("The form did not say what to do. Reload the page and try again.")
    return plan.get_absolute_url()


def _minutes(request: HttpRequest) -> int:
    try:
        return int(request.POST.get("minutes", ""))
    except ValueError:
        raise BadInput("Give the extra time as a whole number of minutes.") from None


def _progress(caller: Caller, plan: Plan) -> Context:
    steps, approvals = list(plan.steps.defer("notes", "manifest")), list(plan.approvals.all())
    release = visible_releases(caller).filter(
        cluster__name=plan.cluster, namespace=plan.namespace, name=plan.name
    )
    return {
        "plan": plan,
        "release": release.first(),
        "fix": plan.fix if plan.is_completed else None,
        "has_source": plan.is_completed and source_of(plan.ref) is not None,
        "may_commit": caller.may(Role.OPERATOR, plan.cluster, plan.namespace),
        "powers": powers_over(caller, plan),
        "outdated": why_outdated(plan) if plan.state == State.PROPOSED else "",
        "frozen": plan.state == State.QUEUED and current_freeze() is not None,
        "prediction": prediction_line(plan) if "condition" in plan.outcome else "",
        "dangers": dangers(plan),
        "warnings": [each for each in plan.impact.get("warnings", ()) if each not in dangers(plan)],
        "result": result_line(plan),
        "tone": _result_tone(plan),
        "removes_release": kind_of_plan(plan).removes_release,
        "differences": differences(plan),
        "impacts": [
            Impact(icon, label, plan.impact.get(key, []))
            for key, icon, label in _IMPACTS
            # The prediction lists these.
            if key != "unchecked" or "condition" not in plan.outcome
        ],
        "steps": steps,
        "done": sum(step.state == StepState.SUCCEEDED for step in steps),
        "current": next((step for step in reversed(steps) if step.started_at), None),
        "no_return": next((step for step in steps if step.irreversible), None),
        "approvals": approvals,
        # A break-glass approval that still counted would have queued the plan.
        "approval_count": sum(
            not it.break_glass or plan.state != State.PROPOSED for it in approvals
        ),
        "comments": list(plan.comments.all()),
        "backups": list(plan.backups.defer("payload")),
        "replacement": visible_plans(caller).filter(replaces=plan).first(),
        "every": 1 if plan.state in ACTIVE else 2 if plan.is_open else 10,
    }


def _result_tone(plan: Plan) -> str:
    """A plan that succeeded is green only if the release serves. Empty: as its state."""
    wrote = plan.state == State.SUCCEEDED and not kind_of_plan(plan).result
    return CONDITION[plan.outcome.get("observed", "unknown")].tone if wrote else ""


def plan_contents(plan: Plan) -> Context:
    """What the plan would do, as its own page and its batch's show it."""
    resources = [
        {**each, "changes": [_change(change) for change in _flagged_first(each)]}
        for each in plan.resources
    ]
    return {"resources": resources, "manifests": plan.steps.exclude(manifest="")}


def impacts_of(plan: Plan) -> list[Impact]:
    return [Impact(icon, label, plan.impact.get(key, [])) for key, icon, label in _IMPACTS]


def _flagged_first(resource: dict[str, Any]) -> list[dict[str, Any]]:
    return sorted(resource["changes"], key=lambda it: not (it.get("immutable") or it.get("owner")))


def _change(change: dict[str, Any]) -> Context:
    live, target = _text(change["live"]), _text(change["target"])
    if "\n" in live or "\n" in target:
        return {**change, "markup": render_diff(diff_texts(live, target))}
    return {**change, "live": live, "target": target}


def _text(value: Any) -> str:
    if value is None or (isinstance(value, str) and "\n" in value):
        return value or ""
    return dump_yaml(value).rstrip("\n")
