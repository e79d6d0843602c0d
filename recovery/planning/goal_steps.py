"""The steps between the hooks, and the last one, as the kind of plan needs them. Pure."""

from recovery.choices.choices import Choices
from recovery.planning.chosen import end_state
from recovery.planning.inputs import PlanInputs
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
from recovery.steps.restore_ownership import RestoreOwnership
from releases.helm.order import install_rank

_WRITING = (Action.PATCH, Action.RECREATE, Action.CREATE)


def steps_between_hooks(inputs: PlanInputs, choices: Choices) -> list[StepSpec]:
    comparison = inputs.compared.comparison
    if not inputs.goal.writes_revision:
        return adoption_steps(comparison, choices)
    if inputs.goal.removes_release:
        return _removal_steps(inputs, choices)
    recipes, first = inputs.chosen_recipes(choices), pruned_first(end_state(inputs, choices))
    steps = resource_steps(comparison, choices, recipes, inputs.with_orphans, first)
    return _with_earlier_managers(steps, inputs, choices)


def last_step(inputs: PlanInputs) -> StepSpec:
    kind = DeleteRecords if inputs.goal.removes_release else CloseRecord
    return kind(revision=inputs.next_revision)


def _removal_steps(inputs: PlanInputs, choices: Choices) -> list[StepSpec]:
    resources = inputs.compared.comparison.resources
    in_install_order = sorted(resources, key=lambda each: install_rank(each.identity.kind))
    return [
        # A finalizer's controller may be part of the release, and must outlive it.
        Prune.on(each, makes_room=bool(each.live["metadata"].get("finalizers")))
        for each in reversed(in_install_order)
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
