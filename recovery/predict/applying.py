"""The snapshot of a release once a plan has run. Pure."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from recovery.predict.changes import Change, Fate
from recovery.predict.fixes import definition_change
from recovery.predict.rules import traffic
from recovery.predict.state import EndState
from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.expected import expected_in
from releases.workloads.objects import Claim, Object, Service, Workload
from releases.workloads.readiness import READY, Readiness
from releases.workloads.snapshot import Expected, Snapshot, Unread

_UNFINISHED = Readiness(ready=False, reason="its new pods do not start")


def expected_after(changes: Iterable[Change], before: Iterable[Expected]) -> tuple[Expected, ...]:
    """All of the target, less what is abandoned. But to abandon a workload that the release used
    to run does not make it serve."""
    documents = {
        each.identity: body
        for each in changes
        if (body := _recorded(each)) is not None and each.fate != Fate.DELETED
    }
    return expected_in([documents], before)


def apply(state: EndState, blocked: Collection[Identity]) -> Snapshot:
    """`blocked`: what does not become ready. Everything else that the plan waits for does."""
    now = state.snapshot
    if not state.changes:
        return now
    # What an operator runs follows its custom resource, in a way that only the operator knows.
    written = {each.identity for each in state.changes if each.changes_content}
    objects = {
        it: each for it, each in now.objects.items() if written.isdisjoint(now.owners_of(it))
    }
    unread = {it: why for it, why in now.unread.items() if not definition_change(state, it)}
    for change in state.changes:
        if not change.unread:
            objects[change.identity] = change.new and _settled(state, change, change.new, blocked)
        if change.kind in kinds.ROLLING and change.new and change.identity not in state.rollouts:
            unread[change.identity] = Unread("Some of its workloads could not be checked.")
    for each in state.of_kind(*kinds.ROLLING):
        # A Pending claim may only be waiting for its first pod.
        for name in each.new.claims if isinstance(each.new, Workload) else ():
            claim = objects.get(name)
            if (
                isinstance(claim, Claim)
                and claim.phase == "Pending"
                and each.identity not in blocked
            ):
                objects[name] = replace(claim, phase="Bound")
    endpoints = {
        each.identity: _has_endpoints(state, each, blocked)
        for each in state.changes
        if isinstance(each.new, Service)
        and each.new.selector
        and each.identity.namespace in now.pods
    }
    operated = {it.namespace or state.namespace for it in written if kinds.is_custom(it)}
    for each in state.of_kind(kinds.SERVICE):
        name = each.identity
        is_empty = endpoints.get(name) is False and name.namespace in operated
        if is_empty and not traffic.serving_workloads(state, each):
            # Only the operator knows which pods it starts.
            del endpoints[name]
    expected = expected_after(state.changes, now.expected)
    return Snapshot(
        namespace=state.namespace,
        expected=expected,
        objects=objects,
        unread=unread,
        endpoints=endpoints,
    )


def _recorded(change: Change) -> dict[str, object] | None:
    if change.fate != Fate.ABANDONED or change.stays_missing:
        return change.target or change.after
    return change.after if change.target else None


def _settled(
    state: EndState, change: Change, after: Object, blocked: Collection[Identity]
) -> Object:
    is_blocked = change.identity in blocked
    if not change.is_written and (is_blocked or change.fate == Fate.ABANDONED):
        return after
    if not isinstance(after, Workload) or after.kind not in kinds.ROLLING:
        return after if is_blocked else replace(after, readiness=READY)
    rollout = state.rollouts.get(change.identity)
    wanted = ready = updated = rollout.wanted if rollout else after.wanted
    if rollout and is_blocked:
        ready, updated = rollout.ready_if_blocked, len(rollout.kept)
    wanted += len(rollout.stranded) if rollout else 0
    return replace(
        after,
        wanted=wanted,
        ready=ready,
        updated=updated,
        has_old_pods=is_blocked and updated < wanted,
        readiness=READY if ready == updated == wanted else _UNFINISHED,
    )


def _has_endpoints(state: EndState, service: Change, blocked: Collection[Identity]) -> bool:
    ready = (
        each.ready_if_blocked if each.identity in blocked else each.wanted
        for each in traffic.serving_workloads(state, service)
    )
    return any(ready) or traffic.has_other_pods(state, service)
