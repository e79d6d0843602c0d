"""What a plan that has ended did to the cluster, read from its steps and its backups."""

from collections.abc import Mapping
from dataclasses import dataclass

from access.refusals import Conflict
from recovery.models import Plan, StepState
from recovery.steps.adopt import Adopt
from recovery.steps.base import StepSpec
from recovery.steps.create import Create
from recovery.steps.delete_records import DeleteRecords
from recovery.steps.open_record import OpenRecord
from recovery.steps.patch import Patch
from recovery.steps.prune import Prune
from recovery.steps.recreate import Recreate
from recovery.steps.restart import Restart
from recovery.steps.run_hook import RunHook
from recovery.stored.backups import backed_up
from recovery.stored.script import Script, UnreadableScript
from releases.compare.result import Subject
from releases.kube.identity import Identity, Json
from releases.workloads import kinds


@dataclass(frozen=True, repr=False)
class PastChanges:
    # The release as it was before the plan.
    subject: Subject
    # The manifest that the plan recorded.
    manifest: str
    # Each object as it was before the plan's first write to it.
    backups: Mapping[Identity, Json]
    created: frozenset[Identity]
    adopted: frozenset[Identity]
    restarted: frozenset[Identity]
    # What no backup brings back, as clauses.
    lasting: tuple[str, ...]


def past_changes(plan: Plan) -> PastChanges:
    try:
        script = Script.unsealed(bytes(plan.script))
    except UnreadableScript as unreadable:
        raise Conflict(f"Plan {plan.pk} cannot be read. {unreadable}") from None
    backups: dict[Identity, Json] = {}
    created, adopted, restarted, lasting = set(), set(), set(), []
    for row, step in zip(plan.steps.all(), script.steps, strict=True):
        if row.started_at is None:
            continue
        if isinstance(step, Patch | Prune | Recreate | Adopt):
            if backup := backed_up(plan, step.before.uid):
                backups.setdefault(step.identity, backup)
            elif script.format == 1 and isinstance(step, Patch) and row.state != StepState.FAILED:
                raise Conflict(
                    f"Plan {plan.pk} ran before Refloat backed up what it patches, so there is no "
                    f"backup of {step.identity}. Go back to a revision instead."
                )
        if isinstance(step, Adopt) and step.identity in backups:
            adopted.add(step.identity)
        if isinstance(step, Create) and "creating_since" in row.notes:
            created.add(step.identity)
        if isinstance(step, Restart):
            restarted.add(step.identity)
        if clause := _lasting(step):
            lasting.append(clause)
    if not backups and not created:
        what = f"did nothing that can be undone: {'; '.join(lasting)}"
        raise Conflict(
            f"Plan {plan.pk} {what}. Go back to a revision instead."
            if lasting
            else f"Plan {plan.pk} changed no resource, so there is nothing to undo."
        )
    manifest = next(each.manifest for each in script.steps if isinstance(each, OpenRecord))
    return PastChanges(
        script.subject,
        manifest,
        backups,
        frozenset(created),
        frozenset(adopted),
        frozenset(restarted),
        tuple(lasting),
    )


def _lasting(step: StepSpec) -> str:
    if isinstance(step, RunHook):
        return f"the {step.event} hook {step.identity} ran"
    if isinstance(step, Create | Recreate):
        return f"{step.identity} ran" if kinds.kind_of(step.identity) == kinds.JOB else ""
    if isinstance(step, Restart):
        return f"the pods of {step.identity} were restarted"
    if isinstance(step, DeleteRecords):
        return "the release's history was deleted, so it starts again at revision 1"
    if step.irreversible and not isinstance(step, Prune):
        return f'the step "{step.description}"'
    return ""
