"""After the last step: whether the release serves, and what still differs from the target."""

import logging
import time
from dataclasses import replace

from recovery.execution.run import Run
from recovery.goals.registry import kind_of_plan
from recovery.predict.applying import expected_after
from recovery.predict.changes import Changes, Fate
from recovery.steps.actions import Action
from releases.compare.comparer import Comparer
from releases.compare.result import Comparison
from releases.compare.snapshot import expected_now, read_snapshot
from releases.compare.still_differs import differences_in
from releases.compare.target import Origin
from releases.kube.client import KubeError
from releases.kube.identity import Identity, Json
from releases.workloads.expected import from_text
from releases.workloads.judge import (
    NOT_INSTALLED,
    NOT_READ,
    UNINSTALLED,
    Condition,
    Health,
    health_of,
    judge,
)
from releases.workloads.snapshot import Unread

logger = logging.getLogger(__name__)

# Endpoints follow a Service's new selector a moment later.
SETTLE_SECONDS = 10
_WORST_FIRST = list(Condition)
_FATES: dict[str, Fate] = {Action.ABANDON: Fate.ABANDONED, Action.PRUNE: Fate.DELETED}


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


def _with_observed(outcome: Json, health: Health, differences: list[str]) -> Json:
    return outcome | {
        "observed": health.condition.value,
        "observed_reason": health.reason,
        "differences": differences,
    }


def _observe(run: Run) -> tuple[Health, list[str]]:
    plan, subject = run.plan, run.script.subject
    # Whoever can read the plan reads this too, so it names nothing outside these.
    scopes = {subject.namespace, *plan.writes_in}
    actions = plan.choices["actions"]

    def was_seen(identity: Identity) -> bool:
        """By the proposer: what is hidden from them has to be abandoned."""
        return identity.namespace in scopes or identity.key not in actions

    comparer = Comparer(run.client, subject, may_see=was_seen)
    is_applied = not plan.error and kind_of_plan(plan).writes_revision
    if not is_applied and not subject.base:
        return NOT_INSTALLED, []
    predicted = _WORST_FIRST.index(Condition(plan.outcome.get("condition", Condition.DOWN)))
    deadline, pause = time.monotonic() + SETTLE_SECONDS, 0.2
    while True:
        comparison = comparer.compare()
        health = _health(run, comparison, scopes, is_applied=is_applied)
        if not is_applied:
            return health, []
        as_predicted = _WORST_FIRST.index(health.condition) >= predicted
        if as_predicted or health.condition == Condition.UNKNOWN or time.monotonic() > deadline:
            # An undo aims only at the objects that it has backups of.
            is_undo = comparison.target.origin == Origin.BACKUPS
            shown = (it for it in comparison.resources if it.identity.namespace in scopes)
            relevant = tuple(it for it in shown if it.key in actions or not is_undo)
            return health, differences_in(replace(comparison, resources=relevant))
        run.sleep(pause := pause * 2)


def _health(run: Run, comparison: Comparison, scopes: set[str], *, is_applied: bool) -> Health:
    plan, changes = run.plan, Changes(comparison)
    if is_applied:
        row = run.cluster.releases.filter(namespace=plan.namespace, name=plan.name).first()
        fates = (
            _FATES.get(plan.choices["actions"].get(it.key), Fate.UNCHANGED)
            for it in comparison.resources
        )
        left = (
            changes.of(it, fate, it.live)
            for it, fate in zip(comparison.resources, fates, strict=True)
        )
        expected = expected_after(left, from_text(row.expected if row else ""))
    else:
        expected = expected_now(comparison.subject)
    snapshot = read_snapshot(run.client, comparison, expected)
    unconfirmed = {
        step.identity: Unread(row.result)
        for row, step in zip(plan.steps.all(), run.script.steps, strict=True)
        if step.identity and row.notes.get("unchecked")
    }
    health = judge(replace(snapshot, unread={**snapshot.unread, **unconfirmed}))
    return health_of(health.problems, scopes) if health.problems else health
