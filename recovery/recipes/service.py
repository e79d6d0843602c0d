"""A Service: it keeps its address and node ports where the target allows."""

import re

from recovery.recipes.context import RecipeContext
from recovery.recipes.recipe import Recipe, Topic, live_and_new, recreate_step, unavailable
from recovery.steps.actions import Action
from releases.compare.result import Change, Resource
from releases.kube.builtin import ENDPOINTS
from releases.workloads.selectors import Selector

LOAD_BALANCER_FINALIZER = "service.kubernetes.io/load-balancer-cleanup"

_ALLOCATED = re.compile(
    r"spec\.(clusterIPs?|ipFamilies|ipFamilyPolicy|healthCheckNodePort|ports\[.*\]\.nodePort"
    # A cloud's webhook fills this in.
    r"|loadBalancerClass)\b"
)


def recipe(context: RecipeContext, resource: Resource) -> Recipe:
    live, new = live_and_new(resource)
    name = resource.identity
    hand_written = not Selector.of_service(live) and not Selector.of_service(new)
    if hand_written and (lacking := context.lacks(name.namespace, {ENDPOINTS: ("get", "create")})):
        return unavailable(lacking)
    if new["spec"].get("clusterIP") in {live["spec"].get("clusterIP")} - {None, "", "None"}:
        address = f"{name} keeps its address {live['spec']['clusterIP']}."
    else:
        address = f"{name} does not keep its address: clients must look up its name again."
    impact = {
        Topic.DOWNTIME: f"{name} does not exist for a moment, and new connections to it fail.",
        Topic.ADDRESSES: address,
    }
    confirmation = ""
    if live["spec"].get("type") == "LoadBalancer":
        confirmation = (
            f"The load balancer of {name} is destroyed. A new one can take minutes and may have "
            "another external address."
        )
        impact[Topic.ADDRESSES] += f" {confirmation}"
    only_allocated = all(_is_allocated(change) for change in resource.changes if change.immutable)
    return Recipe(
        f"{impact[Topic.DOWNTIME]} {address} No pod restarts.",
        confirmation=confirmation,
        preferred=Action.PATCH if only_allocated and resource.patch else Action.RECREATE,
        steps=(recreate_step(resource, orphan=False, keep_endpoints=hand_written),),
        impact=impact,
    )


def _is_allocated(change: Change) -> bool:
    """The cluster chose the live value, and the target merely leaves it out."""
    headless = change.live in ("None", ["None"])
    return bool(_ALLOCATED.match(change.path)) and not change.target and not headless
