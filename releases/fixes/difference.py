"""How a plan's revision differs from the one that its source deployed. Pure."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import reduce
from typing import Any

from pydantic import BaseModel

from releases.helm.given_values import over
from releases.helm.manifest import dump_yaml
from releases.helm.record import Record
from releases.kube.fields import (
    Path,
    differences,
    items_at,
    leaves,
    path_text,
    value_at,
)
from releases.kube.identity import Json
from releases.masking.secrets import keys_in
from releases.masking.values import ManifestText, secret_paths, shown_path
from releases.rendering.pairing import parts_of
from releases.rendering.values import is_same, large_integers, scalars, set_as_integers

MAX_SHOWN = 80
# Null is a value: it takes a chart's default away.
ABSENT = "(not set)\0"


class ChangedValue(BaseModel):
    """A list counts as one value."""

    path: tuple[str, ...]
    # The path, masked.
    name: str
    before: Any = ABSENT
    after: Any = ABSENT
    # The chart prints this number wrongly if it comes from a values file.
    needs_set: bool = False
    # Whether what changes is secret, and whether any part of it is.
    changes_secret: bool = False
    holds_secret: bool = False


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
            *(
                is_same(given_at(later.values, it.path), it.before) and not it.needs_set
                for it in self.values
            ),
            *(it.needs_set and it.path in _as_floats(later) for it in self.values),
            *(_has_field(bodies.get(it.resource), it) for it in self.fields),
            bool(self.versions and later.chart_version == self.versions[0]),
            chart_digest(later) == self.chart_digest,
        ]
        return Verdict.UNDOES if any(is_back) else Verdict.CARRIES

    def lines(self) -> Iterator[str]:
        if self.versions:
            yield f"Use version {self.versions[1][:80]} of the chart, not {self.versions[0][:80]}."
        for each in self.values:
            if each.needs_set:
                yield f"Quote {each.name}, or give it with --set: this chart prints it as a float."
            elif each.after == ABSENT:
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
            if not (each.holds_secret or each.needs_set or each.after == ABSENT):
                values = over(
                    values, reduce(lambda it, key: {key: it}, each.path[::-1], each.after)
                )
        return dump_yaml(values) if values else ""


def difference_of(
    source: Record, planned: Record, texts: Sequence[ManifestText], fields: list[ChangedField]
) -> Difference:
    """`texts` are of the two records."""
    records = source, planned
    secrets = {
        str(value_at(record.values, path))
        for record, text in zip(records, texts, strict=True)
        for path in secret_paths(record.values, text)
    }
    secrets |= {
        str(it)
        for record in records
        for _, it in scalars(record.values)
        if isinstance(it, str) and any(text.hides(it) for text in texts)
    }

    def is_secret(node: Any) -> bool:
        return any(str(each) in secrets and not isinstance(each, bool) for _, each in scalars(node))

    floats = _as_floats(source).intersection(set_as_integers(planned))
    exact = {tuple(map(str, it)) for it in floats if all(isinstance(step, str) for step in it)}
    changes = {
        path: (before, after) for path, before, after in _changes(source.values, planned.values)
    }
    changes |= {it: (value_at(source.values, it), value_at(planned.values, it)) for it in exact}
    values = []
    for path, (before, after) in changes.items():
        name = shown_path(path, *texts)
        # A key can be a secret too.
        keys = [key for each in (before, after) for key in keys_in(each)]
        keys = [key for key in (*path, *keys) if shown_path((key,), *texts) != path_text((key,))]
        is_by_key = bool(keys) or name != path_text(path)
        secrets.update(keys)
        changed = [
            [value_at(each, it) for each in (before, after)] for it in differences(before, after)
        ]
        values.append(
            ChangedValue(
                path=path,
                name=name,
                before=before,
                after=after,
                needs_set=path in exact,
                holds_secret=is_by_key or is_secret([before, after]),
                changes_secret=is_by_key
                or is_secret(changed)
                or (is_secret([before, after]) and type(before) is not type(after)),
            )
        )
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


def given_at(values: Any, path: Path) -> Any:
    above = value_at(values, path[:-1])
    return above.get(path[-1], ABSENT) if isinstance(above, dict) else ABSENT


def _as_floats(record: Record) -> set[Path]:
    return set(large_integers(record.values)).difference(set_as_integers(record))


def _changes(
    old: Any, new: Any, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """A map that goes is one change: an empty one that stayed behind could be invalid."""
    if isinstance(new, dict) and (isinstance(old, dict) or (old == ABSENT and new)):
        old = old if isinstance(old, dict) else {}
        for key in old | new:
            yield from _changes(old.get(key, ABSENT), new.get(key, ABSENT), (*path, key))
    elif not is_same(old, new):
        yield path, old, new


def _has_field(body: Json | None, field: ChangedField) -> bool:
    return body is not None and is_same(field_named(body, field.path), field.before)


def field_named(body: Json | None, name: str) -> Any:
    paths = (leaf[:end] for leaf in leaves(body) for end in range(1, len(leaf) + 1))
    return next((value_at(body, each) for each in paths if path_text(each) == name), None)
