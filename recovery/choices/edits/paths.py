"""Reads a path as `releases.kube.fields.path_text` writes it. Pure."""

import json
import re
from typing import Any

from access.refusals import BadInput
from releases.kube.fields import Named, Path, Step, children, path_text, value_at

MAX_DEPTH = 40

_STEP = re.compile(
    r'\.(?P<key>[^.\[\]\s"]+)'
    r'|\[(?P<quoted>"(?:[^"\\]|\\.)*")\]'
    r'|\[(?P<item>[^\[\]"#]+)(?:#(?P<nth>[1-9][0-9]{0,3}))?\]'
)
_EXAMPLE = 'spec.template.spec.containers[web].image or metadata.labels["example.com/tier"]'


def parse_path(text: str, document: Any) -> Path:
    """Keys of maps may be new. Of list items only the last step may be, and it is appended."""
    rest = text.strip()
    rest = rest if rest.startswith((".", "[")) else f".{rest}"
    path: Path = ()
    while rest:
        match = _STEP.match(rest)
        if match is None or len(path) == MAX_DEPTH:
            raise BadInput(f"The path {text[:200]!r} cannot be read. Write it like {_EXAMPLE}.")
        rest = rest[match.end() :]
        path = (*path, _step(match, document, path, is_last=not rest))
    return path


def _step(match: re.Match[str], document: Any, parent: Path, *, is_last: bool) -> Step:
    node, where = value_at(document, parent), path_text(parent)
    if node is not None and not isinstance(node, dict | list):
        raise BadInput(f"{where} is a single value, so it has no field {match[0].lstrip('.')}.")
    # Where there is nothing yet, only the key of a label or an annotation has a slash.
    if match["item"] and (isinstance(node, list) or (node is None and "/" not in match["item"])):
        return _item(match, node or [], where, is_last=is_last)
    if isinstance(node, list):
        raise BadInput(f"{where} is a list. Choose an item: {_listed(node)}.")
    try:
        return str(
            json.loads(match["quoted"]) if match["quoted"] else match["key"] or match["item"]
        )
    except ValueError:
        raise BadInput(f"The key {match['quoted'][:200]} is not a valid quoted string.") from None


def _item(match: re.Match[str], items: list[Any], where: str, *, is_last: bool) -> Step:
    steps, text = list(children(items)), match["item"]
    named = Named(text, int(match["nth"] or 1) - 1)
    if named in steps:
        return named
    if re.fullmatch(r"[0-9]{1,6}", text):
        if int(text) < len(steps):
            return steps[int(text)]
        if is_last and int(text) == len(steps):
            return int(text)
    elif is_last and not named.nth and all(isinstance(each, Named) for each in steps):
        return named
    raise BadInput(f"{where} has no item {match[0][:100]}. It has: {_listed(items)}.")


def _listed(items: list[Any]) -> str:
    return ", ".join(path_text((step,)) for step in list(children(items))[:20]) or "none"


def by_position(document: Any, path: Path) -> Path:
    """The same path with each list item given by its position, which survives a new name."""
    positions: Path = ()
    for depth, step in enumerate(path):
        steps = list(children(value_at(document, path[:depth])))
        if isinstance(step, Named):
            step = steps.index(step) if step in steps else len(steps)
        positions = (*positions, step)
    return positions


def by_name(document: Any, path: Path) -> Path:
    """The reverse of `by_position`."""
    named: Path = ()
    for step in path:
        steps = list(children(value_at(document, named)))
        named = (*named, steps[step] if isinstance(step, int) else step)
    return named
