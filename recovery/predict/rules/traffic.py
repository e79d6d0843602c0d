"""Does each Service that has pods now, or is meant to have them, select any afterwards?"""

from collections.abc import Iterable, Iterator

from recovery.predict.changes import Change
from recovery.predict.podspec import (
    containers_of,
    is_ready,
    items,
    label_pairs,
    labels_of,
    mapping,
    template_of,
    workload_of,
)
from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.rollouts import Rollout
from recovery.predict.state import EndState
from recovery.steps import kinds
from releases.kube.fields import value_at
from releases.kube.identity import Json
from releases.live.objects import selector_of, selects


def check(state: EndState) -> Iterator[Finding]:
    for service in state.of_kind(kinds.SERVICE):
        name = service.identity
        if not selector_of(service.after or {}) or name.namespace not in state.facts.pods:
            continue
        if serving_workloads(state, service) or has_other_pods(state, service):
            continue
        pods = state.facts.pods[name.namespace]
        serves_now = any(is_ready(pod) and _selects(service.before, pod) for pod in pods)
        rollouts = [it for it in state.rollouts_in(name.namespace) if it.change.kind != kinds.JOB]
        selected = _selected_after(service, rollouts)
        scaled_down = selected and not any(each.wanted for each in selected)
        if scaled_down and not serves_now:
            continue
        meant = [each for each in rollouts if _is_meant_for(service, each.change)]
        if scaled_down:
            why = f"{selected[0].identity} is scaled to 0"
        elif selected:
            why = f"the pods of {selected[0].identity} have no port with the name of its targetPort"
        elif meant and meant[0].change.after is None:
            why = f"{meant[0].identity} does not exist afterwards"
        elif meant:
            why = f"its selector does not match the labels of {meant[0].identity}"
        elif serves_now:
            why = "its selector matches none"
        else:
            continue
        effect = "Requests to it start to fail." if serves_now else "It stays down."
        text = f"{name} will have no pod to send requests to: {why}. {effect}"
        # Where a chart drops a workload and forgets its Service, nothing gets worse.
        harmless = not serves_now and all(each.change.target is None for each in meant)
        yield Finding(Rule.TRAFFIC, name, Severity.WARNING if harmless else Severity.DANGER, text)


def serving_workloads(state: EndState, service: Change) -> list[Rollout]:
    """The release's workloads whose pods it sends requests to afterwards."""
    running = (each for each in state.rollouts_in(service.identity.namespace) if each.wanted)
    return [it for it in _selected_after(service, running) if not _lacks_port(service, it.change)]


def has_other_pods(state: EndState, service: Change) -> bool:
    """Whether it selects ready pods that are not the release's, such as an operator's."""
    return any(
        is_ready(pod) and _selects(service.after, pod) and workload_of(pod) not in state.rollouts
        for pod in state.facts.pods.get(service.identity.namespace, ())
    )


def _selected_after(service: Change, rollouts: Iterable[Rollout]) -> list[Rollout]:
    selector = selector_of(service.after or {})
    return [
        each
        for each in (rollouts if selector else ())
        if any(labels and selects(selector, labels) for labels in each.pod_labels_after)
    ]


def _is_meant_for(service: Change, workload: Change) -> bool:
    return _selects(service.target, template_of(workload.target)) or _selects(
        service.last_good, template_of(workload.last_good)
    )


def _selects(service: Json | None, pod: Json) -> bool:
    selector = selector_of(service or {})
    labels = label_pairs(labels_of(pod))
    return bool(selector and labels) and selects(selector, labels)


def _lacks_port(service: Change, workload: Change) -> bool:
    """Only a name that some version of the workload has counts: a sidecar may bring others."""
    wanted = {value_at(port, ("targetPort",)) for port in items(service.after, "spec", "ports")}
    versions = (workload.before, workload.target, workload.last_good)
    known = set().union(*map(_port_names, versions))
    return bool(wanted) and wanted <= known - _port_names(workload.after)


def _port_names(workload: Json | None) -> set[str]:
    ports = (port for it in containers_of(template_of(workload)) for port in items(it, "ports"))
    return {str(name) for port in ports if (name := mapping(port).get("name"))}
