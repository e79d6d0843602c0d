"""Keeps a candidate from being used to test guesses at a live secret. Pure."""

import base64
import secrets
from collections.abc import Iterator
from typing import Any

from releases.compare.masking import Concealed, conceal
from releases.compare.objects import essence
from releases.compare.secrets import Secrets
from releases.kube.fields import Path, children, restored, value_at, with_value
from releases.kube.identity import Json


def guesses(desired: Json, live: Json, known: Secrets) -> list[Path]:
    """Where the candidate gives a value and the live one is hidden."""
    given = essence(desired)
    hidden = _concealed(conceal(essence(live), known))
    return [path for path in hidden if isinstance(value_at(given, path), str | int | float)]


def as_if_different(desired: Json, paths: list[Path]) -> Json:
    """Trailing white space changes a value, yet leaves JSON, YAML and PEM valid."""
    body = essence(desired)
    tail = "\n" + "".join(secrets.choice(" \t") for _ in range(64))
    for path in paths:
        value = value_at(body, path)
        if not isinstance(value, str):
            value += 1 + secrets.randbelow(10**6)
        elif body["kind"] == "Secret" and path[0] == "data":
            try:
                value = base64.b64encode(base64.b64decode(value) + tail.encode()).decode()
            except ValueError:
                continue
        else:
            value += tail
        body = with_value(body, path, value)
    return _spelt_like(desired, body)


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
