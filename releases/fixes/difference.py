"""How a plan's revision differs from the one that its source deployed. Pure."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any

from pydantic import BaseModel

from releases.helm.manifest import dump_yaml
from releases.helm.record import Record
from releases.kube.fields import differences, items_at, leaves, path_text, value_at, with_value
from releases.kube.identity import Json
from releases.masking.values import ManifestText, secret_paths
from releases.rendering.pairing import parts_of
from releases.rendering.values import is_same, scalars

MAX_SHOWN = 80


class ChangedValue(BaseModel):
    """A list counts as one value. None is a value that is not set."""

    path: tuple[str, ...]
    before: Any = None
    after: Any = None
    # Whether what changes is secret, and whether any part of it is.
    changes_secret: bool = False
    holds_secret: bool = False

    @property
    def name(self) -> str:
        return path_text(self.path)


class ChangedField(BaseModel):
    """An edit that no value can say."""

    resource: str
    path: str
    before: Any = None


class Verdict(Enum):
    CARRIES = auto()
    UNDOES = auto()


class Difference(BaseModel):
    values: list[ChangedValue] = []
    # The chart's version, before and after, if it changes.
    versions: tuple[str, str] | None = None
    fields: list[ChangedField] = []
    # Of the source's chart, if that has the same version as the plan's, and other content.
    chart_digest: str = ""
    # Every secret text among the values of both revisions.
    secrets: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.values or self.versions or self.fields or self.chart_digest)

    def verdict_on(self, later: Record) -> Verdict:
        """Whoever gave a value a third one has dealt with it."""
        bodies = {str(each): each.body for each in parts_of(later, later.namespace)}
        is_back = [
            *(is_same(value_at(later.values, it.path), it.before) for it in self.values),
            *(_has_field(bodies.get(it.resource), it) for it in self.fields),
            bool(self.versions and later.chart_version == self.versions[0]),
            chart_digest(later) == self.chart_digest,
        ]
        return Verdict.UNDOES if any(is_back) else Verdict.CARRIES

    def lines(self) -> Iterator[str]:
        if self.versions:
            yield f"Use version {self.versions[1][:80]} of the chart, not {self.versions[0][:80]}."
        for each in self.values:
            if each.after is None:
                yield f"Remove the value {each.name}."
            elif each.holds_secret:
                yield f"Change the value {each.name}. It holds a secret, so it is not shown."
            else:
                text = json.dumps(each.after, ensure_ascii=False)
                yield f"Set {each.name} to {text[:MAX_SHOWN]}{'…' * (len(text) > MAX_SHOWN)}."
        yield from self.chart_lines()

    def chart_lines(self) -> Iterator[str]:
        for field in self.fields:
            yield f"Change {field.path} of {field.resource} in the chart: no known value sets it."
        if self.chart_digest:
            yield "Change the chart itself: it has the same version, but other content."

    def snippet(self) -> str:
        values: Json = {}
        for each in self.values:
            values = values if each.holds_secret else with_value(values, each.path, each.after)
        return dump_yaml(values) if values else ""


def difference_of(
    source: Record, planned: Record, texts: Sequence[ManifestText], fields: list[ChangedField]
) -> Difference:
    """`texts` are of the two records."""
    hidden = [
        (path, str(value_at(record.values, path)))
        for record in (source, planned)
        for text in texts
        for path in secret_paths(record.values, text)
    ]
    secrets = {text for _, text in hidden}

    def is_secret(node: Any) -> bool:
        return any(str(each) in secrets and not isinstance(each, bool) for _, each in scalars(node))

    values = [
        ChangedValue(
            path=path,
            before=before,
            after=after,
            holds_secret=is_secret([before, after]),
            changes_secret=any(
                is_secret([value_at(before, it), value_at(after, it)])
                for it in differences(before, after)
            ),
        )
        for path, before, after in _changes(source.values, planned.values)
    ]
    # A key can be a secret too.
    for each in values:
        if any(text.hides(key) and not text.has_key(key) for key in each.path for text in texts):
            each.changes_secret = each.holds_secret = True
    versions = source.chart_version, planned.chart_version
    is_other_chart = len(set(versions)) == 1 and chart_digest(source) != chart_digest(planned)
    return Difference(
        values=values,
        versions=versions if len(set(versions)) == 2 else None,
        fields=fields,
        chart_digest=chart_digest(source) if is_other_chart else "",
        secrets=sorted(secrets),
    )


def chart_digest(record: Record) -> str:
    """Not of its subcharts' defaults, which Helm merges in as they are switched on."""
    files = [
        (str(value_at(each, ("name",))), str(value_at(each, ("data",))))
        for part in ("templates", "files")
        for each in items_at(record.raw, "chart", part)
    ]
    defaults = (
        {} if items_at(record.raw, "chart", "metadata", "dependencies") else record.chart_values
    )
    return hashlib.sha256(
        json.dumps([sorted(files), defaults], sort_keys=True).encode()
    ).hexdigest()


def _changes(
    old: Any, new: Any, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if all(each is None or isinstance(each, dict) for each in (old, new)):
        for key in (old or {}) | (new or {}):
            yield from _changes(value_at(old, (key,)), value_at(new, (key,)), (*path, key))
    elif not is_same(old, new):
        yield path, old, new


def _has_field(body: Json | None, field: ChangedField) -> bool:
    return body is not None and is_same(field_named(body, field.path), field.before)


def field_named(body: Json | None, name: str) -> Any:
    paths = (leaf[:end] for leaf in leaves(body) for end in range(1, len(leaf) + 1))
    return next((value_at(body, each) for each in paths if path_text(each) == name), None)
