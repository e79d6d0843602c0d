"""Finds the one stored value that an edited field came from, and corrects it too. Pure.

The chart cannot be rendered again, so this goes by the text: `tag: v2-typo` is part of
`repo/web:v2-typo`.
"""

import base64
import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from recovery.choices.edits.edit import AppliedEdit
from releases.helm.manifest import Document, documents_in, dump_yaml
from releases.helm.record import Record
from releases.kube.fields import Path, path_text, value_at, with_value
from releases.kube.identity import Json
from releases.masking.hiding import mask_object
from releases.masking.secrets import Secrets

_UNDONE = "The next `helm upgrade` undoes this edit, unless you change the chart or its values too."
_NOT_SHOWN = "VALUE"


class StoredValues:
    def __init__(self, record: Record, secrets: Secrets) -> None:
        self._record = record
        self._secrets = secrets
        self._stored = _merged(record.chart_values, record.values)
        self._masked = mask_object(self._stored, secrets)
        self._corrected: dict[Path, Any] = {}
        # What `helm get values` will print.
        self.config = record.values

    def correct(self, edit: AppliedEdit, document: Document, old: Any, new: Any) -> AppliedEdit:
        if not (_is_scalar(old) and _is_scalar(new)):
            return replace(edit, note=_UNDONE)
        is_masked = edit.before != old
        if (
            isinstance(new, str)
            and not isinstance(old, str)
            and not is_masked
            and _text(old) == new
        ):
            return replace(edit, note=f"The chart's template must quote this value. {_UNDONE}")
        found = list(self._sources(old, new, is_masked=is_masked))
        # To name them would say which stored values equal the masked one.
        if len(found) > 1 and not is_masked:
            names = ", ".join(path_text(path) for path, _ in found[:5])
            return replace(edit, note=f"It could come from several values: {names}. {_UNDONE}")
        if len(found) != 1 or not self._may_use(document, found[0][0]):
            return replace(edit, note=f"It was not traced to a stored value. {_UNDONE}")
        path, value = found[0]
        if path in self._corrected:
            # Comparing the two would test a masked value that was only quoted.
            first = f"An earlier edit has corrected {path_text(path)}"
            return replace(edit, note=f"{first}, and the next `helm upgrade` uses that value here.")
        self._corrected[path] = value
        self.config = _with_leaf(self.config, self._stored, path, value)
        shown = value if edit.after == new and not is_masked else _NOT_SHOWN
        flag = _set_flag(path, shown, is_text=isinstance(value, str))
        note = (
            f"The stored value {path_text(path)} is corrected too. Commit `{flag}`, or the next "
            "upgrade from your repository undoes this edit. Other fields that use that value "
            "change at the next upgrade."
        )
        if isinstance(new, str) and not isinstance(old, str):
            note += " The chart's template must also quote it."
        # A values file has to repeat the whole list, and its other items may be secret.
        is_in_list = any(isinstance(step, int) for step in path)
        snippet = "" if is_in_list else dump_yaml(with_value({}, path, shown))
        return replace(
            edit, value_path=path_text(path), set_flag=flag, values_snippet=snippet, note=note
        )

    def _sources(self, old: Any, new: Any, *, is_masked: bool) -> Iterator[tuple[Path, Any]]:
        """Each stored value that explains the whole change, with what it has to become."""
        before, after = _text(old), _text(new)
        for path, stored in _scalars(self._stored):
            is_secret = stored != value_at(self._masked, path)
            if is_secret and not is_masked:
                continue
            if _text(stored) == before:
                # A password may equal the user name, which anyone can read.
                if is_secret or not is_masked or json.dumps(before)[1:-1] not in self._shown:
                    yield path, new
            # Matching the text around a masked part would test a guess at it.
            elif not is_masked and (part := _replacement(_text(stored), before, after)):
                is_number = type(stored) is int and re.fullmatch(r"0|[1-9][0-9]{0,14}", part)
                yield path, int(part) if is_number else part

    @cached_property
    def _shown(self) -> str:
        """All that a viewer can read in the manifest and the hooks."""
        manifests = (self._record.manifest, *(hook.manifest for hook in self._record.hooks))
        bodies = (each.body for text in manifests for each in documents_in(text))
        return json.dumps([mask_object(body, self._secrets) for body in bodies], default=str)

    def _may_use(self, document: Document, path: Path) -> bool:
        """False if the document's template is stored, and neither it nor a helper names the key."""
        templates = {}
        for each in value_at(self._record.raw, ("chart", "templates")) or ():
            with suppress(ValueError, TypeError, KeyError):
                templates[str(each["name"])] = base64.b64decode(each["data"])
        own = templates.get(document.source.partition("/")[2])
        helpers = [text for name, text in templates.items() if name.rpartition("/")[2][:1] == "_"]
        return own is None or any(str(path[0]).encode() in text for text in (own, *helpers))


def _replacement(part: str, before: str, after: str) -> str | None:
    """What `part` has to become to make `before` into `after`, if it alone can."""
    for match in re.finditer(rf"(?<![\w.-]){re.escape(part)}(?![\w.-])", before) if part else ():
        head, tail = before[: match.start()], before[match.end() :]
        if len(after) > len(head) + len(tail) and after.startswith(head) and after.endswith(tail):
            return after[len(head) : len(after) - len(tail)]
    return None


def _merged(defaults: Any, given: Any) -> Any:
    """As Helm merges values: maps by key, and anything else whole."""
    if not isinstance(defaults, dict) or not isinstance(given, dict):
        return given
    return defaults | {key: _merged(defaults.get(key), each) for key, each in given.items()}


def _scalars(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if isinstance(node, dict | list):
        for step, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _scalars(child, (*path, step))
    elif node is not None:
        yield path, node


def _with_leaf(values: Json, source: Json, path: Path, value: Any) -> Json:
    """A list replaces the chart's whole, so its other items come along from `source`."""
    first_list = next((path[:at] for at, step in enumerate(path) if isinstance(step, int)), None)
    if first_list and value_at(values, first_list) is None:
        values = with_value(values, first_list, value_at(source, first_list))
    changed: Json = with_value(values, path, value)
    return changed


def _set_flag(path: Path, value: Any, *, is_text: bool) -> str:
    name = "".join(
        f"[{step}]" if isinstance(step, int) else "." + re.sub(r"[.,=\[\\]", r"\\\g<0>", str(step))
        for step in path
    )
    text = re.sub(r"[,\\{]", r"\\\g<0>", _text(value))
    # --set would read these as a number, a boolean or null.
    is_ambiguous = is_text and re.fullmatch(rf"(?i:true|false|null)|[-+]?[0-9]+|{_NOT_SHOWN}", text)
    flag = "--set-string" if is_ambiguous else "--set-json" if type(value) is float else "--set"
    return f"{flag} {shlex.quote(f'{name[1:]}={text}')}"


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
