"""The revision that a plan records, for every kind of plan. Pure."""

from recovery.choices.choices import Choices
from recovery.planning.inputs import PlanInputs, StoredRevision
from recovery.steps.actions import Action, Direction
from recovery.steps.open_record import OpenRecord

_TIMES = ("createdAt", "modifiedAt")
# k3s runs its Job again unless the newest record has the hash of its present configuration.
_OF_CONTROLLER = "helmcharts.helm.cattle.io/"


def opening_step(inputs: PlanInputs, choices: Choices) -> OpenRecord:
    """Its chart, values and hooks are those of the target's record."""
    goal, comparison = inputs.goal, inputs.compared.comparison
    # A first install has no record to copy the metadata from.
    newest = inputs.newest or StoredRevision(0, "", "")
    target = inputs.target or newest
    remarks = []
    for resource in comparison.resources:
        if choices.action(resource) == Action.ABANDON:
            remarks.append(f"abandoned {resource.identity}")
        elif paths := choices.unapplied(resource):
            remarks.append(f"kept {', '.join(paths)} of {resource.identity}")
    remarks += [f"skipped hook {name}" for name in choices.skip_hooks]
    operation = "rollback" if goal.direction == Direction.BACK else "upgrade"
    schedule = inputs.schedule
    hooks = [each for each in (*schedule.pre, *schedule.post) if not each.spent]
    awaited = {each.index for each in hooks if each.underway}
    return OpenRecord(
        revision=inputs.next_revision,
        manifest=goal.manifest(comparison, choices),
        status=f"pending-{operation if comparison.subject.base else 'install'}",
        summary="; ".join([goal.description, *remarks]),
        server_side=comparison.style.server_side,
        hooks_done=schedule.done,
        hooks_due=tuple(sorted({each.index for each in hooks} - awaited)),
        labels=_labels(target, newest),
        annotations=dict(target.annotations),
        # The newest record's owner is the one that exists now.
        owner_references=newest.owner_references or target.owner_references,
    )


def _labels(target: StoredRevision, newest: StoredRevision) -> dict[str, str]:
    """The target's, as in Helm's rollback. But a controller's own stay as they are now."""
    current = {key: it for key, it in newest.labels.items() if key.startswith(_OF_CONTROLLER)}
    return {key: it for key, it in target.labels.items() if key not in _TIMES} | current
