"""A plan with its decisions and progress."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_http_methods, require_POST

from access.caller import Caller, caller_of
from access.refusals import BadInput, Refusal
from access.roles import Role
from recovery.backups import download_backup
from recovery.batches.models import batch_id_of
from recovery.batches.queries import visible_batches
from recovery.deciding import approve_plan, cancel_plan, comment_on_plan, powers_over, reject_plan
from recovery.git.pull_requests import open_pull_request
from recovery.git.sources import source_of
from recovery.goals.registry import kind_of_plan
from recovery.goals.request import Location
from recovery.goals.rerender import value_sentences
from recovery.goals.undo import why_no_undo
from recovery.models import ACTIVE, Plan, State, StepState
from recovery.planning.confirming import NeedsConfirmation
from recovery.planning.repeating import require_not_overtaken
from recovery.plans.outcomes import dangers, differences, prediction_line, result_line
from recovery.plans.outdated import why_outdated
from recovery.plans.queries import find_plan, plans_of, rejected_before, release_of
from recovery.policy import current_freeze
from recovery.proposing import replan
from recovery.running_plans import extend_wait, force_stop_plan
from recovery.secret_changes import secret_changes
from releases.candidates import find_candidate
from releases.helm.manifest import dump_yaml
from releases.kube.client import KubeError
from releases.models import Cluster, Release
from web.pages.badges import CONDITION
from web.pages.diff.blocks import diff_texts
from web.pages.diff.markup import render_diff
from web.pages.middleware import as_refusal
from web.pages.responses import Context, fragment_of, respond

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
    context = _progress(caller, plan, is_poll=fragment_of(request) == "plan")
    context |= {"posted": request.POST, "did": request.POST.get("do")}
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


def _progress(caller: Caller, plan: Plan, *, is_poll: bool) -> Context:
    steps = list(plan.steps.defer("notes", "manifest") if is_poll else plan.steps.defer("notes"))
    approvals = list(plan.approvals.all())
    release = release_of(caller, plan)
    powers = powers_over(caller, plan)
    # Each sentence is said once, in the gravest place that has it.
    values = (plan.choices.get("rendering") or {}).get("values", ())
    said = {*dangers(plan), *value_sentences(values)}

    def unsaid(sentences: list[str]) -> list[str]:
        new = [each for each in dict.fromkeys(sentences) if each not in said]
        said.update(new)
        return new

    return {
        "plan": plan,
        "release": release,
        **_related(caller, plan),
        **_ways_on(caller, plan, release, powers.replan),
        "fix": plan.fix if plan.is_completed else None,
        "has_source": plan.is_completed and source_of(plan.ref) is not None,
        "may_commit": caller.may(Role.OPERATOR, plan.cluster, plan.namespace),
        "powers": powers,
        "outdated": why_outdated(plan) if plan.state == State.PROPOSED else "",
        "frozen": plan.state == State.QUEUED and current_freeze() is not None,
        "prediction": prediction_line(plan) if "condition" in plan.outcome else "",
        "dangers": dangers(plan),
        "warnings": unsaid(plan.impact.get("warnings", [])),
        "result": result_line(plan),
        "tone": _result_tone(plan),
        "removes_release": kind_of_plan(plan).removes_release,
        "differences": differences(plan),
        "impacts": [replace(it, sentences=unsaid(it.sentences)) for it in impacts_of(plan)],
        "images": _image_changes(plan),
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
        "every": 1 if plan.state in ACTIVE else 2 if plan.is_open else 10,
    }


def _image_changes(plan: Plan) -> list[Context]:
    """A new value on top of a failed upgrade brings that upgrade's images too."""
    return [
        {**change, "resource": f"{each['kind']} {each['name']}"}
        for each in plan.resources
        for change in each["changes"]
        if change["path"].endswith(".image") and change.get("applied", True)
    ]


def _related(caller: Caller, plan: Plan) -> Context:
    """Only what the caller can open."""
    others = plans_of(caller, plan.ref)
    batch_id = batch_id_of(plan)
    return {
        "replacement": others.filter(replaces=plan).first(),
        "replaced": plan.replaces_id and others.filter(pk=plan.replaces_id).first(),
        "rejected": rejected_before(caller, plan),
        "sees_batch": batch_id and visible_batches(caller).filter(pk=batch_id).exists(),
    }


def _ways_on(caller: Caller, plan: Plan, release: Release | None, may_replan: bool) -> Context:
    """What can still be done after a plan, and would not be refused."""
    cluster = Cluster.objects.filter(name=plan.cluster).first() if not plan.is_open else None
    if cluster is None:
        return {}
    location = Location(caller, cluster, plan.namespace, plan.name, release)
    operates = caller.may(Role.OPERATOR, plan.cluster, plan.namespace)
    ways: Context = {"may_undo": operates and not why_no_undo(plan, location)}
    with suppress(Refusal):
        ways["candidate"] = plan.candidate and find_candidate(caller, plan.candidate)
    with suppress(Refusal):
        require_not_overtaken(plan, location)
        ways["may_replan"] = may_replan
    has_stopped = plan.state == State.FAILED or (plan.state == State.CANCELLED and plan.revision)
    if has_stopped and release and release.is_troubled:
        good = release.revision_to_go_back_to()
        ways["back_to"] = good if good != release.revision else None
    return ways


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
    for each in resources:
        each["has_yaml"] = any("markup" in change for change in each["changes"])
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
