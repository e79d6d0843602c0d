"""Works out a plan's fix when it is proposed."""

from audit.keyring import seal
from recovery.models import Plan
from recovery.planning.inputs import PlanInputs
from releases.fixes.difference import ChangedField, difference_of, field_named
from releases.fixes.tracking import deployed_by_source, difference_in, fixes_of
from releases.helm.record import Record
from releases.masking.hiding import redact
from releases.masking.secrets import secrets_of
from releases.masking.values import ManifestText
from releases.models import Fix, Release
from releases.rendering.pairing import parts_of


def fix_for(plan: Plan, inputs: PlanInputs, release: Release | None) -> Fix | None:
    """Not yet saved, and without its plan's id. None if the source needs no change."""
    goal = inputs.goal
    planned = goal.subject.target.record
    row = deployed_by_source(release.loaded_history.values()) if release else None
    if row is None or planned is None or goal.removes_release or not goal.writes_revision:
        return None
    if goal.subject.target.is_revision(row.number):
        return None
    source = (
        next((it for it in goal.subject.base if it.version == row.number), None) or row.record()
    )
    secrets = secrets_of([source, planned])
    # Anyone who sees the release sees its fix, so only its own namespace makes a value public.
    texts = []
    for record in (source, planned):
        parts = parts_of(record, goal.subject.namespace)
        own = [it.body for it in parts if it.namespace == goal.subject.namespace]
        texts.append(ManifestText([it.body for it in parts], own, secrets))
    found = difference_of(source, planned, texts, _edited_fields(plan, inputs, source))
    if not found:
        return None
    return Fix(
        cluster=plan.cluster,
        namespace=plan.namespace,
        name=plan.name,
        lines=[
            line if line.startswith("Set ") else redact(line, [source, planned])
            for line in found.lines()
        ][:200],
        snippet=found.snippet(),
        payload=seal(found.model_dump_json().encode()),
    )


def _edited_fields(plan: Plan, inputs: PlanInputs, source: Record) -> list[ChangedField]:
    """This plan's, and those of the plan that wrote its target."""
    earlier = fixes_of(plan.ref).filter(
        plan__in=Plan.objects.filter(revision=plan.target).values("pk")
    )
    fields = [it for fix in earlier[:1] for it in difference_in(fix).fields] if plan.target else []
    bodies = {str(each): each.body for each in parts_of(source, inputs.goal.subject.namespace)}
    for edit in inputs.goal.edits:
        if not edit.value_path:
            before = field_named(bodies.get(str(edit.identity)), edit.path)
            fields.append(ChangedField(resource=str(edit.identity), path=edit.path, before=before))
    return fields
