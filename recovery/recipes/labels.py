"""The labels that running pods need to pass from one workload to its successor."""

from collections.abc import Sequence
from dataclasses import dataclass

from recovery.steps.handover import ORPHANED_FROM
from releases.compare.result import Resource
from releases.kube.builtin import REPLICA_SETS
from releases.kube.client import KubeClient
from releases.kube.identity import Identity, Json
from releases.workloads.selectors import Labels, Selector
from releases.workloads.templates import PodTemplate


def serves(service: Json | None, labels: Labels) -> bool:
    selector = Selector.of_service(service)
    return bool(selector) and selector.matches(labels)


def pod_labels(workload: Json | None) -> Labels:
    return PodTemplate.of(workload).labels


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
        if key not in old and Selector.of(live["spec"]["selector"]).matches({**old, key: value})
    }
    widened = {**old, **added}
    switching = [each for each in serving if not serves(each.desired, widened)]
    selected_on = {key for each in switching for key in Selector.of_service(each.desired).keys}
    if not (selector := Selector.of(desired["spec"]["selector"])).matches(widened):
        selected_on |= selector.keys
    changed = {key: new.get(key) for key in sorted(selected_on) if widened.get(key) != new.get(key)}
    return Relabelling(added, changed, tuple(each.key for each in switching))


def orphaned_from(client: KubeClient, deployment: Identity) -> list[Json]:
    path = REPLICA_SETS.collection(deployment.namespace)
    return list(client.items(path, labelSelector=f"{ORPHANED_FROM}={deployment.key}"))
