"""Works out a plan's fix when it is proposed."""

from audit.keyring import seal
from recovery.models import Plan
from recovery.planning.inputs import PlanInputs
from releases.compare.target import Origin
from releases.fixes.difference import ChangedField, Verdict, difference_of, field_named
from releases.fixes.tracking import deployed_by_source, difference_in, fixes_of
from releases.helm.record import Record
from releases.masking.hiding import redact
from releases.masking.secrets import secrets_of
from releases.masking.values import ManifestText
from releases.models import Fix, Release, Revision
from releases.rendering.pairing import parts_of


def fix_for(plan: Plan, inputs: PlanInputs, release: Release | None) -> Fix | None:
    """Not yet saved, and without its plan's id. None if the source needs no change."""
    # An undo learns from the comparison which revision's chart and values it records.
    goal, target = inputs.goal, inputs.compared.comparison.target
    planned = target.record
    row = deployed_by_source(release.loaded_history.values()) if release else None
    if row is None or planned is None or goal.removes_release or not goal.writes_revision:
        return None
    taken_back = _taken_back(plan, planned, row)
    if target.is_revision(row.number) and not taken_back:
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
    if not (found or taken_back):
        return None
    lines = (it if it.startswith("Set ") else redact(it, [source, planned]) for it in found.lines())
    return Fix(
        cluster=plan.cluster,
        namespace=plan.namespace,
        name=plan.name,
        lines=[*taken_back, *lines][:200],
        snippet=found.snippet(),
        payload=seal(found.model_dump_json().encode()),
    )


def _taken_back(plan: Plan, planned: Record, deployed: Revision) -> list[str]:
    """What has gone to Git since the source last deployed would come back with its next deploy."""
    sent = fixes_of(plan.ref).filter(
        pull_state__in=("open", "merged"), created_at__gt=deployed.deployed_at
    )
    undone = (it for it in sent if difference_in(it).verdict_on(planned) == Verdict.UNDOES)
    urls = dict.fromkeys(each.pull_url for each in undone)
    return [f"Close or revert {url}: this plan takes its change back." for url in urls]


def _edited_fields(plan: Plan, inputs: PlanInputs, source: Record) -> list[ChangedField]:
    """This plan's, and those of the plan that wrote its target."""
    target = inputs.compared.comparison.target
    number = (
        target.record.version if target.origin == Origin.BACKUPS and target.record else plan.target
    )
    earlier = fixes_of(plan.ref).filter(plan__in=Plan.objects.filter(revision=number).values("pk"))
    fields = [it for fix in earlier[:1] for it in difference_in(fix).fields] if number else []
    bodies = {str(each): each.body for each in parts_of(source, inputs.goal.subject.namespace)}
    for edit in inputs.goal.edits:
        if not edit.value_path:
            before = field_named(bodies.get(str(edit.identity)), edit.path)
            fields.append(ChangedField(resource=str(edit.identity), path=edit.path, before=before))
    return fields
