"""The stored values that an edited field may come from. Pure.

This goes by the text: `tag: v2-typo` is part of `repo/web:v2-typo`. Only a render can tell.
"""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from recovery.choices.edits.edit import EditedField
from releases.helm.given_values import over
from releases.helm.record import Record
from releases.kube.fields import Path, value_at, with_value
from releases.kube.identity import Json
from releases.masking.hiding import mask_object
from releases.masking.secrets import Secrets
from releases.rendering.pairing import parts_of
from releases.rendering.values import scalars


class StoredValues:
    def __init__(self, record: Record, secrets: Secrets) -> None:
        self._record = record
        self._secrets = secrets
        self._stored = over(record.chart_values, record.values)
        self._masked = mask_object(self._stored, secrets)

    def sources(self, field: EditedField) -> list[tuple[Path, Any]]:
        """Each with what it would have to become. The likeliest come first."""
        old, new = field.old, field.new
        if not (_is_scalar(old) and _is_scalar(new)) or _text(old) == _text(new):
            return []
        words = set(re.findall(r"[a-z]{3,}", str(field.shown.path).lower()))

        def rank(source: tuple[Path, Any]) -> tuple[bool, int]:
            name = str(source[0]).lower()
            is_default = value_at(self._record.values, source[0]) is None
            return is_default, -sum(word in name for word in words)

        return sorted(self._sources(old, new, is_masked=field.shown.before != old), key=rank)

    def with_leaf(self, values: Json, path: Path, value: Any) -> Json:
        """A list replaces the chart's whole, so its other items come along."""
        in_list = next((path[:at] for at, step in enumerate(path) if isinstance(step, int)), None)
        if in_list and value_at(values, in_list) is None:
            values = with_value(values, in_list, value_at(self._stored, in_list))
        changed: Json = with_value(values, path, value)
        return changed

    def _sources(self, old: Any, new: Any, *, is_masked: bool) -> Iterator[tuple[Path, Any]]:
        before, after = _text(old), _text(new)
        for path, stored in scalars(self._stored):
            is_secret = stored != value_at(self._masked, path)
            if is_secret and not is_masked:
                continue
            if _text(stored) == before:
                # A password may equal the user name, which anyone can read.
                if is_secret or not is_masked or json.dumps(before)[1:-1] not in self._shown:
                    yield path, _typed_like(stored, new)
            # Matching the text around a masked part would test a guess at it.
            elif not is_masked and (part := _replacement(_text(stored), before, after)):
                yield path, _typed_like(stored, part)

    @cached_property
    def _shown(self) -> str:
        """All that a viewer can read in the manifest and the hooks."""
        bodies = (each.body for each in parts_of(self._record, ""))
        return json.dumps([mask_object(body, self._secrets) for body in bodies], default=str)


def _typed_like(stored: Any, new: Any) -> Any:
    """A template may quote a number."""
    is_number = type(stored) is int and re.fullmatch(r"0|[1-9][0-9]{0,14}", str(new))
    if type(stored) is bool and new in ("true", "false"):
        return new == "true"
    return int(new) if is_number else new


def _replacement(part: str, before: str, after: str) -> str | None:
    """What `part` has to become to make `before` into `after`, if it alone can."""
    for match in re.finditer(rf"(?<![\w.-]){re.escape(part)}(?![\w.-])", before) if part else ():
        head, tail = before[: match.start()], before[match.end() :]
        if len(after) > len(head) + len(tail) and after.startswith(head) and after.endswith(tail):
            return after[len(head) : len(after) - len(tail)]
    return None


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
