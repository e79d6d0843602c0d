"""Selectors, and the labels that running pods need to pass from one workload to its successor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from recovery.steps.handover import ORPHANED_FROM
from releases.compare.result import Resource
from releases.kube.builtin import REPLICA_SETS
from releases.kube.client import KubeClient
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json

Labels = Mapping[str, str]


def selects(selector: Json, labels: Labels) -> bool:
    """For a LabelSelector."""
    wanted = selector.get("matchLabels") or {}
    return all(labels.get(key) == value for key, value in wanted.items()) and all(
        _satisfies(expression, labels) for expression in selector.get("matchExpressions") or ()
    )


def serves(service: Json | None, labels: Labels) -> bool:
    selector = service_selector(service)
    return bool(selector) and selects({"matchLabels": selector}, labels)


def service_selector(service: Json | None) -> Labels:
    selector = value_at(service, ("spec", "selector"))
    return selector if isinstance(selector, dict) else {}


def pod_labels(workload: Json | None) -> Labels:
    labels = value_at(workload, ("spec", "template", "metadata", "labels"))
    return labels if isinstance(labels, dict) else {}


@dataclass(frozen=True)
class Relabelling:
    # Can be put on the pods while the old workload and its Services still select them.
    added: dict[str, str]
    # Take the pods out of the old selectors. None removes a label.
    changed: dict[str, str | None]
    # Keys of the Services that select the new pods but, before `changed`, not the old ones.
    switching_services: tuple[str, ...]


def relabelling(live: Json, desired: Json, services: Sequence[Resource]) -> Relabelling:
    old, new = pod_labels(live), pod_labels(desired)
    serving = [each for each in services if serves(each.desired, new)]
    added = {
        key: value
        for key, value in new.items()
        if key not in old and selects(live["spec"]["selector"], {**old, key: value})
    }
    widened = {**old, **added}
    switching = [each for each in serving if not serves(each.desired, widened)]
    selected_on = {key for each in switching for key in service_selector(each.desired)}
    if not selects(selector := desired["spec"]["selector"], widened):
        selected_on |= set(selector.get("matchLabels") or ())
        selected_on |= {each["key"] for each in selector.get("matchExpressions") or ()}
    changed = {key: new.get(key) for key in sorted(selected_on) if widened.get(key) != new.get(key)}
    return Relabelling(added, changed, tuple(each.key for each in switching))


def _satisfies(expression: Json, labels: Labels) -> bool:
    key, operator = str(expression["key"]), str(expression["operator"])
    if operator in ("In", "NotIn"):
        return (labels.get(key) in (expression.get("values") or ())) == (operator == "In")
    return (key in labels) == (operator == "Exists")


def orphaned_from(client: KubeClient, deployment: Identity) -> list[Json]:
    path = REPLICA_SETS.collection(deployment.namespace)
    return list(client.items(path, labelSelector=f"{ORPHANED_FROM}={deployment.key}"))
