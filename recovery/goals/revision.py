"""What finishing and going back share: the target is a stored revision, with or without edits."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from access.refusals import NotFound
from recovery.choices.available import ReleaseComparison
from recovery.choices.choices import Choices
from recovery.choices.edits.applying import apply_edits
from recovery.choices.edits.edit import AppliedEdit, EditedField, Trace
from recovery.choices.edits.others import left_behind
from recovery.goals.goal import Goal, Hooks
from recovery.goals.request import Location, Request
from recovery.recipes.recipe import Topic
from releases.compare.result import Subject
from releases.helm.history import is_recovery, is_rollback
from releases.models import Release, Revision
from releases.observe import revision_of, subject_of

MAX_SHOWN = 200
_UNDONE = "The next `helm upgrade` undoes this edit, unless you change the chart or its values too."


@dataclass(frozen=True, kw_only=True)
class RevisionGoal(Goal):
    takes = frozenset({"target", "edits"})

    number: int
    render_warnings: tuple[str, ...] = ()

    @classmethod
    def resolve(cls, request: Request, location: Location) -> Self:
        release, revision = requested_revision(request, location)
        stored = subject_of(release, revision.number)
        target, fields = apply_edits(stored, request.edits)
        target = request.rendering.target if request.rendering else target
        traces = {each.field: each for each in request.traces}
        edits = tuple(_explained(each, traces.get(each.name, Trace(""))) for each in fields)
        untraced = [it for it, edit in zip(fields, edits, strict=True) if not edit.value_path]
        hooks = Hooks(
            operation_of(location, revision),
            # Helm's rollback copies the phases of the revision that it goes back to.
            resuming=not revision.succeeded and not is_rollback(revision),
            retries=_retries(location, revision),
        )
        subject = Subject(stored.name, stored.namespace, target, stored.base, stored.last_good)
        return cls(
            subject=subject,
            hooks=hooks,
            edits=edits,
            other_fields=tuple(left_behind(stored, target, untraced)),
            number=revision.number,
            render_warnings=request.rendering.facts.warnings if request.rendering else (),
        )

    @property
    def with_edits(self) -> str:
        count = len(self.edits)
        return f" with {count} edit{'s' * (count > 1)}" if count else ""

    def notes(self, compared: ReleaseComparison, choices: Choices) -> Iterator[tuple[Topic, str]]:
        for edit in self.edits:
            name = f"the hook {edit.identity}" if edit.is_hook else edit.identity
            before, after = (shortened(each) for each in (edit.before, edit.after))
            yield (
                Topic.WARNINGS,
                f"An edit changes {edit.path} of {name} from {before} to {after}. {edit.note}",
            )
        yield from ((Topic.WARNINGS, it) for it in (*self.other_fields, *self.render_warnings))


def _explained(field: EditedField, trace: Trace) -> AppliedEdit:
    if trace.value_path:
        note = (
            f"It comes from the value {trace.value_path}, so Helm rendered the chart with "
            f"`{trace.set_flag}`, and every field that uses it follows."
        )
    elif field.edit.quote or (isinstance(field.new, str) and str(field.shown.before) == field.new):
        note = f"The chart's template must quote this value. {_UNDONE}"
    else:
        note = f"{trace.why_not or 'It was not traced to a value.'} {_UNDONE}"
    found = {name: getattr(trace, name) for name in ("value_path", "set_flag", "values_snippet")}
    return replace(field.shown, note=note, **found)


def requested_revision(request: Request, location: Location) -> tuple[Release, Revision]:
    if (release := location.release) is None:
        raise NotFound("The release no longer exists.")
    number = release.revision if request.target is None else request.target
    return release, revision_of(release, number)


def operation_of(location: Location, target: Revision) -> str:
    """Whose hooks Helm would run to get there."""
    if target.status == "uninstalling" or (target.succeeded and target == location.newest()):
        return ""
    if target.succeeded or is_rollback(target):
        return "rollback"
    if is_recovery(target.description):
        author = location.plans().filter(revision=target.number).first()
        if author:
            # The revision of a failed uninstall holds what was installed, and that stays.
            return "" if author.operation == "delete" else author.operation
    return "install" if target.number == 1 or target.status == "pending-install" else "upgrade"


def _retries(location: Location, target: Revision) -> frozenset[int]:
    """The revisions that plans wrote toward this one, or toward one of those."""
    related = {target.number}
    since = location.plans().filter(created_at__gte=target.deployed_at).order_by("pk")
    for toward, written in since.values_list("target", "revision"):
        if toward in related and written:
            related.add(written)
    return frozenset(related - {target.number})


def shortened(value: object) -> str:
    text = "not set" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}…"
