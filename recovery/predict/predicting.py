"""Runs every rule on the end state, and says what condition the release is in then. Pure."""

from collections.abc import Collection, Iterable, Iterator

from recovery.predict.changes import Change, Fate
from recovery.predict.podspec import CLAIM, mapping
from recovery.predict.result import Finding, Outcome, Rule, Severity
from recovery.predict.rollouts import ROLLING
from recovery.predict.rules import data, failing, pods, replacement, traffic
from recovery.predict.state import EndState
from recovery.predict.strategy import replicas_of
from recovery.steps import kinds
from releases.kube.fields import with_value
from releases.kube.identity import Identity, Json
from releases.live.condition import Condition, LiveState, condition_of


def predict(state: EndState, more: Iterable[Finding] = ()) -> Outcome:
    findings = list(pods.check(state))
    findings += failing.check(state, _affected(findings))
    blocked = _affected(findings)
    findings += [
        *data.terminating_claims(state),
        *data.swapped_volumes(state),
        *data.changed_credentials(state),
        *replacement.missing_successors(state, blocked),
        *replacement.broken_references(state, blocked),
        *traffic.check(state),
        *more,
    ]
    ordered = sorted(dict.fromkeys(findings), key=_rank)
    return Outcome(state.facts.now, _condition(state, blocked), tuple(ordered))


def _affected(findings: list[Finding]) -> set[Identity]:
    return {each.resource for each in findings if each.severity != Severity.UNCHECKED}


def _rank(finding: Finding) -> tuple[int, int]:
    return list(Severity).index(finding.severity), list(Rule).index(finding.rule)


def _condition(state: EndState, blocked: Collection[Identity]) -> LiveState:
    """By the same function that judges a live release, given the status that is predicted."""
    remaining = [each for each in state.changes if each.after is not None]
    objects = [_with_status(state, each, each.identity in blocked) for each in remaining]
    claims = (it for name, it in state.facts.objects.items() if it and name.kind == CLAIM[1])
    slices = (it for each in state.of_kind(kinds.SERVICE) for it in _slices(state, each, blocked))
    missing = [each.target for each in state.changes if each.target and each.stays_missing]
    predicted = condition_of(
        manifests=[objects + missing], live=[*claims, *objects, *slices], namespace=state.namespace
    )
    unread = [each for each in state.of_kind(*ROLLING) if each.identity not in state.rollouts]
    if unread and predicted.condition == Condition.SERVING:
        return LiveState(Condition.UNKNOWN, "Some of its workloads could not be checked.")
    return predicted


def _with_status(state: EndState, change: Change, is_blocked: bool) -> Json:
    after = change.after
    assert after is not None
    if change.kind == CLAIM:
        # A Pending claim may only be waiting for its first pod.
        is_pending = mapping(after, "status").get("phase", "Pending") == "Pending"
        return after | {"status": {"phase": "Bound"}} if is_pending else after
    if change.kind not in ROLLING:
        return after if is_blocked else after | {"status": {}}
    if not change.is_written and (is_blocked or change.fate == Fate.ABANDONED):
        return after
    wanted = replicas_of(
        change.before if change.kind == kinds.DAEMON_SET and change.before else after
    )
    rollout = state.rollouts.get(change.identity)
    ready = updated = rollout.wanted if rollout else wanted
    if rollout and is_blocked:
        ready, updated = rollout.ready_if_blocked, len(rollout.kept)
    status = {
        "observedGeneration": 1,
        **dict.fromkeys(("replicas", "desiredNumberScheduled"), wanted),
        **dict.fromkeys(("updatedReplicas", "updatedNumberScheduled"), updated),
        **dict.fromkeys(("readyReplicas", "availableReplicas"), ready),
        **dict.fromkeys(("numberReady", "numberAvailable"), ready),
    }
    settled: Json = with_value(after, ("metadata", "generation"), 1)
    return settled | {"status": status}


def _slices(state: EndState, service: Change, blocked: Collection[Identity]) -> Iterator[Json]:
    name = service.identity
    ready = (
        each.ready_if_blocked if each.identity in blocked else each.wanted
        for each in traffic.serving_workloads(state, service)
    )
    unread = name.namespace not in state.facts.pods
    if unread or any(ready) or traffic.has_other_pods(state, service):
        labels = {"kubernetes.io/service-name": name.name}
        yield {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"name": name.name, "namespace": name.namespace, "labels": labels},
            "endpoints": [{"conditions": {"ready": True}}],
            "ports": mapping(service.after, "spec").get("ports"),
        }
