"""The form that proposes a plan: a card for each resource, and what was chosen on them."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpRequest, QueryDict
from django.utils.safestring import SafeString

from access.refusals import BadInput
from recovery.choices.available import Offer, ReleaseComparison
from recovery.steps.actions import Action
from releases.compare.result import Change, Resource, Verdict
from releases.kube.identity import Identity
from web.pages.badges import VERDICT
from web.pages.diff.blocks import Diff, Flag, diff_texts
from web.pages.diff.markup import render_diff
from web.pages.responses import Context

# Rows of diff for one resource and for the whole page. Past them, a link leads to the rest.
ROWS_PER_RESOURCE = 300
ROWS_PER_PAGE = 4000
_OPEN_CARDS = 8
_TAKING = (Action.PATCH, Action.RECREATE, Action.MIGRATE)
_ROUTINE = ("patchable", "missing")
# No choice makes the target work.
_UNFIXABLE = ("rejected", "failing")


@dataclass(frozen=True)
class Option:
    action: Action
    consequence: str
    recommended: bool
    chosen: bool
    confirmation: str
    typed: str


@dataclass(frozen=True)
class Card:
    resource: Resource
    offer: Offer
    state: str
    options: tuple[Option, ...]
    diff: Diff
    markup: SafeString
    is_open: bool


def flags_of(changes: tuple[Change, ...]) -> list[Flag]:
    return [
        Flag(change.path, "Immutable", change.reason)
        if change.immutable
        else Flag(change.path, f"Owned by {change.owner}", change.reason, "people")
        for change in changes
        if change.immutable or change.owner
    ]


def diff_of(resource: Resource) -> Diff:
    return diff_texts(resource.live_text, resource.target_text, flags_of(resource.changes))


def layout_of(request: HttpRequest) -> str:
    return "unified" if request.GET.get("layout") == "unified" else "split"


def form_for(compared: ReleaseComparison, posted: QueryDict, *, page_url: str) -> Context:
    """`page_url` ends in ? or &. Whatever is in `posted` stays chosen."""
    offers = {
        each.key: compared.offers.get(each.key, Offer()) for each in compared.comparison.resources
    }
    states = {it.key: _state(it, offers[it.key]) for it in compared.comparison.resources}
    ranks = {state: rank for rank, state in enumerate(VERDICT)}
    resources = sorted(compared.comparison.resources, key=lambda it: ranks[states[it.key]])
    differing = [each for each in resources if states[each.key] != Verdict.IN_SYNC]
    all_routine = all(states[each.key] in _ROUTINE for each in differing)
    cards: list[Card] = []
    rows_left = ROWS_PER_PAGE
    for resource in differing:
        offer, state = offers[resource.key], states[resource.key]
        url = f"{page_url}resource={resource.key}"
        diff = diff_of(resource)
        limit = min(ROWS_PER_RESOURCE, rows_left)
        rows_left -= min(limit, diff.size)
        is_minor = state in _ROUTINE and (not all_routine or _changes_only_labels(resource))
        important = len(cards) < _OPEN_CARDS and not is_minor
        cards.append(
            Card(
                resource=resource,
                offer=offer,
                state=state,
                options=tuple(_option(resource, offer, it, posted) for it in offer.actions),
                diff=diff,
                markup=render_diff(diff, limit=limit, whole_url=url),
                is_open=important or _needs_attention(resource, offer, posted),
            )
        )
    recommended = [each.identity.key for each in compared.restarts if each.recommended]
    return {
        "compared": compared,
        "controller": compared.controller,
        "cards": cards,
        "in_sync": resources[len(differing) :],
        "unfixable": unfixable_in(compared),
        "page_url": page_url,
        "posted": posted,
        "confirmed": posted.getlist("confirm"),
        "taken": posted.getlist("take_fields"),
        "skipped": posted.getlist("skip_hooks"),
        "restarted": _restart_in(posted) if "has_restarts" in posted else recommended,
        "reads_changed_config": any(each.reads for each in compared.restarts),
    }


def unfixable_in(compared: ReleaseComparison) -> list[Identity]:
    return [
        each.identity
        for each in compared.comparison.resources
        if _state(each, compared.offers.get(each.key, Offer())) in _UNFIXABLE
    ]


def chosen_in(posted: QueryDict) -> dict[str, Any]:
    """The arguments of `propose_plan`."""
    actions = {
        name.removeprefix("action-"): str(posted[name])
        for name in posted
        if name.startswith("action-")
    }
    confirm = posted.getlist("confirm")
    for key, action in actions.items():
        if expected := posted.get(f"name-{key}-{action}"):
            if posted.get(f"typed-{key}-{action}", "").strip() != expected:
                raise BadInput(f'To {action} "{expected}", type its name where the form asks.')
            confirm.append(key)
    timeout = posted.get("timeout", "").strip()
    if timeout and not (timeout.isdecimal() and len(timeout) < 10):
        raise BadInput("The timeout is a whole number of seconds, such as 600.")
    return {
        "timeout": int(timeout) if timeout else None,
        "reason": posted.get("reason", ""),
        "actions": actions,
        "confirm": confirm,
        # The box is hidden, but still sent, once another action is chosen.
        "take_fields": [
            it for it in dict.fromkeys(posted.getlist("take_fields")) if actions.get(it) in _TAKING
        ],
        "skip_hooks": posted.getlist("skip_hooks"),
        "restart": _restart_in(posted),
    }


def _restart_in(posted: QueryDict) -> list[str] | None:
    """An unticked box is not sent, so the form says whether it had any."""
    return posted.getlist("restart") if "has_restarts" in posted else None


def _state(resource: Resource, offer: Offer) -> str:
    return "failing" if offer.failing and resource.verdict == Verdict.IN_SYNC else resource.verdict


def _changes_only_labels(resource: Resource) -> bool:
    """Most charts put their version in a label of every object."""
    return {each.steps[:2] for each in resource.changes} == {("metadata", "labels")}


def _option(resource: Resource, offer: Offer, action: Action, posted: QueryDict) -> Option:
    return Option(
        action=action,
        consequence=offer.consequences[action],
        recommended=action == offer.recommended,
        chosen=action == posted.get(f"action-{resource.key}", offer.recommended),
        confirmation=offer.confirmations.get(action, ""),
        typed=posted.get(f"typed-{resource.key}-{action}", ""),
    )


def _needs_attention(resource: Resource, offer: Offer, posted: QueryDict) -> bool:
    chosen = posted.get(f"action-{resource.key}", offer.recommended)
    is_unusual = chosen != offer.recommended or chosen in offer.confirmations
    return bool(offer.failing or is_unusual or (offer.actions and not chosen))
