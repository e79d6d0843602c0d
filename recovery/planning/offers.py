"""From a resource's verdict to the actions that are safe for it."""

from django.conf import settings

from recovery.choices.available import Offer
from recovery.goals.goal import Goal
from recovery.predict.changes import Change, Changes, Fate
from recovery.predict.fixes import possible_fix
from recovery.recipes.binding import lockout_risk
from recovery.recipes.context import RecipeContext
from recovery.recipes.custom import deletion_risk
from recovery.recipes.recipe import Recipe
from recovery.recipes.statefulset import claims_lost
from recovery.recipes.volumes import loss_from_patching, owns_claims
from recovery.steps import deletable
from recovery.steps.actions import Action, Direction
from releases.compare.result import Patch, Resource, Verdict
from releases.snapshots.reading import read_object
from releases.workloads import kinds
from releases.workloads.readiness import assess
from releases.workloads.trouble import lasting_trouble

__all__ = ["Action", "Direction", "offer_for", "patch_refusal"]

_LEAVE = "It is left unchanged, and the new revision does not record this change."
_LEAVE_OUT = "It is left unchanged, and is not part of the new revision."
_LEAVE_BEHIND = "It stays in the cluster, and Helm no longer manages it."
_FIXABLE = (Verdict.PATCHABLE, Verdict.CONFLICT, Verdict.IMMUTABLE, Verdict.MISSING, Verdict.EXTRA)


def offer_for(
    goal: Goal, context: RecipeContext, resource: Resource, recipe: Recipe | None
) -> Offer:
    if not goal.writes_revision:
        return _for_adoption(resource)
    if resource.verdict == Verdict.EXTRA and goal.removes(resource):
        return _for_removal(context, resource)
    return goal.narrowed(resource, _by_verdict(context, resource, recipe))


def _by_verdict(context: RecipeContext, resource: Resource, recipe: Recipe | None) -> Offer:
    match resource.verdict:
        case Verdict.IN_SYNC:
            return Offer(failing=_failing(context, resource))
        case Verdict.PATCHABLE | Verdict.CONFLICT | Verdict.IMMUTABLE:
            return _for_change(resource, recipe)
        case Verdict.MISSING:
            return _for_missing(resource)
        case Verdict.UNOWNED:
            return _for_unowned(resource)
        case Verdict.EXTRA:
            return _for_extra(context, resource)
    if resource.verdict == Verdict.REJECTED:
        why = "The cluster refuses the target itself, so a replacement would be refused too."
    else:
        why = "It could not be checked, so nothing is known to be safe."
    leave = _LEAVE if resource.live or resource.verdict == Verdict.UNKNOWN else _LEAVE_OUT
    withheld = {Action.PATCH: why, Action.RECREATE: why} if resource.live else {Action.CREATE: why}
    return Offer({Action.ABANDON: leave}, withheld=withheld)


def _for_adoption(resource: Resource) -> Offer:
    """A plan on a candidate only adopts."""
    if resource.verdict != Verdict.UNOWNED:
        return Offer()
    stays = {Action.ABANDON: "It is left unchanged, and the upgrade stays blocked."}
    if resource.owned_by:
        return Offer(stays, withheld={Action.ADOPT: _owned(resource)})
    adopt = "Helm takes ownership of it, and no value changes. The upgrade then overwrites them."
    return Offer({Action.ADOPT: adopt, **stays})


def patch_refusal(resource: Resource, patch: Patch | None) -> str:
    if patch is None:
        return "No patch passes a dry-run, not even one that keeps the immutable fields."
    if resource.live and (loss := loss_from_patching(resource.live, patch.result)):
        return loss
    if resource.live and kinds.kind_of(resource.identity) == kinds.STATEFUL_SET:
        return claims_lost(resource.live, patch.result)
    return ""


def _for_change(resource: Resource, recipe: Recipe | None) -> Offer:
    offered: dict[Action, str] = {}
    withheld: dict[Action, str] = {}
    confirmations: dict[Action, str] = {}
    if refusal := patch_refusal(resource, resource.patch):
        withheld[Action.PATCH] = refusal
    elif resource.patch:
        offered[Action.PATCH] = _patch_consequence(resource.patch)
    for action in (Action.RECREATE, Action.MIGRATE):
        way = recipe.for_action(action) if recipe else None
        if way and way.withheld:
            withheld[action] = way.withheld
        elif way:
            offered[action] = way.consequence
            if way.confirmation:
                confirmations[action] = way.confirmation
    offered[Action.ABANDON] = _LEAVE
    preferred = recipe.preferred if recipe else Action.PATCH
    if preferred not in offered:
        return Offer(offered, None, withheld, confirmations)
    return Offer({preferred: offered[preferred], **offered}, preferred, withheld, confirmations)


def _patch_consequence(patch: Patch) -> str:
    text = "It is changed in place." if patch.write else "Nothing is written to it."
    if patch.kept:
        text += f" It keeps its live {', '.join(patch.kept)}."
    if patch.left:
        text += f" It does not change {', '.join(patch.left)}, which another manager owns."
    return text


