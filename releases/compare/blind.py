"""Keeps what a user supplied from being used to test guesses at a live secret. Pure."""

import base64
from collections.abc import Iterator
from typing import Any

from releases.compare.objects import essence
from releases.kube.fields import Path, children, leaves, restored, value_at, with_value
from releases.kube.identity import Json
from releases.masking.hiding import Concealed, conceal
from releases.masking.secrets import Secrets

# Trailing white space changes a value, yet leaves JSON, YAML and PEM valid.
_TAIL = "\n" + " \t" * 32


def guesses(desired: Json, live: Json, known: Secrets) -> list[Path]:
    """Where the target gives a value and the live one is hidden."""
    given = essence(desired)
    hidden = _concealed(conceal(essence(live), known))
    return [path for path in hidden if isinstance(value_at(given, path), str | int | float)]


def as_if_different(desired: Json, live: Json, paths: list[Path]) -> Json:
    """The same every time, so that a plan can be drafted again."""
    body = essence(desired)
    for path in paths:
        is_encoded = body["kind"] == "Secret" and path[0] == "data"
        value = _changed(value_at(body, path), is_encoded=is_encoded)
        if value == value_at(live, path):
            value = _changed(value, is_encoded=is_encoded)
        body = with_value(body, path, value)
    return _spelt_like(desired, body)


def _changed(value: Any, *, is_encoded: bool) -> Any:
    if not isinstance(value, str):
        return value + 1
    if not is_encoded:
        return value + _TAIL
    try:
        return base64.b64encode(base64.b64decode(value) + _TAIL.encode()).decode()
    except ValueError:
        return value


def with_given_values(body: Json, made_up: Json, desired: Json) -> Json:
    """The body of a write that was rehearsed with made-up values, with the real ones instead."""
    for fake, real in ((made_up, desired), (essence(made_up), essence(desired))):
        for path in leaves(fake):
            value, given = value_at(fake, path), value_at(real, path)
            if given is not None and value != given and value_at(body, path) == value:
                body = with_value(body, path, given)
    return body


def as_if_equal(desired: Json, live: Json, paths: list[Path]) -> Json:
    return _spelt_like(desired, restored(essence(desired), live, paths))


def _spelt_like(desired: Json, body: Json) -> Json:
    """An apply of `data` conflicts with another manager's where one of `stringData` does not."""
    if not isinstance(desired.get("stringData"), dict) or "stringData" in body:
        return body
    for key in desired["stringData"]:
        if (stored := value_at(body, ("data", key))) and desired["stringData"][key] is not None:
            text = base64.b64decode(stored).decode(errors="replace")
            body = with_value(restored(body, {}, [("data", key)]), ("stringData", key), text)
    return body


def _concealed(node: Any, path: Path = ()) -> Iterator[Path]:
    if isinstance(node, Concealed):
        yield path
    for step, child in children(node).items():
        yield from _concealed(child, (*path, step))
