"""A change of values or of the chart's version, as the target of a plan."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from access.caller import Caller
from access.refusals import BadInput, Forbidden
from audit.trail import record
from releases.charts.fetching import VERSION
from releases.charts.renderer import Change, Renderer, Source
from releases.compare.target import Origin, Target
from releases.documents import manifest_text
from releases.helm.given_values import over
from releases.helm.manifest import documents_in
from releases.helm.record import Record
from releases.kube.fields import Path, differences, mapping_at, path_text, value_at
from releases.kube.identity import Json
from releases.masking.hiding import CHANGED, HIDDEN, mask_object
from releases.masking.secrets import known_spans, secrets_of
from releases.masking.values import ValueChange, masked_values, values_diff
from releases.models import Release
from releases.observe import may_reveal
from releases.rendering.merging import Merged
from releases.rendering.pairing import parts_of
from releases.rendering.values import (
    BadValues,
    large_integers,
    new_templates,
    require_plain,
    reused,
    scalars,
    unmasked,
)
from releases.stored_records import recent_records

MAX_LISTED = 200


@dataclass(frozen=True)
class RenderFacts:
    """Masked: fit for pages, chat and the audit trail."""

    chart: str
    version: str
    old_version: str
    digest: str
    # As in "the repository stable".
    origin: str
    values: tuple[ValueChange, ...] = ()
    warnings: tuple[str, ...] = ()
    # "Kind name" of the workloads whose pod template keeps a generated text, such as a checksum.
    keep_checksum: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rendering:
    target: Target
    facts: RenderFacts


def render_change(
    *,
    caller: Caller,
    release: Release,
    number: int,
    values: Json,
    chart_version: str = "",
    exact_integers: bool = False,
) -> Rendering:
    """What `helm upgrade --reset-then-reuse-values` gives if revision `number` is the last."""
    renderer = Renderer(caller, release, number)
    stored = renderer.stored
    if chart_version and not VERSION.fullmatch(chart_version):
        raise BadInput("Give the chart's exact version, such as 1.2.3.")
    text = manifest_text(caller, release, stored, secrets_of([stored]))
    masked = masked_values(stored.values, text)
    try:
        require_plain(values)
        wanted = reused(stored.values, unmasked(values, masked, stored.values))
    except BadValues as error:
        raise BadInput(str(error)) from None
    _require_may_template(caller, release, stored, wanted)
    other = "" if chart_version == stored.chart_version else chart_version
    integers = large_integers(values) if exact_integers else []
    change = Change(wanted, max(release.revision, 1) + 1, integers, other)
    rendering = rendering_of(renderer, *renderer.changed(change))
    # Whether a typed value equals the hidden one that it replaces must not show.
    guessed = [
        path
        for path, value in scalars(values)
        if value_at(masked, path) not in (value, value_at(stored.values, path))
    ]
    return _with_guesses(rendering, guessed, renderer.namespace) if guessed else rendering


def rendering_of(renderer: Renderer, source: Source, merged: Merged) -> Rendering:
    caller, release, stored, new = renderer.caller, renderer.release, renderer.stored, merged.record
    if source.package is None:
        new = Record(new.raw | {"chart": mapping_at(stored.raw, "chart")})
    _require_no_copied_secret(renderer, merged)
    secrets, typed = secrets_of([stored, new]), _typed(new, [stored, *recent_records(release)])
    old_text = manifest_text(caller, release, stored, secrets)
    new_text = manifest_text(caller, release, new, secrets, typed)
    changes = values_diff(stored, new, old_text, new_text)
    if new.chart_version == stored.chart_version:
        # A subchart that is switched on brings all its defaults.
        changes = [each for each in changes if not each.is_default]
    facts = RenderFacts(
        chart=" ".join(stored.chart_name.split())[:80],
        version=source.chart.version[:80],
        old_version=stored.chart_version[:80],
        digest=source.chart.digest,
        origin=source.origin,
        values=tuple(changes[:MAX_LISTED]),
        warnings=tuple(_warnings(renderer, merged)),
        keep_checksum=tuple({str(it): 0 for it, path in merged.kept if path[1:2] == ("template",)}),
    )
    target = Target(Origin.RENDERED, documents_in(new.manifest), new, stored, merged.edited, typed)
    return Rendering(target, facts)


def _typed(new: Record, stored: list[Record]) -> str:
    """What no revision has at the same place. A list is one place, as its items can move."""

    def placed(record: Record) -> set[tuple[Path, str]]:
        found = scalars(over(record.chart_values, record.values))
        return {(tuple(takewhile(lambda it: isinstance(it, str), at)), str(it)) for at, it in found}

    given = placed(Record({"config": new.values})).difference(*map(placed, stored))
    return "\0".join(sorted(text for _, text in given))


def _warnings(renderer: Renderer, merged: Merged) -> Iterator[str]:
    stored, new = renderer.stored, merged.record
    counts = {len(parts_of(each, renderer.namespace)) for each in (stored, new)}
    if not merged.edited and len(counts) == 1 and new.values != stored.values:
        yield "These values change nothing in the manifest. Check how their names are spelt."
    if merged.kept:
        kept = renderer.listed([f"{path_text(path)} of {part}" for part, path in merged.kept])
        yield f"The chart generates some text afresh at each render. It stays as it is in {kept}."
    if merged.carried:
        yield (
            f"Revision {stored.version} has fields that its chart does not render, from a "
            f"post-renderer or an earlier plan. They are kept: {renderer.listed(merged.carried)}."
        )
    if merged.left_out:
        yield (
            f"The chart also renders {renderer.listed(merged.left_out)}, which revision "
            f"{stored.version} does not have. It stays out: a post-renderer may remove it."
        )
    if withheld := sorted(renderer.lookups.withheld):
        yield (
            "The chart looks up things outside the release's namespace, and found nothing there: "
            f"{renderer.listed(withheld)}. Your own `helm upgrade` may render more."
        )


def _require_may_template(caller: Caller, release: Release, stored: Record, values: Json) -> None:
    known = [each.values for each in (stored, *recent_records(release))]
    if not (paths := new_templates(values, known)):
        return
    names = ", ".join(path_text(each)[:100] for each in paths[:5])
    if not may_reveal(caller, release):
        raise Forbidden(
            f"{names} has template syntax, with which a chart can print any secret. So only a "
            "person with the approver role may supply it.",
            code="template_in_values",
        )
    reason = f"Supplied values with template syntax: {names}"
    detail = {"revision": stored.version, "reason": reason}
    record(actor=caller.actor, action="values.revealed", release=release.ref, detail=detail)


def _require_no_copied_secret(renderer: Renderer, merged: Merged) -> None:
    """Masking knows the release's own secrets, but not those that its chart looks up."""
    if not (objects := renderer.lookups.objects) or may_reveal(renderer.caller, renderer.release):
        return
    looked_up, known = secrets_of(objects=objects), secrets_of([renderer.stored, merged.record])
    parts = parts_of(merged.record, renderer.namespace)
    for position, paths in merged.edited.items():
        shown = mask_object(parts[position].body, known)
        text = json.dumps([value_at(shown, each) for each in paths], ensure_ascii=False)
        if any(known_spans(text, looked_up.certain)):
            raise Forbidden(
                f"This change copies the value of a Secret into {parts[position]}, where it would "
                "show. Only a person with the approver role may propose it.",
                code="template_in_values",
            )


def _with_guesses(rendering: Rendering, guessed: list[Path], namespace: str) -> Rendering:
    """Every hidden field counts as supplied, and so is never compared with the live one."""
    target, facts = rendering.target, rendering.facts
    assert target.record is not None
    secrets, edited = secrets_of([target.record]), dict(target.edited)
    for position, part in enumerate(parts_of(target.record, namespace)):
        if hidden := tuple(differences(part.body, mask_object(part.body, secrets))):
            edited[position] = tuple(dict.fromkeys((*hidden, *edited.get(position, ()))))
    rows = {path_text(it): ValueChange(path_text(it), HIDDEN, CHANGED) for it in guessed}
    rows |= {each.path: each for each in facts.values}
    warnings = tuple(
        it for it in facts.warnings if not it.startswith("These values change nothing")
    )
    facts = replace(facts, values=tuple(rows.values()), warnings=warnings)
    return Rendering(replace(target, edited=dict(sorted(edited.items()))), facts)
