"""Drafting a stored plan again: for the worker's check, and for "Plan again"."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any
from urllib.parse import quote

from access.refusals import Conflict
from recovery.choices.available import CONTROLLER, HELM_STOPPED, ReleaseComparison
from recovery.choices.choices import Choices
from recovery.choices.edits.edit import AppliedEdit
from recovery.choices.keys import key_of
from recovery.goals.request import Location, Request, is_written_by
from recovery.models import Plan, StepState
from recovery.planning.confirming import NeedsConfirmation
from recovery.steps.actions import Action
from recovery.stored.script import Rendered, Script, UnreadableScript
from releases.charts.changing import Rendering
from releases.kube.identity import Json
from releases.models import Health, Revision


def stored_request(request: Request, edits: Sequence[AppliedEdit]) -> Json:
    """For the plan's `choices`, which are shown and audited. Unmasked edits are in its script."""
    fields = {"goal": request.goal, "undo": request.undo, "edits": [edit_json(it) for it in edits]}
    asked: Json = fields | {"create_namespace": request.create_namespace}
    if request.rendering:
        asked["rendering"] = asdict(request.rendering.facts)
    return {name: value for name, value in asked.items() if value}


def rendered_for(request: Request) -> Rendered:
    return Rendered(
        values=request.values,
        chart_version=request.chart_version,
        exact_integers=request.exact_integers,
        facts=request.rendering.facts if request.rendering else None,
        traces=request.traces,
    )


def edit_json(edit: AppliedEdit) -> Json:
    fields = asdict(edit)
    identity = fields.pop("identity")
    return {"resource": f"{identity['kind']}/{identity['name']}", **fields}


def request_of(plan: Plan, script: Script | None = None) -> Request:
    """With its script, also what may be secret, and the render that was approved."""
    goal, undo = plan.choices.get("goal", ""), plan.choices.get("undo")
    creates = plan.choices.get("create_namespace", False)
    request = Request(plan.ref, goal, plan.target, plan.candidate, undo, (), creates)
    if script is None:
        return request
    rendered = script.rendered
    return replace(
        request,
        edits=script.edits,
        values=rendered.values,
        chart_version=rendered.chart_version,
        exact_integers=rendered.exact_integers,
        rendering=Rendering(script.subject.target, rendered.facts) if rendered.facts else None,
        traces=rendered.traces,
    )


def choices_of(plan: Plan) -> dict[str, Any]:
    names = ("actions", "confirm", "take_fields", "skip_hooks", "restart")
    # Stored formats 1 and 2 have no `restart`.
    return {name: plan.choices.get(name, ()) for name in names}


def repeated_request(plan: Plan) -> Request:
    request = request_of(plan)
    if plan.revision and (request.target or request.candidate):
        # The plan's own revision holds its edits or its chart, and knows which hooks have run.
        return replace(request, goal="", target=plan.revision, candidate="", create_namespace=False)
    if not plan.choices.keys() & {"edits", "rendering"}:
        return request
    try:
        return replace(
            request_of(plan, Script.unsealed(bytes(plan.script))), rendering=None, traces=()
        )
    except UnreadableScript as unreadable:
        raise Conflict(f"The changes of plan {plan.pk} cannot be read. {unreadable}") from None


def require_not_overtaken(plan: Plan, location: Location) -> None:
    if what := _what_overtook(plan, location):
        raise Conflict(
            f"{what} since plan {plan.pk} was proposed, so the same plan could undo newer work. "
            f"Start from the release as it is now: /releases/{quote(plan.ref)}/",
            code="overtaken",
        )


def _what_overtook(plan: Plan, location: Location) -> str:
    release, newest = location.release, location.newest()
    if release is None or newest is None or release.health == Health.UNINSTALLED:
        return "The release was uninstalled" if plan.newest and not plan.candidate else ""
    stored = location.stored()
    for each in reversed(stored):
        # By time too: a number can be used again, and a pending revision can finish late.
        is_later = each.number > (plan.newest or 0) or each.deployed_at > plan.created_at
        finished_late = each.number == plan.newest and _was_unfinished(plan, each)
        if each.succeeded and (is_later or finished_late):
            return f"Revision {each.number} was deployed"
    own = next((each for each in stored if each.number == plan.revision), None)
    if plan.revision and not (own and is_written_by(plan.pk, own)):
        return f"Revision {plan.revision} was deleted or replaced"
    return "The release was installed again" if newest.number < (plan.newest or 0) else ""


def _was_unfinished(plan: Plan, revision: Revision) -> bool:
    failed_since = plan.troubled_since
    return failed_since is not None and revision.deployed_at >= failed_since


def repeated_choices(plan: Plan, compared: ReleaseComparison) -> dict[str, Any]:
    """Those that are still available. Confirmations are never among them."""
    old, offers = plan.choices, compared.offers
    resources = compared.comparison.resources
    takeable = {each.key for each in resources if each.forced_patch or each.forced_replacement}
    return {
        "actions": {
            key: action
            for key, action in old["actions"].items()
            if key in offers and action in offers[key].actions
        },
        "take_fields": takeable.intersection(old["take_fields"]),
        "skip_hooks": {hook.name for hook in compared.hooks}.intersection(old["skip_hooks"]),
        "restart": _restarts_due(plan, compared),
    }


def _restarts_due(plan: Plan, compared: ReleaseComparison) -> set[str]:
    """The config may be written by now, and its pods have still to get it."""
    done = plan.steps.filter(operation="restart", state=StepState.SUCCEEDED)
    available = {each.identity.key for each in compared.restarts if not each.withheld}
    due = available.intersection(plan.choices.get("restart", ()))
    return due.difference(done.values_list("resource_key", flat=True))


def require_confirmed_again(
    compared: ReleaseComparison, actions: Mapping[str, str], confirm: Collection[str]
) -> None:
    """Lists what is missing as values: there is no form on which it was chosen."""
    if compared.firm_obstacles:
        return
    identities = [each.identity for each in compared.comparison.resources]
    confirmed = {key_of(name, identities) for name in confirm}
    missing: dict[str, str] = {}
    said = []
    for name in identities:
        offer = compared.offers[name.key]
        action = actions.get(name.key) or offer.recommended
        risk = offer.confirmations.get(Action(action)) if action else ""
        if risk and name.key not in confirmed:
            missing[name.key] = f"The plan will {action} {name}. {risk}"
            said.append(f"To {action} {name}, confirm it (key {name.key}). {risk}")
    controller = compared.controller
    is_manual = controller and not controller.paused and not controller.switchable
    if controller and is_manual and CONTROLLER not in confirmed:
        missing[CONTROLLER] = f"{controller.label} must be paused. {controller.pause_instructions}"
        said.append(f"{missing[CONTROLLER]} Then confirm that you have ({CONTROLLER!r}).")
    if compared.helm_may_run and HELM_STOPPED not in confirmed:
        missing[HELM_STOPPED] = (
            "The Helm process that left the newest revision pending has stopped."
        )
        said.append(compared.helm_may_run)
    if missing:
        raise NeedsConfirmation(" ".join(said), missing)


def changed_actions(plan: Plan, compared: ReleaseComparison, choices: Choices) -> list[str]:
    notes = []
    for resource in compared.comparison.resources:
        old, new = plan.choices["actions"].get(resource.key), choices.action(resource)
        if new and new != old:
            before = f"had {old}, which is no longer available" if old else "did not change it"
            notes.append(
                f"Nobody chose to {new} {resource.identity}: it is the recommended action. "
                f"Plan {plan.pk} {before}."
            )
    return notes
