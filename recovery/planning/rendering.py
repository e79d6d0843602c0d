"""Gives a request the render that it needs. A worker uses that one, and never renders."""

from dataclasses import replace
from typing import Any

from access.refusals import Refusal
from recovery.choices.edits.applying import apply_edits, editables
from recovery.choices.edits.edit import EditedField, Trace
from recovery.choices.edits.sources import StoredValues
from recovery.goals.request import Location, Request
from recovery.goals.revision import requested_revision
from releases.charts.changing import Rendering, render_change, rendering_of
from releases.charts.renderer import CannotRender, Change, Renderer
from releases.compare.result import Subject
from releases.compare.target import Target
from releases.helm.manifest import dump_yaml
from releases.helm.record import Record
from releases.kube.fields import Path, path_text, value_at, with_value
from releases.masking.secrets import secrets_of
from releases.observe import subject_of
from releases.rendering.values import is_same, new_templates, set_flag

# For all the edits of a plan.
MAX_RENDERS = 6


def with_rendering(request: Request, location: Location) -> Request:
    if not (request.rerenders or request.edits):
        return request
    release, revision = requested_revision(request, location)
    if request.edits:
        return _traced(request, location, subject_of(release, revision.number))
    rendering = render_change(
        caller=location.caller,
        release=release,
        number=revision.number,
        values=request.values or {},
        chart_version=request.chart_version,
        exact_integers=request.exact_integers,
    )
    return replace(request, target=revision.number, rendering=rendering)


def _traced(request: Request, location: Location, stored: Subject) -> Request:
    """An edit becomes a change of the value that it comes from, if Helm's render proves that."""
    record, (_, fields) = stored.target.record, apply_edits(stored, request.edits)
    assert record is not None
    assert location.release is not None
    values = StoredValues(record, secrets_of(stored.stored_records))
    if not any(sources := [values.sources(each) for each in fields]):
        return request
    config, rendering, renders = record.values, None, 0
    traces: dict[EditedField, Trace] = {}
    try:
        renderer = Renderer(location.caller, location.release, record.version)
        for field, candidates in zip(fields, sources, strict=True):
            if rendering and _gives(rendering.target, field, stored):
                traces[field] = replace([*traces.values()][-1], field=field.name)
                continue
            for path, value in candidates[: MAX_RENDERS - renders]:
                renders += 1
                tried = values.with_leaf(config, path, value)
                trial = None if new_templates(tried, [record.values]) else _try(renderer, tried)
                if trial and all(_gives(trial.target, it, stored) for it in (*traces, field)):
                    config, rendering, traces[field] = tried, trial, _trace(field, path, value)
                    break
    except CannotRender as refusal:
        if not rendering:
            return replace(
                request, traces=tuple(Trace(it.name, why_not=refusal.detail) for it in fields)
            )
    if rendering:
        rest = [each.edit for each in fields if each not in traces]
        target = apply_edits(replace(stored, target=rendering.target), rest)[0]
        # An edited field counts as supplied even if it comes out the same: it may be a guess.
        supplied = dict(target.edited)
        for at, each in enumerate(editables(target, stored.namespace)):
            if own := [it.path for it in traces if it.shown.identity == each.identity]:
                supplied[at] = tuple(dict.fromkeys((*own, *supplied.get(at, ()))))
        rendering = replace(rendering, target=replace(target, edited=supplied))
    return replace(request, rendering=rendering, traces=tuple(traces.values()))


def _try(renderer: Renderer, values: dict[str, Any]) -> Rendering | None:
    """As the same revision, whose hooks that have run need not run again."""
    stored = renderer.stored
    try:
        rendering = rendering_of(
            renderer, *renderer.changed(Change(values, renderer.first_revision))
        )
    except CannotRender:
        raise
    except Refusal:
        return None
    new = rendering.target.record
    assert new is not None
    if [(it.kind, it.name) for it in new.hooks] != [(it.kind, it.name) for it in stored.hooks]:
        return None
    first_hook = len(rendering.target.documents)
    hooks = [
        each if first_hook + at in rendering.target.edited else old
        for at, (old, each) in enumerate(
            zip(filter(None, stored.raw.get("hooks") or ()), new.raw["hooks"], strict=True)
        )
    ]
    record = Record(stored.raw | {"manifest": new.manifest, "config": values, "hooks": hooks})
    return replace(rendering, target=replace(rendering.target, record=record))


def _gives(target: Target, field: EditedField, stored: Subject) -> bool:
    return any(
        each.identity == field.shown.identity
        and is_same(value_at(each.document.body, field.path), field.new)
        for each in editables(target, stored.namespace)
    )


def _trace(field: EditedField, path: Path, value: Any) -> Trace:
    is_shown = field.shown.after == field.new and field.shown.before == field.old
    shown = value if is_shown else "VALUE"
    # A values file has to repeat the whole list, and its other items may be secret.
    is_in_list = any(isinstance(step, int) for step in path)
    return Trace(
        field.name,
        value_path=path_text(path),
        set_flag=set_flag(path, shown, is_text=isinstance(value, str)),
        values_snippet="" if is_in_list else dump_yaml(with_value({}, path, shown)),
    )
