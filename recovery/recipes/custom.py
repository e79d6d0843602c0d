"""A custom resource: Refloat cannot know what its controller does when it goes."""

from recovery.recipes.context import RecipeContext
from recovery.recipes.recipe import Recipe, Topic, recreate_step
from recovery.steps.actions import Action
from releases.compare.result import Resource


def recipe(context: RecipeContext, resource: Resource) -> Recipe:
    risk = deletion_risk(resource)
    return Recipe(
        f"It is deleted and recreated without its status. Its dependants stay. {risk}",
        confirmation=risk,
        preferred=Action.PATCH,
        steps=(recreate_step(resource),),
        impact={Topic.DATA: risk},
    )


def deletion_risk(resource: Resource) -> str:
    return f"When {resource.identity} is deleted, its controller may destroy what it manages."
