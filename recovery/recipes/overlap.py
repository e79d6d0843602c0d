"""Whether the old and the new pods of a Deployment can run at the same time."""

from collections.abc import Iterator

from recovery.recipes.context import RecipeContext
from recovery.recipes.labels import Labels, pod_labels, selects
from recovery.recipes.recipe import live_and_new
from recovery.recipes.rollout import chart_replicas, max_surge
from releases.compare.result import Resource
from releases.diagnosis.workloads import label_query, pods_of
from releases.kube.builtin import CLAIMS
from releases.kube.discovery import ApiResource
from releases.kube.fields import value_at
from releases.kube.identity import Json

_NODES = ApiResource("v1", "Node", "nodes", namespaced=False)
_POD = ("spec", "template", "spec")
_REQUIRED = ("affinity", "podAntiAffinity", "requiredDuringSchedulingIgnoredDuringExecution")


def why_no_two_pods(context: RecipeContext, resource: Resource) -> str:
    """Why not even one new pod may start beside an old one; empty if it may."""
    live, new = live_and_new(resource)
    if value_at(new, ("spec", "strategy", "type")) == "Recreate":
        return "its strategy is Recreate"
    for name in sorted(_claim_names(live) & _claim_names(new)):
        claim = context.client.get(CLAIMS.path(resource.identity.namespace, name))
        if claim and not {"ReadWriteMany", "ReadOnlyMany"} & set(claim["spec"]["accessModes"]):
            return f"both would write to the claim {name}"
    if _host_ports(live) & _host_ports(new):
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
    keys = {
        *_topologies(new, {**pod_labels(live), **added}),
        *_topologies(live, pod_labels(new)),
    }
    if not keys:
        return float("inf")
    if context.lacks("", {_NODES: ("list",)}):
        return 1
    selector = label_query(value_at(new, (*_POD, "nodeSelector")) or {})
    pages = context.client.pages(_NODES.collection(), metadata_only=True, labelSelector=selector)
    nodes = [it["metadata"].get("labels") or {} for page in pages for it in page["items"] or ()]
    # The rule does not apply on a node that lacks the label.
    places = [len({it[key] for it in nodes}) for key in keys if all(key in it for it in nodes)]
    return min(places, default=float("inf")) - chart_replicas(live)


def has_readiness_gates(context: RecipeContext, resource: Resource) -> bool:
    """A load balancer's controller may add them to the pods, so the templates do not tell."""
    live, new = live_and_new(resource)
    specs = [value_at(new, _POD), *(pod["spec"] for pod in pods_of(context.client, live))]
    return any(spec.get("readinessGates") for spec in specs)


def _topologies(workload: Json, others: Labels) -> Iterator[str]:
    """The topology keys by which its pods must keep away from pods with these labels."""
    for term in value_at(workload, (*_POD, *_REQUIRED)) or ():
        # This is how a chart keeps apart only the pods of one revision.
        if "pod-template-hash" in (term.get("matchLabelKeys") or ()):
            continue
        if (selector := term.get("labelSelector")) is not None and selects(selector, others):
            yield term["topologyKey"]


def _claim_names(workload: Json) -> set[str]:
    volumes = value_at(workload, (*_POD, "volumes")) or ()
    return {
        name for it in volumes if (name := value_at(it, ("persistentVolumeClaim", "claimName")))
    }


def _host_ports(workload: Json) -> set[int]:
    pod = value_at(workload, _POD)
    key = "containerPort" if pod.get("hostNetwork") else "hostPort"
    ports = (port for container in pod["containers"] for port in container.get("ports") or ())
    return {port[key] for port in ports if port.get(key)}
