"""After a run: where the cluster is not as the plan showed it. Names fields, and never a value."""

import logging
from collections.abc import Iterator
from functools import cache, partial
from typing import Any

from recovery.execution.run import Run, ticks
from recovery.goals.registry import kind_of_plan
from recovery.models import StepState
from recovery.steps.approved import FOLLOWING_MANAGERS, who_changed
from recovery.steps.restart import RESTARTED_AT
from recovery.steps.shown import ShownObject, ShownPods
from recovery.steps.wait import Wait
from releases.compare.drift import REPLICAS
from releases.compare.restoring import stable_state
from releases.kube.builtin import PODS
from releases.kube.client import KubeError
from releases.kube.fields import Path, differences, restored, value_at
from releases.kube.identity import Json
from releases.kube.managed import owners
from releases.kube.quantity import same_amount
from releases.workloads import kinds
from releases.workloads.judge import Condition
from releases.workloads.pods import Pod

logger = logging.getLogger(__name__)

_MOST_PODS_NAMED = 10
# The pods of a removed ReplicaSet are deleted a moment after it.
_DELETION_LAG_SECONDS = 5


def with_deviations(run: Run, outcome: Json) -> Json:
    """`outcome` has what was observed. This never fails the plan."""
    found = list(_of_condition(run, outcome))
    try:
        found += _of_cluster(run)
    except Exception as error:
        if not isinstance(error, KubeError):
            logger.exception("A plan's result could not be compared", extra={"plan": run.plan.pk})
        found.append("Refloat could not read the cluster to compare it with what the plan showed.")
    return outcome | {"deviations": found}


def _of_condition(run: Run, outcome: Json) -> Iterator[str]:
    predicted, observed = outcome.get("condition"), outcome.get("observed")
    is_known = {predicted, observed}.isdisjoint({None, Condition.UNKNOWN})
    is_measure = not run.plan.error and not kind_of_plan(run.plan).result
    if is_measure and is_known and predicted != observed:
        yield f"The plan said that the release would be {predicted}, but it is {observed}."


def _of_cluster(run: Run) -> Iterator[str]:
    steps = list(zip(run.plan.steps.all(), run.script.steps, strict=True))
    # Of a plan that stopped, only what it got through.
    undone = {
        step.identity
        for row, step in steps
        if row.state != StepState.SUCCEEDED and not isinstance(step, Wait)
    }
    awaited = {
        step.identity
        for row, step in steps
        if row.state == StepState.SUCCEEDED and isinstance(step, Wait)
    }
    for shown in run.script.shown.objects:
        if shown.identity not in undone:
            yield from _of_object(run, shown)
    shown_pods = [
        each
        for each in run.script.shown.pods
        if not run.plan.error and kinds.kind_of(each.workload) not in kinds.RUN_TO_COMPLETION
    ]
    found: list[str] = []
    for _ in ticks(_DELETION_LAG_SECONDS):
        pods_in, found = cache(partial(_active_pods, run)), []
        for each in shown_pods:
            name = each.workload
            own = [pod for pod in pods_in(name.namespace) if pod.workload == name]
            found += _of_pods(run, each, own, was_awaited=name in awaited)
        if not found:
            break
    yield from found


def _of_object(run: Run, shown: ShownObject) -> Iterator[str]:
    name, live = shown.identity, run.read(shown.api.path_of(shown.identity))
    is_there = live is not None and "deletionTimestamp" not in live["metadata"]
    if shown.state is None:
        if live and is_there and live["metadata"]["uid"] == shown.uid:
            yield f"{name} was to be deleted, but it is still there."
    elif live and is_there:
        now = stable_state(live, shown.state)
        if value_at(shown.state, REPLICAS) is not None:
            now = restored(now, live, [REPLICAS])
        if name.key in run.plan.choices.get("restart", ()):
            now = restored(now, shown.state, [RESTARTED_AT])
        paths = [it for it in differences(shown.state, now) if _deviates(run, shown, live, it)]
        if paths:
            yield f"{name} is not as the plan showed it: {who_changed(live, paths)}."
    # A Job may remove itself.
    elif kinds.kind_of(name) not in kinds.RUN_TO_COMPLETION:
        yield f"{name} does not exist, although the plan showed it."


def _deviates(run: Run, shown: ShownObject, live: Json, path: Path) -> bool:
    wanted, found, entries = value_at(shown.state, path), value_at(live, path), owners(live, path)
    managers = {each["manager"] for each in entries} - FOLLOWING_MANAGERS
    if path == REPLICAS:
        return not any(each.get("subresource") == "scale" for each in entries)
    if wanted:
        return shown.has_defaults or not _covers(wanted, found)
    # What the plan showed as unset may be filled by the server or a controller, but not by hand.
    by_hand = any(each.startswith("kubectl") for each in managers)
    by_plan = shown.has_defaults and wanted is not None and run.comparer.style.manager in managers
    return bool(found) and (by_hand or by_plan)


def _covers(document: Any, live: Any) -> bool:
    """Whether `live` has all that `document` says, whatever the server added."""
    if isinstance(document, dict) and isinstance(live, dict):
        return all(not it or _covers(it, live.get(key)) for key, it in document.items())
    if isinstance(document, list) and isinstance(live, list):
        return all(any(_covers(each, item) for item in live) for each in document)
    return bool(document == live or same_amount(document, live))


def _active_pods(run: Run, namespace: str) -> list[Pod]:
    pods = map(Pod.of, run.client.items(PODS.collection(namespace)))
    return [pod for pod in pods if pod.is_active]


def _of_pods(run: Run, shown: ShownPods, pods: list[Pod], *, was_awaited: bool) -> Iterator[str]:
    """Pods also come and go between a proposal and its run, so only those that started during
    the run count as its doing."""
    assert run.plan.started_at is not None
    began, uids = run.plan.started_at.replace(microsecond=0), {it.uid for it in pods}
    new = [
        pod
        for pod in pods
        if pod.uid not in shown.kept | shown.replaced and (pod.created_at or began) >= began
    ]
    gone = [name for uid, name in shown.kept.items() if uid not in uids]
    if gone and len(new) > shown.new:
        yield f"Pods of {shown.workload} were replaced unannounced: {_listed(gone)}."
    # An edit can lead back to the template of pods that still run, and those then stay.
    stayed = [name for uid, name in shown.replaced.items() if uid in uids]
    if was_awaited and stayed and not run.script.subject.target.is_user_supplied:
        yield f"Pods of {shown.workload} were to be replaced, but still run: {_listed(stayed)}."


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_PODS_NAMED
    return ", ".join(names[:_MOST_PODS_NAMED]) + f" and {more} more" * (more > 0)
