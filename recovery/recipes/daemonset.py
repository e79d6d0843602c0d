"""A DaemonSet: the new one adopts its pods, so that no node runs two."""

from recovery.recipes.context import RecipeContext
from recovery.recipes.deployment import label_steps
from recovery.recipes.labels import relabelling
from recovery.recipes.recipe import (
    Recipe,
    Topic,
    changes_template,
    live_and_new,
    recreate_step,
    unavailable,
)
from recovery.recipes.rollout import old_pods_stay, rollout_outage, rolls
from recovery.steps.handover import Handover
from releases.compare.result import Resource
from releases.kube.builtin import CONTROLLER_REVISIONS, PODS


def recipe(context: RecipeContext, resource: Resource) -> Recipe:
    return adopting_pods(
        context,
        resource,
        "Its pods are adopted by the new DaemonSet and replaced node by node. No node runs two.",
    )


def adopting_pods(context: RecipeContext, resource: Resource, consequence: str) -> Recipe:
    """For the workloads that own their pods directly."""
    live, new = live_and_new(resource)
    name = resource.identity
    needs = {PODS: ("list", "patch", "delete"), CONTROLLER_REVISIONS: ("list", "patch")}
    if lacking := context.lacks(name.namespace, needs):
        return unavailable(lacking)
    labels = relabelling(live, new, context.services_beside(resource))
    impact: dict[Topic, str] = {}
    still_differs: tuple[str, ...] = ()
    if changes_template(resource):
        if rolls(new):
            impact[Topic.RESTARTS] = f"The pods of {name} restart, as its update strategy says."
        else:
            still_differs = (old_pods_stay(resource),)
    if Topic.RESTARTS in impact and (outage := rollout_outage(resource)):
        impact[Topic.DOWNTIME] = outage
    elif labels.switching_services:
        impact[Topic.DOWNTIME] = f"The Services of {name} have no endpoints for about a second."
    step = recreate_step(
        resource,
        handover=Handover.LABEL_PODS,
        labels=labels.added | labels.changed,
    )
    return Recipe(
        consequence,
        prepare=label_steps(resource, labels.added),
        steps=(step,),
        switch_at_once=labels.switching_services,
        impact=impact,
        still_differs=still_differs,
    )
