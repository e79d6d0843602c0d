"""After the last step: whether the release serves, and what still differs from the target."""

import logging
import time
from dataclasses import replace

from recovery.execution.run import Run
from recovery.goals.registry import kind_of_plan
from recovery.planning.chosen import UNINSTALLED
from recovery.predict.facts import NOT_READ
from recovery.predict.observing import condition_after, condition_now, differences_in
from recovery.predict.restarts import recent_crash, running_pods
from recovery.predict.rollouts import ROLLING
from recovery.steps import kinds
from recovery.steps.actions import Action
from releases.compare.comparer import Comparer
from releases.compare.result import Comparison
from releases.compare.target import Origin
from releases.kube.client import KubeError
from releases.kube.identity import Json
from releases.live.condition import Condition, LiveState

logger = logging.getLogger(__name__)

# Endpoints follow a Service's new selector a moment later.
SETTLE_SECONDS = 10
_WORST_FIRST = list(Condition)


def observed_outcome(run: Run) -> Json:
    """The plan's `outcome` with what is observed now. It never fails the plan."""
    plan = run.plan
    if kind_of_plan(plan).removes_release and not plan.error:
        return _with_observed(plan.outcome, UNINSTALLED, [])
    try:
        return _with_observed(plan.outcome, *_observe(run))
    except Exception as error:
        if not isinstance(error, KubeError):
            logger.exception("A plan's result could not be observed", extra={"plan": plan.pk})
        return _with_observed(plan.outcome, NOT_READ, [])


def _with_observed(outcome: Json, state: LiveState, differences: list[str]) -> Json:
    return outcome | {
        "observed": state.condition.value,
        "observed_reason": state.reason,
        "differences": differences,
    }


def _observe(run: Run) -> tuple[LiveState, list[str]]:
    plan = run.plan
    # Whoever can read the plan reads this too.
    scopes = {run.script.subject.namespace, *plan.scopes.values_list("namespace", flat=True)}
    comparer = Comparer(run.client, run.script.subject, may_see=lambda it: it.namespace in scopes)
    comparison = comparer.compare()
    if plan.error or not kind_of_plan(plan).writes_revision:
        return condition_now(run.client, comparison), []
    abandoned = [key for key, it in plan.choices["actions"].items() if it == Action.ABANDON]
    predicted = _WORST_FIRST.index(Condition(plan.outcome.get("condition", Condition.DOWN)))
    deadline, pause = time.monotonic() + SETTLE_SECONDS, 0.2
    while True:
        state = _less_crashes(run, comparison, condition_after(run.client, comparison, abandoned))
        as_predicted = _WORST_FIRST.index(state.condition) >= predicted
        if as_predicted or state.condition == Condition.UNKNOWN or time.monotonic() > deadline:
            return state, differences_in(_relevant(run, comparison))
        run.sleep(pause := pause * 2)
        comparison = comparer.compare()


def _relevant(run: Run, comparison: Comparison) -> Comparison:
    """An undo aims only at the objects that it has backups of."""
    if comparison.target.origin != Origin.BACKUPS:
        return comparison
    chosen = run.plan.choices["actions"]
    return replace(
        comparison, resources=tuple(it for it in comparison.resources if it.key in chosen)
    )


def _less_crashes(run: Run, comparison: Comparison, state: LiveState) -> LiveState:
    for each in comparison.resources if state.condition == Condition.SERVING else ():
        is_workload = kinds.kind_of(each.identity) in ROLLING
        if is_workload and each.live and (why := recent_crash(running_pods(run.client, each.live))):
            return replace(state, condition=Condition.DEGRADED, reason=why)
    return state
