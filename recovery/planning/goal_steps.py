"""The steps between the hooks, and the last one, as the kind of plan needs them. Pure."""

from collections.abc import Collection

from access.refusals import BadInput
from recovery.choices.choices import Choices
from recovery.planning.chosen import end_state
from recovery.planning.inputs import PlanInputs
from recovery.planning.restarting import with_restarts
from recovery.planning.sequence import adoption_steps, resource_steps
from recovery.predict.room import pruned_first
from recovery.steps.actions import Action
from recovery.steps.base import StepSpec
from recovery.steps.close_record import CloseRecord
from recovery.steps.create import Create
from recovery.steps.delete_records import DeleteRecords
from recovery.steps.patch import Patch
from recovery.steps.prune import Prune
from recovery.steps.recreate import Recreate
from recovery.steps.restart_pods import RestartPods
from recovery.steps.restore_ownership import RestoreOwnership
from recovery.steps.retire_replica_sets import RetireReplicaSets
from recovery.steps.wait import Wait
from recovery.steps.wait_for_containers import WaitForContainers
from releases.helm.order import uninstall_rank
from releases.kube.identity import Identity
from releases.workloads import kinds

_WRITING = (Action.PATCH, Action.RECREATE, Action.CREATE)


def steps_between_hooks(inputs: PlanInputs, choices: Choices) -> list[StepSpec]:
    comparison = inputs.compared.comparison
    if not inputs.goal.writes_revision:
        return adoption_steps(comparison, choices)
    if inputs.goal.removes_release:
        return _removal_steps(inputs, choices)
    recipes, first = inputs.chosen_recipes(choices), pruned_first(end_state(inputs, choices))
    steps = resource_steps(comparison, choices, recipes, inputs.with_orphans, first)
    steps = _with_earlier_managers(steps, inputs, choices)
    return with_restarts(steps, comparison, choices.restart)


def last_step(inputs: PlanInputs) -> StepSpec:
    kind = DeleteRecords if inputs.goal.removes_release else CloseRecord
    return kind(revision=inputs.next_revision)


def without_futile_waits(
    steps: list[StepSpec], cannot_start: Collection[Identity]
) -> list[StepSpec]:
    """A person has confirmed that the new pods of these workloads cannot start. Their old
    ReplicaSets stay, since those may be all that serves."""
    futile = (Wait, WaitForContainers, RetireReplicaSets, RestartPods)
    kept: list[StepSpec] = []
    skipped = None
    for step in steps:
        if isinstance(step, futile) and step.identity in cannot_start:
            skipped = step.identity
            continue
        is_write = isinstance(step, Patch | Recreate)
        if skipped and is_write and step.identity and kinds.kind_of(step.identity) == kinds.SERVICE:
            raise BadInput(
                f"{step.identity} would switch to the new pods of {skipped}, which cannot start. "
                "Fix what stops them, or abandon that Service."
            )
        kept.append(step)
    return kept


def _removal_steps(inputs: PlanInputs, choices: Choices) -> list[StepSpec]:
    resources = inputs.compared.comparison.resources
    return [
        # A finalizer's controller may be part of the release, and must outlive it.
        Prune.on(each, makes_room=bool(each.live["metadata"].get("finalizers")))
        for each in sorted(resources, key=lambda each: uninstall_rank(each.identity.kind))
        if each.live and choices.action(each) == Action.PRUNE
    ]


def _with_earlier_managers(
    steps: list[StepSpec], inputs: PlanInputs, choices: Choices
) -> list[StepSpec]:
    comparison, written = inputs.compared.comparison, {it.identity for it in steps if it.writes}
    restoring = [
        RestoreOwnership.on(each, entries=entries)
        for each in comparison.resources
        if comparison.style.server_side
        and each.identity in written
        and choices.action(each) in _WRITING
        and (entries := inputs.goal.earlier_managers(each.identity))
    ]
    # Before the last waits, one of which may fail.
    writes = (at for at, it in enumerate(steps, 1) if isinstance(it, Patch | Create | Recreate))
    last = max(writes, default=0)
    return [*steps[:last], *restoring, *steps[last:]]
