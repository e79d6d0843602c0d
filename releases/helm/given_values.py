"""Reads values as Helm's --values, --set-json, --set and --set-string do. Pure."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from releases.helm.yamlreader import BadYaml, Budget, read_yaml

MAX_INDEX = 1000
MAX_DEPTH = 30

Values = dict[str, Any]

_SEPARATOR = re.compile(r"^---[ \t]*(?:#.*)?$", re.MULTILINE)
_STEP = re.compile(r"((?:[^.,=\[\\]|\\.)+)((?:\[\d{1,6}\])*)([.=])", re.DOTALL)
_TEXT = re.compile(r"(?:[^,\\]|\\.)*", re.DOTALL)
_LIST = re.compile(r"\{((?:[^}\\]|\\.)*)\}", re.DOTALL)
_CONSTANTS = {"true": True, "false": False, "null": None}


class UnreadableValues(ValueError):
    """The message quotes no value."""


def given_values(
    files: Iterable[str] = (),
    set_json: Iterable[str] = (),
    sets: Iterable[str] = (),
    set_string: Iterable[str] = (),
    *,
    start: Values | None = None,
) -> Values:
    """In Helm's order: each of these wins over those before it."""
    values = start or {}
    for text in files:
        values = over(values, read_values(text))
    flags: list[tuple[str, Iterable[str], Callable[[str, int], tuple[Any, int]]]] = [
        ("--set-json", set_json, _json),
        ("--set", sets, lambda text, at: _plain(text, at, _typed)),
        ("--set-string", set_string, lambda text, at: _plain(text, at, str)),
    ]
    for flag, texts, read in flags:
        for text in texts:
            at = 0
            while at < len(text):
                path, at = _key(flag, text, at)
                value, at = read(text, at)
                values = _with(values, path, value)
                at += text.startswith(",", at)
    return values


def read_values(text: str) -> Values:
    """A values file. Of several documents, each is merged over those before it, as in Helm 4."""
    values: Values = {}
    line, budget = 1, Budget()
    for document in _SEPARATOR.split(text.removeprefix("\ufeff").replace("\r\n", "\n")):
        try:
            found = read_yaml(document, budget)
        except BadYaml as error:
            where = f"line {line + error.line}"
            raise UnreadableValues(f"The values are not valid YAML: {where}: {error}.") from None
        if found is not None and not isinstance(found, dict):
            raise UnreadableValues(
                "Values are lines such as `replicaCount: 2`, not a list or text."
            )
        values, line = over(values, found or {}), line + document.count("\n")
    return values


def over(under: Any, given: Any) -> Any:
    """As Helm merges values: maps by key, and anything else whole."""
    if not isinstance(under, dict) or not isinstance(given, dict):
        return given
    return under | {key: over(under.get(key), each) for key, each in given.items()}


def _key(flag: str, text: str, at: int) -> tuple[list[str | int], int]:
    path: list[str | int] = []
    while (step := _STEP.match(text, at)) and len(path) < MAX_DEPTH:
        indexes = [int(each) for each in re.findall(r"\d+", step[2])]
        if any(each > MAX_INDEX for each in indexes):
            raise UnreadableValues(f"A list's index in {flag} may be at most {MAX_INDEX}.")
        path, at = [*path, _unescaped(step[1]), *indexes], step.end()
        if step[3] == "=":
            return path, at
    raise UnreadableValues(
        f"Write {flag} as KEY=VALUE, such as image.tag=1.2. A comma starts the next KEY=VALUE, so "
        "write \\, for a comma in a value."
    )


def _plain(text: str, at: int, convert: Callable[[str], Any]) -> tuple[Any, int]:
    if not text.startswith("{", at):
        found = _TEXT.match(text, at)
        assert found is not None
        return convert(_unescaped(found[0])), found.end()
    if not (listed := _LIST.match(text, at)):
        raise UnreadableValues("A list that starts with { must end with }.")
    items = re.findall(rf"({_TEXT.pattern}),", f"{listed[1]},", re.DOTALL)
    return [convert(_unescaped(each)) for each in items], listed.end()


def _json(text: str, at: int) -> tuple[Any, int]:
    at = len(text) - len(text[at:].lstrip())
    if text[at : at + 1] in ("", ","):
        return None, at
    try:
        value, at = json.JSONDecoder().raw_decode(text, at)
    except (ValueError, RecursionError):
        raise UnreadableValues("A value of --set-json is not JSON.") from None
    return value, len(text) - len(text[at:].lstrip())


def _typed(text: str) -> Any:
    """So 1.10 and 007 stay text."""
    if re.fullmatch(r"0|[1-9][0-9]{0,18}|[-+][0-9]{1,19}", text) and abs(int(text)) < 2**63:
        return int(text)
    return _CONSTANTS.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


def _with(node: Any, path: list[str | int], value: Any) -> Any:
    if not path:
        return value
    step, *rest = path
    if isinstance(step, str):
        fields = node if isinstance(node, dict) else {}
        return fields | {step: _with(fields.get(step), rest, value)}
    items = list(node) if isinstance(node, list) else []
    items += [None] * (step + 1 - len(items))
    items[step] = _with(items[step], rest, value)
    return items
