"""Undo a plan: put back what it changed from its backups, and remove what it created.

The backups are what is written, but not what is recorded. The next upgrade removes whatever the
recorded manifest has and the chart lacks, so that holds the chart's documents as they were.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from access.refusals import BadInput, Conflict
from recovery.choices.available import Offer, ReleaseComparison
from recovery.choices.choices import Choices
from recovery.choices.edits.applying import identity_of
from recovery.goals.goal import Goal
from recovery.goals.past_changes import PastChanges, past_changes
from recovery.goals.request import Location, Request, is_written_by
from recovery.models import Plan, State
from recovery.recipes.recipe import Topic
from recovery.steps.actions import Action, Direction
from releases.base import base_of
from releases.compare.inventory import current_record
from releases.compare.objects import essence
from releases.compare.restoring import restorable
from releases.compare.result import Comparison, Resource, Subject, Verdict
from releases.compare.target import Origin, Target
from releases.compare.versions import converted
from releases.helm.manifest import Document, documents_in, render_manifest
from releases.helm.record import Record
from releases.kube.fields import leaves, value_at, with_value
from releases.kube.identity import Identity, Json
from releases.kube.managed import entries_of
from releases.models import Revision
from releases.workloads import kinds

_ROLLOUT_NUMBER = ("metadata", "annotations", "deployment.kubernetes.io/revision")


@dataclass(frozen=True, kw_only=True)
class Undo(Goal):
    name = "undo"
    direction = Direction.BACK
    needs = frozenset({"undo"})
    # An uninstall can be undone too.
    may_install = True

    plan: int
    past: PastChanges = field(repr=False)
    # For each backup, the chart's document that it came from; none if the plan adopted it.
    rendered: Mapping[Identity, Document] = field(repr=False)
    # The revisions that those documents come from.
    records: tuple[Record, ...] = field(repr=False)

    @classmethod
    def resolve(cls, request: Request, location: Location) -> Self:
        plan = location.undone
        assert plan is not None
        if plan.ref != request.ref:
            raise BadInput(f"Plan {plan.pk} is for {plan.ref}.")
        if refusal := why_no_undo(plan, location):
            raise Conflict(refusal)
        past = past_changes(plan)
        before, namespace = past.subject, past.subject.namespace
        versions: dict[Identity, list[Document]] = {}
        for manifest in (*(each.manifest for each in before.base), past.manifest):
            for document in documents_in(manifest):
                versions.setdefault(identity_of(document.body, namespace), []).append(document)
        # What the plan did not touch is compared only to learn which of its versions is live.
        wanted = {name: found[-1] for name, found in versions.items()}
        rendered = {}
        for name, backup in past.backups.items():
            placed = identity_of(backup, namespace)
            wanted[placed] = Document(with_value(restorable(backup), _ROLLOUT_NUMBER, None))
            earlier = [it for it in versions.get(placed, ()) if name not in past.adopted]
            if earlier:
                rendered[name] = min(earlier, key=lambda it: _distance(it.body, backup))
        for name in past.created:
            wanted.pop(replace(name, namespace=name.namespace or namespace), None)
        records = _earlier_records(before, location)
        target = Target(Origin.BACKUPS, tuple(wanted.values()), next(iter(records), None))
        release = location.release if location.newest() else None
        base, last_good = base_of(release) if release else ((), None)
        subject = Subject(location.name, namespace, target, base, last_good)
        return cls(subject=subject, plan=plan.pk, past=past, rendered=rendered, records=records)

    @property
    def title(self) -> str:
        return f"Undo plan {self.plan}"

    @property
    def description(self) -> str:
        return f"undid plan {self.plan}"

    def relevant(self, comparison: Comparison) -> Comparison:
        absent = (Verdict.MISSING, Verdict.UNOWNED)
        resources = [
            each
            for each in comparison.resources
            if each.identity in self.past.backups
            or each.verdict == Verdict.UNKNOWN
            or (each.live and each.verdict not in absent)
        ]
        documents = self._documents(resources, Choices({}))
        # After a failed upgrade, what was live is often that upgrade's.
        record = min(self.records, key=lambda it: len(_foreign(documents, it)), default=None)
        subject = replace(comparison.subject, target=replace(comparison.target, record=record))
        return replace(comparison, subject=subject, resources=tuple(resources))

    def restarts_for(self, workload: Identity, config: Resource) -> bool:
        return workload in self.past.restarted

    def removes(self, resource: Resource) -> bool:
        return resource.identity in self.past.created

    def narrowed(self, resource: Resource, offer: Offer) -> Offer:
        if Action.ABANDON not in offer.actions:
            return offer
        if resource.identity not in self.past.backups:
            return Offer({Action.ABANDON: f"Plan {self.plan} did not change it."}, Action.ABANDON)
        # To put a Job back is to run it again.
        is_job = kinds.kind_of(resource.identity) == kinds.JOB
        return replace(offer, recommended=Action.ABANDON) if is_job else offer

    def manifest(self, comparison: Comparison, choices: Choices) -> str:
        documents = []
        for resource in comparison.resources:
            if (document := self._recorded(resource, choices)) and resource.api:
                body = converted(document.body, resource.api.api_version)
                document = document if body is document.body else Document(body, document.source)
            documents.append(document)
        return render_manifest(filter(None, documents))

    def _documents(self, resources: Sequence[Resource], choices: Choices) -> list[Document]:
        return list(filter(None, (self._recorded(each, choices) for each in resources)))

    def _recorded(self, resource: Resource, choices: Choices) -> Document | None:
        if resource.document is None:
            return None
        if resource.identity not in self.past.backups:
            return resource.origin or resource.document
        patch = choices.patch(resource)
        if choices.action(resource) == Action.ABANDON or (patch and patch.kept):
            is_ours = resource.verdict == Verdict.UNKNOWN or resource.live is not None
            return resource.origin if is_ours else None
        return self.rendered.get(resource.identity)

    def earlier_managers(self, identity: Identity) -> list[Json]:
        backup = self.past.backups.get(identity)
        return [it for it in entries_of(backup) if not it.get("subresource")] if backup else []

    def notes(self, compared: ReleaseComparison, choices: Choices) -> Iterator[tuple[Topic, str]]:
        lasting = list(self.past.lasting)
        for resource in compared.comparison.resources:
            name, patch = resource.identity, choices.patch(resource)
            if name in self.past.created and choices.action(resource) == Action.ABANDON:
                lasting.append(f"{name} was created, and stays")
            elif name in self.past.backups and patch and patch.kept:
                lasting.append(f"{name} keeps its {', '.join(patch.kept)}, which cannot go back")
            elif name in self.past.adopted:
                lasting.append(f"{name} keeps Helm's ownership marks, but leaves the manifest")
        yield from ((Topic.WARNINGS, f"Cannot be undone: {each}.") for each in lasting)
        record = compared.comparison.target.record
        documents = self._documents(compared.comparison.resources, choices)
        if record and (others := _foreign(documents, record)):
            names = ", ".join(str(identity_of(each.body, "")) for each in others)
            yield (
                Topic.WARNINGS,
                f"The new revision has the chart and values of revision {record.version}, but "
                f"these come from another revision: {names}. The next upgrade changes them, even "
                "with `--reuse-values`.",
            )


def why_no_undo(plan: Plan, location: Location) -> str:
    """What the database alone can tell. Empty if it may be undone."""
    if plan.is_open:
        return f"Plan {plan.pk} is {plan.state}. Wait until it has ended, or cancel it."
    if plan.direction == Direction.ADOPT:
        return f"Plan {plan.pk} only added Helm's ownership marks, and changed no value."
    if plan.revision is None:
        return f"Plan {plan.pk} left no revision, so there is nothing to undo."
    if plan.backups.filter(expired=True).exists():
        return f"The backups of plan {plan.pk} have expired. Go back to a revision instead."
    newest = location.newest()
    retries = location.plans().filter(choices__undo=plan.pk)
    own = [plan.pk, *(each.pk for each in retries if not each.is_completed)]
    if newest is None:
        is_uninstall = (plan.direction, plan.state) == (Direction.UNINSTALL, State.SUCCEEDED)
        later = location.plans().filter(pk__gt=plan.pk, state=State.SUCCEEDED)
        if is_uninstall and not later.exists():
            return ""
        return f"The release was uninstalled after plan {plan.pk}."
    if not any(is_written_by(pk, newest) for pk in own):
        return (
            f"Revision {newest.number} was written after plan {plan.pk}, and an undo would "
            "overwrite it. Go back to a revision instead."
        )
    return ""


def _earlier_records(before: Subject, location: Location) -> tuple[Record, ...]:
    """The one that Helm took for current first. The plan's own copies lack the templates."""
    current = current_record(before) or before.target.record
    records = [*filter(None, [current]), *(it for it in reversed(before.base) if it is not current)]
    stored = Revision.objects.filter(
        release__cluster=location.cluster,
        release__namespace=location.namespace,
        release__name=location.name,
        number__in=[each.version for each in records],
        problem="",
    )
    whole = {(it.version, it.manifest): it for it in map(Revision.record, stored.order_by("pk"))}
    return tuple(whole.get((each.version, each.manifest), each) for each in records)


def _foreign(documents: Sequence[Document], record: Record) -> list[Document]:
    """Those that this revision's chart and values did not render."""
    rendered = [each.body for each in documents_in(record.manifest)]
    return [each for each in documents if each.body not in rendered]


def _distance(rendered: Json, backup: Json) -> tuple[int, int]:
    """Fewest fields that differ, and of those the one that explains most."""
    body = essence(rendered)
    same = [value_at(body, path) == value_at(backup, path) for path in leaves(body)]
    return same.count(False), -same.count(True)
