"""Reads `--set` and `--action`, the options of `propose` that have a syntax of their own."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NoReturn

import click

from refloat.client.server import Json

MAX_FILE_BYTES = 768 * 1024

Pairs = Iterable[tuple[str, str]]

# A key in brackets may hold an equals sign.
_ASSIGNMENT = re.compile(r'((?:[^=\["]|\["(?:[^"\\]|\\.)*"\]|\[[^\]"]*\])+)=(.*)', re.DOTALL)
_CONSTANTS = {"true": True, "false": False, "null": None}


def read_edits(typed: Pairs, strings: Pairs, documents: Pairs) -> list[Json]:
    return [
        *_edits("--set", typed, _as_helm_would),
        *_edits("--set-string", strings, str),
        *_edits("--set-json", documents, lambda text: json.loads(text, parse_constant=_not_json)),
    ]


def read_actions(texts: Iterable[str]) -> dict[str, str]:
    actions: dict[str, str] = {}
    for text in texts:
        resource, _, action = text.rpartition("=")
        if not resource or not action:
            raise click.UsageError("Write --action as Kind/name=ACTION.")
        if actions.setdefault(resource, action) != action:
            raise click.UsageError(f"--action gives {resource!r} two actions.")
    return actions


def read_text(file: IO[bytes]) -> str:
    data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise click.UsageError(f"{file.name} is larger than {MAX_FILE_BYTES >> 10} KiB.")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise click.UsageError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None


def _edits(option: str, pairs: Pairs, read: Callable[[str], Any]) -> Iterator[Json]:
    for resource, assignment in pairs:
        if not (match := _ASSIGNMENT.fullmatch(assignment)):
            raise click.UsageError(f"Write {option} as KEY=VALUE, or as Kind/name PATH=VALUE.")
        try:
            yield {"resource": resource, "path": match[1], "value": read(match[2])}
        except (ValueError, RecursionError) as error:
            raise click.UsageError(f"The value of {match[1]!r} is not JSON: {error}.") from None


def _as_helm_would(text: str) -> Any:
    """So `1.10` and `007` stay text."""
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text):
        return int(text)
    return _CONSTANTS.get(text.lower(), text)


def _not_json(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a number")