def _for_missing(resource: Resource) -> Offer:
    create = "It is created."
    if kinds.kind_of(resource.identity) == kinds.JOB:
        create = "It is created, so it runs."
    elif resource.identity.kind == "PersistentVolumeClaim":
        create = "It is created. The data of an earlier claim with this name is not restored."
    offered = {Action.CREATE: create, Action.ABANDON: _LEAVE_OUT}
    if problem := resource.recreate_refusal:
        # Not withheld: a prune in the same plan may make the room that is lacking now.
        risk = f"It is not expected to work. {problem}"
        return Offer(offered, confirmations={Action.CREATE: risk})
    return Offer(offered, Action.CREATE)


def _for_unowned(resource: Resource) -> Offer:
    refusal = _owned(resource) if resource.owned_by else patch_refusal(resource, resource.patch)
    if refusal:
        return Offer({Action.ABANDON: _LEAVE_OUT}, withheld={Action.ADOPT: refusal})
    adopt = (
        "This release takes ownership of it, and it is patched to match the target. From then on "
        "Helm overwrites it, and deletes it with the release."
    )
    return Offer({Action.ADOPT: adopt, Action.ABANDON: _LEAVE_OUT})


def _for_extra(context: RecipeContext, resource: Resource) -> Offer:
    leave = {Action.ABANDON: _LEAVE_BEHIND}
    if refusal := _prune_refusal(context, resource):
        return Offer(leave, Action.ABANDON, {Action.PRUNE: refusal})
    prune = {Action.PRUNE: "It is backed up and deleted: the target does not have it."}
    if risk := _prune_risk(context, resource):
        return Offer(leave | prune, Action.ABANDON, confirmations={Action.PRUNE: risk})
    return Offer(prune | leave, Action.PRUNE)


def _prune_refusal(context: RecipeContext, resource: Resource) -> str:
    live = resource.live
    for obj in (live, resource.origin.body if resource.origin else None):
        if obj and (reason := deletable.keep_reason(obj)):
            return reason
    if owns_claims(context, resource):
        return "Refloat never deletes it: it owns claims, which would be deleted with it."
    if resource.delete_refusal:
        return f"It cannot be deleted. {resource.delete_refusal}"
    is_binding = kinds.kind_of(resource.identity) in kinds.BINDINGS
    return lockout_risk(context, live) if live and is_binding else ""


def _prune_risk(context: RecipeContext, resource: Resource) -> str:
    if kinds.is_custom(resource.identity):
        return deletion_risk(resource)
    if kinds.kind_of(resource.identity) == kinds.SECRET:
        return f"{resource.identity} may hold the only copy of a password that is still in use."
    if resource.live and kinds.kind_of(resource.identity) == kinds.JOB:
        pods = read_object(context.client, resource.live).pods_of(resource.identity)
        if any(each.state == "running" for pod in pods for each in pod.containers):
            return f"{resource.identity} is still running, and would be stopped halfway."
    return ""


def _failing(context: RecipeContext, resource: Resource) -> str:
    """Not if something that it may need differs from the target: that may be the fix."""
    if resource.live is None or assess(resource.live).ready:
        return ""
    snapshot = read_object(context.client, resource.live)
    if not (trouble := lasting_trouble(snapshot, resource.identity, settings.REFLOAT_WAIT_SECONDS)):
        return ""
    changes = Changes(context.comparison)
    fix = possible_fix(
        changes.of(resource, Fate.UNCHANGED, resource.live),
        snapshot.pods_of(resource.identity),
        (
            _as_in_target(changes, it)
            for it in context.comparison.resources
            if it.verdict in _FIXABLE
        ),
    )
    return "" if fix else context.masked(trouble.text)


def _as_in_target(changes: Changes, resource: Resource) -> Change:
    patch = resource.forced_patch or resource.patch
    if patch and resource.verdict != Verdict.IMMUTABLE:
        return changes.of(resource, Fate.PATCHED, patch.result)
    return changes.of(
        resource, Fate.CREATED if resource.desired else Fate.DELETED, resource.desired
    )


def _owned(resource: Resource) -> str:
    return f"It belongs to the release {resource.owned_by}. Remove it from one of the two charts."


def _for_removal(context: RecipeContext, resource: Resource) -> Offer:
    """As for any `extra` resource, but deleting it is the point, so that is what is recommended."""
    offer = _for_extra(context, resource)
    if Action.PRUNE not in offer.actions:
        return offer
    stays = {Action.ABANDON: offer.consequences[Action.ABANDON]}
    if kinds.is_custom(resource.identity) and owns_claims(context, resource) is None:
        why = "Refloat may not list claims, so it cannot tell whether any would be deleted with it."
        return Offer(stays, Action.ABANDON, {Action.PRUNE: why})
    return Offer({Action.PRUNE: "It is backed up and deleted.", **stays}, Action.PRUNE)
