"""Built-in kinds that need no special care."""

from recovery.recipes.context import RecipeContext
from recovery.recipes.recipe import Recipe, Topic, recreate_step
from recovery.steps.actions import Action
from releases.compare.result import Resource
from releases.workloads.kinds import BARE_POD_KINDS, CONFIG_MAP, SECRET, kind_of


def recipe(context: RecipeContext, resource: Resource) -> Recipe:
    name = resource.identity
    if kind_of(name) in BARE_POD_KINDS:
        # Nothing would adopt or replace orphaned pods here, so they go with their owner.
        outage = f"{name} is down until its new pods are ready, and loses what they held locally."
        return Recipe(
            outage,
            confirmation=outage,
            preferred=Action.PATCH,
            steps=(recreate_step(resource, orphan=False),),
            impact={Topic.DOWNTIME: outage, Topic.RESTARTS: f"The pods of {name} are replaced."},
        )
    step = recreate_step(resource)
    if kind_of(name) in (CONFIG_MAP, SECRET):
        return Recipe(
            "It is replaced, keeping the keys that only the live object has. Running pods see "
            "the new data only after a restart.",
            steps=(step,),
        )
    return Recipe(
        "It is replaced, keeping the fields that only the live object has. "
        "It is absent for a moment.",
        steps=(step,),
    )
