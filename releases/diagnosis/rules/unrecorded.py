"""Causes in which the cluster does not match a revision that Helm calls deployed."""

from releases.compare.result import Resource, Verdict
from releases.diagnosis.attempts import has_failed
from releases.diagnosis.catalogue import Code, listing, title_of
from releases.diagnosis.cause import Cause
from releases.diagnosis.inputs import DiagnosisInputs
from releases.diagnosis.rule import Rank, Rule
from releases.helm.history import UNFINISHED
from releases.kube.managed import owners
from releases.workloads.documents import documents_of


def causes(inputs: DiagnosisInputs) -> list[Cause]:
    found = (_missing(inputs), _left_by_helm(inputs)) if inputs.is_deployed else ()
    return list(filter(None, found))


RULE = Rule(Rank.LEFT_BEHIND, causes)


def _missing(inputs: DiagnosisInputs) -> Cause | None:
    deployed = inputs.history.records[-1].version
    gone = [
        each
        for each in inputs.comparison.resources
        # These two are often cleaned up once they have run.
        if each.verdict == Verdict.MISSING and each.identity.kind not in ("Job", "Pod")
    ]
    if not gone:
        return None
    return Cause(
        code=Code.MISSING_RESOURCE.value,
        title=title_of(Code.MISSING_RESOURCE, listing([str(each.identity) for each in gone])),
        detail=f"It is part of revision {deployed}, so something has deleted it.",
        fix=f"A recovery to revision {deployed} creates it again, without its data.",
        resource_key=gone[0].key,
    )


def _left_by_helm(inputs: DiagnosisInputs) -> Cause | None:
    base, deployed = inputs.comparison.subject.base, inputs.history.records[-1].version
    failed = [each for each in base if has_failed(each) or each.status in UNFINISHED]
    changed = {
        each.key: (each, f"{each.identity} ({listing(paths)})")
        for each in inputs.comparison.resources
        if (paths := _written_by_helm(inputs, each))
    }
    if extra := [each for each in inputs.comparison.resources if each.verdict == Verdict.EXTRA]:
        worked = (each for each in base if each not in failed)
        known = {(it.kind, it.name) for each in worked for it in documents_of(each, "")}
        changed |= {
            each.key: (each, f"{each.identity} (all of it)")
            for each in extra
            if (each.identity.kind, each.identity.name) not in known
        }
    if not changed:
        return None
    resources, places = zip(*changed.values(), strict=True)
    if deleted := [each.version for each in base if each.version > deployed]:
        why = f"Revision {deleted[-1]} was applied, and then its record was deleted."
    elif failed:
        why = "A failed revision added that, and later upgrades and rollbacks do not remove it."
    else:
        why = "Probably an upgrade was interrupted, and its pending record was deleted."
    return Cause(
        code=Code.UNRECORDED_CHANGE.value,
        title=title_of(Code.UNRECORDED_CHANGE, listing([str(it.identity) for it in resources])),
        detail=f"Helm wrote what revision {deployed} does not have: {listing(places)}. {why}",
        fix=(
            f"A recovery to revision {deployed} undoes it. After a failed or interrupted upgrade, "
            "recover the release instead of deleting its record or retrying."
        ),
        inferred=not (deleted or failed),
        resource_key=resources[0].key,
    )


def _written_by_helm(inputs: DiagnosisInputs, resource: Resource) -> list[str]:
    """The fields that differ, less those that a person or a controller has changed."""
    if resource.verdict not in (Verdict.PATCHABLE, Verdict.IMMUTABLE) or resource.live is None:
        return []
    manager = inputs.comparison.style.manager
    return [
        change.path
        for change in resource.changes
        if change.live is not None
        and {each["manager"] for each in owners(resource.live, change.steps)} == {manager}
    ]
