"""A Job: recreating it runs it again."""

from recovery.recipes.context import RecipeContext
from recovery.recipes.recipe import Recipe, Topic, live_and_new, recreate_step
from recovery.steps.actions import Action
from recovery.steps.deletable import job_is_active
from releases.compare.result import Resource

STILL_RUNNING = (
    "It has not finished, and a second run must not start beside it. Wait for it to end."
)


def recipe(context: RecipeContext, resource: Resource) -> Recipe:
    name = resource.identity
    if job_is_active(live_and_new(resource)[0]):
        return Recipe(withheld=STILL_RUNNING, preferred=Action.ABANDON)
    return Recipe(
        "The Job runs again, from the target's template. The logs of its last run are deleted.",
        preferred=Action.ABANDON,
        steps=(recreate_step(resource, orphan=False),),
        impact={Topic.JOBS: f"{name} runs again."},
    )
