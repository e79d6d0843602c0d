"""Does each Service that has pods now, or is meant to have them, select any afterwards?"""

from collections.abc import Iterator

from recovery.predict.changes import Change
from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.rollouts import Rollout
from recovery.predict.state import EndState
from releases.workloads import kinds
from releases.workloads.objects import Service
from releases.workloads.selectors import Selector
from releases.workloads.templates import PodTemplate


def check(state: EndState) -> Iterator[Finding]:
    for service in state.of_kind(kinds.SERVICE):
        name, selector = service.identity, Selector.of_service(service.after)
        if not selector or name.namespace not in state.snapshot.pods:
            continue
        if serving_workloads(state, service) or has_other_pods(state, service):
            continue
        pods = state.snapshot.pods_matching(name.namespace, Selector.of_service(service.before))
        serves_now = any(pod.is_ready for pod in pods)
        selected = [it for it in state.selected_by(service) if it.change.kind != kinds.JOB]
        scaled_down = selected and not any(each.wanted for each in selected)
        if scaled_down and not serves_now:
            continue
        rollouts = (it for it in state.rollouts_in(name.namespace) if it.change.kind != kinds.JOB)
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
    selected = state.selected_by(service)
    return [each for each in selected if each.wanted and not _lacks_port(service, each.change)]


def has_other_pods(state: EndState, service: Change) -> bool:
    """Whether it selects ready pods of none of the release's workloads, such as an operator's."""
    pods = state.snapshot.pods_matching(
        service.identity.namespace, Selector.of_service(service.after)
    )
    return any(pod.is_ready and pod.workload not in state.rollouts for pod in pods)


def _is_meant_for(service: Change, workload: Change) -> bool:
    pairs = ((service.target, workload.target), (service.last_good, workload.last_good))
    return any(
        (selector := Selector.of_service(one)) and selector.matches(PodTemplate.of(other).labels)
        for one, other in pairs
    )


def _lacks_port(service: Change, workload: Change) -> bool:
    """Only a name that some version of the workload has counts: a sidecar may bring others."""
    wanted = service.new.target_ports if isinstance(service.new, Service) else frozenset()
    versions = (workload.before, workload.target, workload.last_good)
    known = {
        port for each in versions for port in PodTemplate.of(each).ports if not port.isdecimal()
    }
    return bool(wanted) and wanted <= known - workload.template_after.ports
