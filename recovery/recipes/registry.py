"""Finds the recipe for an `immutable` resource, after the checks that hold for every kind."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from recovery.recipes import (
    binding,
    custom,
    daemonset,
    deployment,
    job,
    migration,
    plain,
    service,
    statefulset,
)
from recovery.recipes.context import RecipeContext
from recovery.recipes.recipe import Recipe, Topic, live_and_new, replacement_of, unavailable
from recovery.steps import deletable
from recovery.steps.actions import Action
from releases.compare.result import Resource
from releases.kube.client import KubeError
from releases.kube.identity import Identity
from releases.workloads import kinds

R = TypeVar("R", Recipe, Recipe | None)

_RECIPES: dict[kinds.Kind, Callable[[RecipeContext, Resource], Recipe]] = {
    kinds.DEPLOYMENT: deployment.recipe,
    kinds.STATEFUL_SET: statefulset.recipe,
    kinds.DAEMON_SET: daemonset.recipe,
    kinds.JOB: job.recipe,
    kinds.SERVICE: service.recipe,
    **dict.fromkeys(kinds.BINDINGS, binding.recipe),
}


def recipe_for(context: RecipeContext, resource: Resource) -> Recipe:
    recipe = _with_losses(_recipe(context, resource), resource)
    if resource.forced_replacement is None:
        return recipe
    forced = replace(resource, replacement=resource.forced_replacement, forced_replacement=None)
    return replace(recipe, taking_fields=recipe_for(context, forced))


def _with_losses(recipe: Recipe, resource: Resource) -> Recipe:
    if not (lost := replacement_of(resource).lost):
        return recipe
    loss = (
        f"The new {resource.identity} cannot have {', '.join(lost)}, which the chart did not set. "
        "It is removed."
    )
    warning = f"{loss} {recipe.impact.get(Topic.WARNINGS, '')}".strip()
    return replace(
        recipe,
        confirmation=f"{loss} {recipe.confirmation}".strip(),
        impact={**recipe.impact, Topic.WARNINGS: warning},
        migration=recipe.migration and _with_losses(recipe.migration, resource),
    )


def _recipe(context: RecipeContext, resource: Resource) -> Recipe:
    kind = kinds.kind_of(resource.identity)
    fallback = custom.recipe if kinds.is_custom(resource.identity) else plain.recipe
    if reason := never_recreated(resource):
        recipe = Recipe(withheld=reason, preferred=_preferred(resource.identity))
        if kind != migration.CLAIM:
            return recipe
    else:
        recipe = _if_readable(_RECIPES.get(kind, fallback), context, resource)
    return replace(recipe, migration=_if_readable(migration.recipe, context, resource))


def _if_readable(
    make: Callable[[RecipeContext, Resource], R], context: RecipeContext, resource: Resource
) -> R | Recipe:
    try:
        return make(context, resource)
    except KubeError as error:
        if error.status != 403:
            raise
        return unavailable(f"Refloat cannot check what depends on it: {context.masked(str(error))}")


def _preferred(identity: Identity) -> Action:
    kind = kinds.kind_of(identity)
    if kind in (*deletable.DESTROYS, kinds.SERVICE_ACCOUNT) or kinds.is_custom(identity):
        return Action.PATCH
    return Action.ABANDON if kind == kinds.JOB else Action.RECREATE


def never_recreated(resource: Resource) -> str:
    kind, live = kinds.kind_of(resource.identity), live_and_new(resource)[0]
    if kind in deletable.DESTROYS:
        return f"Refloat never recreates it: {deletable.DESTROYS[kind]}."
    if kind == kinds.SERVICE_ACCOUNT or live.get("type") == "kubernetes.io/service-account-token":
        return "Refloat never recreates it: deleting it revokes the tokens that are in use."
    if finalizers := set(live["metadata"].get("finalizers") or ()) - {
        service.LOAD_BALANCER_FINALIZER
    }:
        return (
            f"It has finalizers ({', '.join(sorted(finalizers))}): deleting it starts a clean-up "
            "that Refloat cannot predict or undo."
        )
    if resource.recreate_refusal:
        return f"Its replacement would not work. {resource.recreate_refusal}"
    if resource.delete_refusal:
        return f"It cannot be deleted. {resource.delete_refusal}"
    return ""
