"""Checks what a person chose against what is available. Pure."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from access.refusals import BadInput
from recovery.choices.available import (
    CONTROLLER,
    HELM_STOPPED,
    OTHER_FIELDS,
    Offer,
    ReleaseComparison,
)
from recovery.choices.choices import Choices
from recovery.choices.keys import key_of
from recovery.goals.goal import Goal
from recovery.planning.offers import patch_refusal
from recovery.planning.restarting import changed_config, is_restarted_by_default, restart_refusal
from recovery.steps.actions import Action
from releases.compare.result import Resource, Verdict


def choose(
    compared: ReleaseComparison,
    *,
    actions: Mapping[str, str],
    confirm: Collection[str],
    take_fields: Collection[str],
    skip_hooks: Collection[str],
) -> Choices:
    """Fills in the recommended actions. Names every problem at once."""
    resources = {each.key: each for each in compared.comparison.resources}
    actions = _by_key(actions, compared)
    confirm, take_fields = (_keys(names, compared) for names in (confirm, take_fields))
    confirmable = {
        CONTROLLER,
        HELM_STOPPED,
        OTHER_FIELDS,
        *([compared.goal] if compared.confirmation else []),
    }
    problems = [
        _unknown(key)
        for key in sorted({*actions, *take_fields, *confirm - confirmable} - resources.keys())
    ]
    hooks = {hook.name for hook in compared.hooks}
    problems += [f"This plan has no hook {name[:80]!r}." for name in sorted({*skip_hooks} - hooks)]
    chosen: dict[str, Action] = {}
    for key, resource in resources.items():
        offer = compared.offers[key]
        wanted = actions.get(key) or offer.recommended
        if not compared.writes_revision and offer.actions == [Action.ABANDON]:
            wanted = wanted or Action.ABANDON
        if problem := _problem(resource, offer, wanted, key in confirm):
            problems.append(problem)
        elif wanted:
            chosen[key] = Action(wanted)
        if key in take_fields and (problem := _taking_problem(resource, wanted)):
            problems.append(problem)
    for key, resource in resources.items():
        if chosen.get(key, Action.ABANDON) != Action.ABANDON:
            problems += [
                f"{resource.identity} has to wait for {first}, which you chose to abandon."
                for first in resource.after
                if chosen.get(first.key) == Action.ABANDON
            ]
        elif key in chosen and compared.comparison.target.is_edited(resource.document):
            problems.append(f"{resource.identity} is edited, so it cannot also be abandoned.")
    if problems:
        raise BadInput(" ".join(problems))
    if not compared.writes_revision and Action.ADOPT not in chosen.values():
        raise BadInput(
            "A plan on a candidate only adopts. Choose an unowned resource to adopt, or deploy "
            'the candidate with `goal: "deploy"`.'
        )
    if compared.confirmation and compared.goal not in confirm:
        raise BadInput(
            f"{compared.confirmation} Confirm it ({compared.goal!r}).", code="needs_confirmation"
        )
    return Choices(chosen, *(tuple(sorted({*it})) for it in (confirm, take_fields, skip_hooks)))


def with_restart(
    goal: Goal, compared: ReleaseComparison, choices: Choices, restart: Collection[str] | None
) -> Choices:
    """None takes the default: the workloads that read edited config."""
    resources = {each.key: each for each in compared.comparison.resources}
    if restart is None:
        changed = changed_config(compared.comparison, choices)
        offered = (resources[each.identity.key] for each in compared.restarts)
        keys = {it.key for it in offered if is_restarted_by_default(goal, it, changed, choices)}
        return replace(choices, restart=tuple(sorted(keys)))
    keys = _keys(restart, compared)
    if keys and (goal.removes_release or not goal.writes_revision):
        raise BadInput("This kind of plan restarts no pods, so it takes no `restart`.")
    problems = [_unknown(key) for key in sorted(keys - resources.keys())]
    problems += [
        f"{each.identity} cannot be restarted. {why}"
        for key, each in resources.items()
        if key in keys and (why := restart_refusal(each, choices))
    ]
    if problems:
        raise BadInput(" ".join(problems))
    return replace(choices, restart=tuple(sorted(keys)))


def _unknown(key: str) -> str:
    return f"No resource has the key {key[:300]!r}. Give its key, or Kind/name."


def _key(name: str, compared: ReleaseComparison) -> str:
    identities = (each.identity for each in compared.comparison.resources)
    return key_of(name, identities) if "/" in name else name


def _keys(names: Collection[str], compared: ReleaseComparison) -> set[str]:
    return {_key(name, compared) for name in names}


def _by_key(actions: Mapping[str, str], compared: ReleaseComparison) -> dict[str, str]:
    by_key: dict[str, str] = {}
    for name, action in actions.items():
        if by_key.setdefault(_key(name, compared), action) != action:
            raise BadInput(f"{name[:300]} is named twice in `actions`, with different actions.")
    return by_key


def _problem(resource: Resource, offer: Offer, wanted: str | None, confirmed: bool) -> str:
    name, available = resource.identity, ", ".join(offer.actions) or "nothing"
    if not wanted:
        needs = (
            f"{name} is {resource.verdict} and needs a choice (key {resource.key}): {available}."
        )
        if resource.verdict in (Verdict.UNKNOWN, Verdict.REJECTED):
            needs += f" {resource.reason}"
        return needs if offer.actions else ""
    if wanted not in offer.actions:
        why = next((f" {why}" for action, why in offer.withheld.items() if action == wanted), "")
        return (
            f"{name} is {resource.verdict}, and {wanted[:20]} is not available for it.{why} "
            f"Available: {available}."
        )
    if (risk := offer.confirmations.get(Action(wanted))) and not confirmed:
        return f"To {wanted} {name}, confirm it (key {resource.key}). {risk}"
    return ""


def _taking_problem(resource: Resource, wanted: str | None) -> str:
    if wanted in (Action.RECREATE, Action.MIGRATE) and resource.forced_replacement:
        return ""
    if wanted != Action.PATCH or resource.forced_patch is None:
        return f"{resource.identity} has no fields that a patch could take from another manager."
    return patch_refusal(resource, resource.forced_patch)
