"""Helm's values as data: merging a change, large numbers, masks and template syntax. Pure."""

import base64
import json
import re
import shlex
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from releases.helm.manifest import documents_in
from releases.helm.record import Record
from releases.kube.fields import Path, Step, children, mapping_at, path_text, value_at
from releases.kube.identity import Json
from releases.masking.hiding import HIDDEN

MAX_VALUES_BYTES = 1024 * 1024
MAX_DEPTH = 50
# From here on, a template prints a number from a values file as 1e+06.
_LARGE = range(10**6, 2**63)
_FLOAT = re.compile(r"-?\d(?:\.\d+)?e\+\d\d")
_MASK = HIDDEN[:-1]


class BadValues(ValueError):
    pass


def scalars(node: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each with its path, in which list items go by position, as for --set."""
    if isinstance(node, dict | list):
        for step, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from scalars(child, (*path, step))
    elif node is not None:
        yield path, node


def require_plain(values: Json) -> None:
    try:
        size = len(json.dumps(values, allow_nan=False, ensure_ascii=False).encode())
        depth = max((len(path) for path, _ in scalars(values)), default=0)
    except (ValueError, TypeError, RecursionError):
        raise BadValues("The values must be maps, lists, text, numbers, true or false.") from None
    if size > MAX_VALUES_BYTES or depth > MAX_DEPTH:
        raise BadValues(
            f"Values may take {MAX_VALUES_BYTES >> 20} MiB and be {MAX_DEPTH} levels deep."
        )


def reused(stored: Json, given: Json) -> Json:
    """As --reset-then-reuse-values: null takes a stored value away, or else a chart's default."""
    merged = dict(stored)
    for key, value in given.items():
        if value is None and key in stored:
            del merged[key]
        elif isinstance(value, dict) and isinstance(stored.get(key), dict):
            merged[key] = reused(stored[key], value)
        else:
            merged[key] = value
    return merged


def change_to(stored: Json, wanted: Json) -> Json:
    """The least that `reused` needs to make `wanted` of `stored`."""
    change: Json = {key: None for key in stored if key not in wanted}
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(stored.get(key), dict):
            if inner := change_to(stored[key], value):
                change[key] = inner
        elif key not in stored or not is_same(stored[key], value):
            change[key] = value
    return change


def is_same(one: Any, other: Any) -> bool:
    """To Python, true equals 1."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def unmasked(given: Any, masked: Any, stored: Any, path: Path = ()) -> Any:
    """`given`, with the stored value wherever it still has the mask that was shown."""
    if _MASK not in json.dumps(given):
        return given
    if is_same(given, masked):
        return stored
    if isinstance(given, dict | list) and not any(_MASK in str(key) for key in children(given)):
        # An item's name may be masked too, so the two stored lists are matched by position.
        shown = children(masked)
        real = dict(zip(shown, children(stored).values(), strict=False))
        below = {}
        for step, each in children(given).items():
            old = _position_before(step, given, shown) if isinstance(step, int) else step
            below[step] = unmasked(each, shown.get(old), real.get(old), (*path, step))
        return below if isinstance(given, dict) else list(below.values())
    raise BadValues(
        f"{path_text(path) or 'A name in the values'} has the mask {HIDDEN} in a text or a place "
        "that you changed. Type the whole value, or leave it as it was shown."
    )


def _position_before(at: int, items: Any, shown: dict[Step, Any]) -> Step:
    """Of a list item that has no name. -1 if in doubt, so that it gets no other's secret."""
    before = list(shown.values())
    alike = [step for step, each in shown.items() if is_same(each, items[at])]
    if len(alike) == 1:
        return alike[0]
    is_in_place = len(items) == len(before) or is_same(items[: len(before)], before)
    return at if is_in_place and (not alike or at in alike) else -1


def new_templates(values: Json, stored: Iterable[Json]) -> list[Path]:
    """Where `values` have template syntax that none of `stored` has at that place."""
    known = {each for it in stored for each in _templates(it)}
    return [path for path, text in _templates(values) if (path, text) not in known]


def _templates(node: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    # A chart may join two values, so half of an opening counts too.
    if isinstance(node, str) and ("{{" in node or node.rstrip().endswith("{")):
        yield path, node
    for step, child in children(node).items():
        yield from _templates(step, (*path, step))
        yield from _templates(child, (*path, step))


def large_integers(values: Json) -> list[Path]:
    return [path for path, it in scalars(values) if type(it) is int and abs(it) in _LARGE]


def set_as_integers(record: Record) -> list[Path]:
    """A record does not say which large numbers came from --set, but its manifest shows it."""
    if not (large := large_integers(record.values)):
        return []
    texts = [record.manifest, *(each.manifest for each in record.hooks)]
    for document in [each for text in texts for each in documents_in(text)]:
        for value in mapping_at(document.body, "data").values():
            with suppress(ValueError, TypeError):
                texts.append(base64.b64decode(value, validate=True).decode())
    floats = {float(each) for text in texts for each in _FLOAT.findall(text)}
    return [path for path in large if float(value_at(record.values, path)) not in floats]


def set_key(path: Path) -> str:
    steps = (
        f"[{step}]" if isinstance(step, int) else "." + re.sub(r"[.,=\[\\]", r"\\\g<0>", str(step))
        for step in path
    )
    return "".join(steps)[1:]


def set_flag(path: Path, value: Any, *, is_text: bool) -> str:
    """For a shell."""
    text = re.sub(r"[,\\{]", r"\\\g<0>", value if isinstance(value, str) else json.dumps(value))
    # --set would read these as a number, a boolean or null. VALUE stands for a hidden text.
    is_ambiguous = is_text and re.fullmatch(r"(?i:true|false|null)|[-+]?[0-9]+|VALUE", text)
    flag = "--set-string" if is_ambiguous else "--set-json" if type(value) is float else "--set"
    return f"{flag} {shlex.quote(f'{set_key(path)}={text}')}"
