"""A Deployment: its pods serve until the new ones do, unless old and new cannot run together."""

from collections.abc import Iterable
from functools import cache

from recovery.recipes import overlap
from recovery.recipes.context import RecipeContext
from recovery.recipes.labels import Relabelling, relabelling
from recovery.recipes.recipe import (
    Recipe,
    Topic,
    changes_template,
    live_and_new,
    recreate_step,
    unavailable,
)
from recovery.recipes.rollout import max_unavailable, rollout_outage
from recovery.steps.base import StepSpec
from recovery.steps.handover import ORPHANED_FROM, Handover
from recovery.steps.label_pods import LabelPods
from releases.compare.result import Resource
from releases.kube.builtin import PODS, REPLICA_SETS
from releases.snapshots.reading import each_allowed
from releases.workloads.kinds import DEPLOYMENT, kind_of


def recipe(context: RecipeContext, resource: Resource) -> Recipe:
    live, new = live_and_new(resource)
    needs = {PODS: ("list", "patch"), REPLICA_SETS: ("list", "patch", "delete")}
    if lacking := context.lacks(resource.identity.namespace, needs):
        return unavailable(lacking)
    labels = relabelling(live, new, context.services_beside(resource))
    if not labels.changed:
        return _rolling(resource, labels)
    if why := overlap.why_no_two_pods(context, resource):
        return _stopping_first(resource, why)
    if not (why := overlap.why_not_all_pods(context, resource, labels.added)):
        return _overlapping(context, resource, labels)
    # A rollout needs Services that select both the old and the new pods, and room for its first.
    if not labels.switching_services and (
        max_unavailable(new) or overlap.spare_places(context, resource, labels.added) > 0
    ):
        return _rolling(resource, labels)
    return _stopping_first(resource, why)


def _rolling(resource: Resource, labels: Relabelling) -> Recipe:
    impact = _restarts(resource) if changes_template(resource) else {}
    if impact and (outage := rollout_outage(resource)):
        impact[Topic.DOWNTIME] = outage
    step = recreate_step(
        resource, handover=Handover.LABEL_REPLICA_SETS, labels=labels.added | labels.changed
    )
    return Recipe(
        "The new Deployment adopts the running pods, and replaces them as in any upgrade.",
        prepare=label_steps(resource, labels.added),
        steps=(step,),
        impact=impact,
    )


def _stopping_first(resource: Resource, why: str) -> Recipe:
    outage = f"{resource.identity} is down from when its old pods stop until new ones are ready."
    return Recipe(
        f"Its old pods are stopped before the new ones start, because {why}. It is down "
        "in between.",
        steps=(recreate_step(resource, handover=Handover.STOP_REPLICA_SETS),),
        impact=_restarts(resource) | {Topic.DOWNTIME: outage},
    )


def _overlapping(context: RecipeContext, resource: Resource, labels: Relabelling) -> Recipe:
    name, impact = resource.identity, _restarts(resource)
    impact[Topic.WARNINGS] = f"{name} needs room for twice its pods while old and new overlap."
    consequence = (
        "Its old pods keep running beside the new ones until those are ready. Then its Services "
        "switch over and the old pods are removed."
    )
    if labels.switching_services and overlap.has_readiness_gates(context, resource):
        impact[Topic.DOWNTIME] = (
            f"{name} has readiness gates. It is down from when its Services switch until the "
            "load balancer has registered the new pods."
        )
        consequence = (
            "Its old pods keep running until the new ones have started. Then its Services switch "
            "over, and it is down until the load balancer has registered the new pods."
        )
    return Recipe(
        consequence,
        prepare=label_steps(resource, labels.added),
        steps=(recreate_step(resource, handover=Handover.KEEP_REPLICA_SETS),),
        switch_when_ready=labels.switching_services,
        impact=impact,
    )


def _restarts(resource: Resource) -> dict[Topic, str]:
    return {Topic.RESTARTS: f"The pods of {resource.identity} are replaced."}


def label_steps(resource: Resource, labels: dict[str, str]) -> tuple[StepSpec, ...]:
    return (LabelPods.on(resource, labels=labels),) if labels else ()


def with_orphans(context: RecipeContext, resources: Iterable[Resource]) -> frozenset[str]:
    """The keys of the Deployments whose old ReplicaSets an earlier plan did not get to retire."""

    @cache
    def marked_in(namespace: str) -> set[str]:
        path = REPLICA_SETS.collection(namespace)
        listed = each_allowed(
            [path], lambda it: list(context.client.items(it, labelSelector=ORPHANED_FROM))
        )
        marked = (each["metadata"] for each in listed.get(path, ()))
        orphans = [each for each in marked if not each.get("ownerReferences")]
        if orphans and context.lacks(namespace, {REPLICA_SETS: ("list", "delete")}):
            return set()
        return {each["labels"][ORPHANED_FROM] for each in orphans}

    deployments = (it for it in resources if kind_of(it.identity) == DEPLOYMENT and not it.hidden)
    return frozenset(it.key for it in deployments if it.key in marked_in(it.identity.namespace))
