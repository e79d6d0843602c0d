"""Whether the old and the new pods of a Deployment can run at the same time."""

from recovery.recipes.context import RecipeContext
from recovery.recipes.recipe import live_and_new
from recovery.recipes.rollout import chart_replicas, max_surge
from releases.compare.result import Resource
from releases.kube.builtin import CLAIMS, NODES
from releases.snapshots.reading import pods_of
from releases.workloads.objects import Claim, parse
from releases.workloads.selectors import Labels, Selector
from releases.workloads.strategy import Strategy
from releases.workloads.templates import PodTemplate


def why_no_two_pods(context: RecipeContext, resource: Resource) -> str:
    """Why not even one new pod may start beside an old one; empty if it may."""
    live, new = live_and_new(resource)
    before, after = PodTemplate.of(live), PodTemplate.of(new)
    if Strategy.of(new).stops_all_first:
        return "its strategy is Recreate"
    for name in sorted({*before.claims.values()} & {*after.claims.values()}):
        found = context.client.get(CLAIMS.path(resource.identity.namespace, name))
        if found and isinstance(claim := parse(found), Claim) and not claim.is_shared:
            return f"both would write to the claim {name}"
    if before.host_ports & after.host_ports:
        return "both need the same host port"
    return ""


def why_not_all_pods(context: RecipeContext, resource: Resource, added: Labels) -> str:
    """Why all the new pods cannot start beside all the old ones; empty if they can.

    `added`: the labels that the old pods get first.
    """
    live, new = live_and_new(resource)
    if not max_surge(new):
        return "its strategy has maxSurge 0"
    if spare_places(context, resource, added) < live["spec"].get("replicas", 1):
        return "its required anti-affinity leaves no room for both"
    return ""


def spare_places(context: RecipeContext, resource: Resource, added: Labels) -> float:
    """How many new pods the anti-affinity lets start beside the old ones. Where the nodes cannot
    be read, one: that is what the chart's own upgrades need."""
    live, new = live_and_new(resource)
    before, after = PodTemplate.of(live), PodTemplate.of(new)
    keys = after.keeps_away_from({**before.labels, **added}) | before.keeps_away_from(after.labels)
    if not keys:
        return float("inf")
    if context.lacks("", {NODES: ("list",)}):
        return 1
    selector = Selector.of(after.spec.get("nodeSelector")).query
    pages = context.client.pages(NODES.collection(), metadata_only=True, labelSelector=selector)
    nodes = [it["metadata"].get("labels") or {} for page in pages for it in page["items"] or ()]
    # The rule does not apply on a node that lacks the label.
    places = [len({it[key] for it in nodes}) for key in keys if all(key in it for it in nodes)]
    return min(places, default=float("inf")) - chart_replicas(live)


def has_readiness_gates(context: RecipeContext, resource: Resource) -> bool:
    """A load balancer's controller may add them to the pods, so the templates do not tell."""
    live, new = live_and_new(resource)
    specs = [PodTemplate.of(new).spec, *(pod["spec"] for pod in pods_of(context.client, live))]
    return any(spec.get("readinessGates") for spec in specs)
