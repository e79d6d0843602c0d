"""A StatefulSet: pods and claims stay, and nothing may leave a pod with an empty disk."""

from collections.abc import Collection
from dataclasses import replace

from recovery.recipes.context import RecipeContext
from recovery.recipes.daemonset import adopting_pods
from recovery.recipes.recipe import Recipe, Topic, live_and_new, replacement_of, unavailable
from recovery.recipes.rollout import old_pods_stay, rollout_outage
from recovery.recipes.volumes import SIZE, growth, size_of, undersized_claims
from recovery.steps.grow_claims import GrowClaims
from recovery.steps.restart_pods import RestartPods
from releases.compare.result import Resource
from releases.kube.fields import value_at
from releases.kube.identity import Json
from releases.workloads.objects import Workload, parse


def recipe(context: RecipeContext, resource: Resource, *, moved: Collection[str] = ()) -> Recipe:
    """`moved`: the claim templates whose claims get new volumes first."""
    live, after = live_and_new(resource)
    name = resource.identity
    old, new = _templates(live), _templates(after)
    if gone := sorted(old.keys() - new.keys()):
        return unavailable(
            f"The target renames or removes the claim template {', '.join(gone)}: each pod would "
            "lose that disk at its next restart. Keep the name in the chart, or copy the data "
            "yourself."
        )
    if loss := claims_lost(live, replacement_of(resource).result):
        return unavailable(loss)
    result = adopting_pods(
        context, resource, "Its pods and claims stay and are adopted by the new StatefulSet."
    )
    if result.withheld:
        return result
    result = _growing_claims(context, resource, result, moved)
    differs = [
        f"The existing claims of {name} keep their {what}; only new ones follow template {key}."
        for key in sorted(old.keys() - moved)
        for what in _fixed_differences(old[key], new[key])
    ]
    if added := sorted(new.keys() - old.keys()):
        restart = RestartPods.on(resource, volumes=added, follows_at_once=True)
        restarts = {Topic.RESTARTS: f"The pods of {name} restart one at a time."}
        if outage := rollout_outage(resource):
            restarts[Topic.DOWNTIME] = outage
        # The restart brings the new template even under OnDelete.
        stays = tuple(each for each in result.still_differs if each != old_pods_stay(resource))
        result = replace(
            result, finish=(restart,), impact={**result.impact, **restarts}, still_differs=stays
        )
        volumes = value_at(live, ("spec", "template", "spec", "volumes")) or ()
        if shadowed := [each["name"] for each in volumes if each["name"] in added]:
            loss = (
                f"Each pod of {name} gets an empty disk in place of its volume "
                f"{', '.join(shadowed)}. Nothing is copied, and what an emptyDir held is lost."
            )
            confirmation = f"{loss} {result.confirmation}".strip()
            result = replace(
                result, confirmation=confirmation, impact={**result.impact, Topic.DATA: loss}
            )
    elif live["spec"].get("serviceName", "") != after["spec"].get("serviceName", ""):
        if Topic.RESTARTS not in result.impact:
            differs.append(
                f"The running pods of {name} keep their old subdomain: their DNS names under the "
                f"new Service work only after `kubectl rollout restart statefulset/{name.name}`."
            )
        addresses = {Topic.ADDRESSES: f"The pods of {name} get new DNS names when they restart."}
        result = replace(result, impact={**result.impact, **addresses})
    return replace(result, still_differs=(*result.still_differs, *differs))


def moving_templates(resource: Resource) -> dict[str, Json]:
    """The target's claim templates that existing claims cannot follow in place."""
    old, new = map(_templates, live_and_new(resource))
    return {key: it for key, it in new.items() if key in old and _fixed_differences(old[key], it)}


def claims_lost(live: Json, after: Json) -> str:
    """Why turning `live` into `after` would make the controller delete claims; empty if not."""
    policy = value_at(after, ("spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"))
    old, new = _ordinals(live), _ordinals(after)
    if policy == "Delete" and _templates(live) and old and not (old[0] in new and old[-1] in new):
        return (
            "The target has fewer replicas under `whenScaled: Delete`, which destroys the volumes "
            "of the pods that go. Scale it yourself if that is meant, then plan again."
        )
    return ""


def _growing_claims(
    context: RecipeContext, resource: Resource, result: Recipe, moved: Collection[str]
) -> Recipe:
    live, after = live_and_new(resource)
    name, old = resource.identity, _templates(live)
    sizes = {
        key: str(value_at(template, SIZE))
        for key, template in _templates(after).items()
        if key in old and key not in moved and size_of(template) > size_of(old[key])
    }
    if not sizes:
        return result
    for claim, size in undersized_claims(context.client, name, sizes):
        if not (reply := context.rehearse(growth(claim, size))).ok:
            stays = f"The existing claims of {name} cannot grow, and keep their size."
            why = f"{stays} {context.masked(reply.message)}"
            return replace(result, confirmation=why, still_differs=(*result.still_differs, stays))
    listed = ", ".join(f"{key} to {size}" for key, size in sizes.items())
    return replace(
        result,
        consequence=f"{result.consequence} The existing claims grow ({listed}).",
        steps=(GrowClaims.on(resource, sizes=sizes), *result.steps),
        impact={
            **result.impact,
            Topic.WARNINGS: f"The claims of {name} grow ({listed}) and cannot be shrunk again.",
        },
    )


def _fixed_differences(old: Json, new: Json) -> list[str]:
    fields = {"storageClassName": "storage class", "accessModes": "access modes"}
    differing = [
        words for key, words in fields.items() if old["spec"].get(key) != new["spec"].get(key)
    ]
    return [*differing, "larger size"] if size_of(new) < size_of(old) else differing


def _templates(stateful_set: Json) -> dict[str, Json]:
    templates = value_at(stateful_set, ("spec", "volumeClaimTemplates")) or ()
    return {value_at(each, ("metadata", "name")) or "": each for each in templates}


def _ordinals(stateful_set: Json) -> range:
    workload = parse(stateful_set)
    return workload.ordinals if isinstance(workload, Workload) else range(0)
