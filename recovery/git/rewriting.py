"""Changes one value of a YAML text, and no other byte. Pure.

Each step is written in the first of a few ways that reads back as what was meant.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from recovery.git.layout import CannotPatch, Node, documents_in
from releases.fixes.difference import ABSENT, given_at
from releases.helm.manifest import dump_yaml
from releases.rendering.values import is_same

Path = tuple[str | int, ...]
# The start and the end of what goes, and what comes in its place.
Splice = tuple[int, int, str]

ANCHOR = "It comes from an anchor, or other values come from it through one."


def rewritten(text: str, index: int, path: Path, value: Any) -> str:
    """With `value` at `path` of the document at `index`. ABSENT removes. Raises CannotPatch."""
    documents = documents_in(text)
    old = (
        given_at(documents[index].value, path)
        if documents and isinstance(path[-1], str)
        else ABSENT
    )
    for step in _steps(path, old, value) if value != ABSENT else [(path, ABSENT, False)]:
        text = _with_step(text, index, *step)
    return text


def _steps(path: Path, old: Any, new: Any) -> Iterator[tuple[Path, Any, bool]]:
    """The fewest changes, so that comments inside stay. True inserts into a list."""
    if is_same(old, new):
        return
    if isinstance(old, dict) and isinstance(new, dict) and new:
        for key in new:
            yield from (
                _steps((*path, key), old[key], new[key])
                if key in old
                else [((*path, key), new[key], False)]
            )
        yield from (((*path, key), ABSENT, False) for key in old if key not in new)
    elif isinstance(old, list) and isinstance(new, list) and old and new:
        head = tail = 0
        while head < min(len(old), len(new)) and is_same(old[head], new[head]):
            head += 1
        while head + tail < min(len(old), len(new)) and is_same(old[-1 - tail], new[-1 - tail]):
            tail += 1
        both = min(len(old), len(new)) - tail
        for at in range(head, both):
            yield from _steps((*path, at), old[at], new[at])
        yield from (((*path, at), new[at], True) for at in range(both, len(new) - tail))
        yield from (((*path, both), ABSENT, False) for _ in range(len(old) - len(new)))
    else:
        yield path, new, False


def _with_step(text: str, index: int, path: Path, value: Any, inserts: bool) -> str:
    documents = documents_in(text)
    meant = [each.value for each in documents] or [None]
    meant[index] = _changed(meant[index], path, value, inserts)
    root = documents[index].root if documents else Node("scalar", len(text), len(text))
    for start, end, new in _Writer(text).splices(root, path, value, inserts):
        tried = text[:start] + new + text[end:]
        try:
            found = [each.value for each in documents_in(tried)] or [None]
        except CannotPatch:
            continue
        if is_same([it or None for it in found], [it or None for it in meant]):
            return tried
    uses_anchors = any(isinstance(each, yaml.AliasToken) for each in yaml.scan(text))
    raise CannotPatch(ANCHOR if uses_anchors else "It cannot be changed alone where it stands.")


def _changed(node: Any, path: Path, value: Any, inserts: bool) -> Any:
    if not path:
        return value
    step, rest = path[0], path[1:]
    if isinstance(step, int):
        if inserts and not rest:
            return [*node[:step], value, *node[step:]]
        item = _changed(node[step], rest, value, inserts)
        return [*node[:step], *([] if item is ABSENT else [item]), *node[step + 1 :]]
    fields = dict(node) if isinstance(node, dict) else {}
    fields[step] = _changed(fields.get(step), rest, value, inserts)
    return {key: each for key, each in fields.items() if each is not ABSENT}


class _Writer:
    def __init__(self, text: str) -> None:
        self._text = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        found = re.search(r"^( *)[^\s#-].*: *\r?\n\1( +)[^\s#-]", text, re.MULTILINE)
        self._step = len(found[2]) if found else 2

    def splices(self, root: Node, path: Path, value: Any, inserts: bool) -> Iterator[Splice]:
        parent, node, at = None, root, 0
        for depth, step in enumerate(path):
            rest, found = path[depth + 1 :], node.index_of(step)
            if node.kind == "alias":
                raise CannotPatch(ANCHOR)
            if value is ABSENT and not rest and found is not None and len(node.items) > 1:
                yield self._removed(node, found)
                return
            if value is ABSENT and not rest and found is not None:
                empty: Any = {} if node.kind == "map" else []
                yield from (
                    self._replaced(parent, at, node, empty)
                    if parent
                    else [self._removed(node, 0), (node.start, node.end, "{}")]
                )
                return
            if found is None and node.index_of("<<") is not None:
                raise CannotPatch(ANCHOR)
            if found is None or (inserts and not rest):
                if value is not ABSENT:
                    inner = _changed(None, rest, value, False)
                    is_filled = bool(node.items)
                    yield from (
                        self._added(node, step, inner)
                        if is_filled
                        else self._replaced(parent, at, node, {step: inner})
                    )
                return
            parent, node, at = node, node.items[found], found
        if node.kind == "alias" or node.anchor:
            raise CannotPatch(ANCHOR)
        yield from self._replaced(parent, at, node, value)

    def _replaced(self, parent: Node | None, at: int, node: Node, value: Any) -> Iterator[Splice]:
        start, end = node.start, node.end
        if parent is None:
            before = self._text[:start].removeprefix("\ufeff")
            lead = self._newline if before and not before.endswith("\n") else ""
            yield start, end, lead + self._block(value, 0) + (self._newline if start == end else "")
            return
        if not parent.style:
            column = self._column(self._start_of(parent, at))
            after_sign = (
                self._text.index(":", parent.keys[at].end) + 1
                if parent.keys
                else self._start_of(parent, at) + 1
            )
            is_empty_flow = node.style == "flow" and not node.items
            if (
                parent.keys
                and value
                and isinstance(value, dict | list)
                and (node.style != "flow" or is_empty_flow)
            ):
                inner = column + self._step
                # A comment after the old value stays on the key's line.
                line_end = self._line_end(end)
                block = self._newline + " " * inner + self._block(value, inner)
                yield after_sign, line_end, self._text[end:line_end] + block
            if isinstance(value, str) and "\n" in value:
                yield after_sign, end, " " + self._block({"_": value}, column).removeprefix("_: ")
            if start == end or (node.kind != "scalar" and not node.style):
                yield from ((after_sign, end, f" {it}") for it in self._inline(value, ""))
        for each in self._inline(value, node.style):
            yield start, end, each if start < end else f" {each}"

    def _added(self, node: Node, step: str | int, value: Any) -> Iterator[Splice]:
        is_before = isinstance(step, int) and step < len(node.items)
        start = self._start_of(node, int(step) if is_before else 0)
        if node.style:
            keys = [""] if isinstance(step, int) else [f"{it}: " for it in self._inline(step, "")]
            for entry in (key + it for key in keys for it in self._inline(value, "")):
                end = node.items[-1].end
                yield (start, start, f"{entry}, ") if is_before else (end, end, f", {entry}")
            return
        column = self._column(start)
        lead = self._newline + " " * column
        inline = json.dumps(value, ensure_ascii=False)
        entries = [
            self._block([value] if isinstance(step, int) else {step: value}, column),
            f"- {inline}" if isinstance(step, int) else f"{json.dumps(step)}: {inline}",
        ]
        if not is_before:
            end = self._line_end(node.end)
            yield from ((end, end, lead + each) for each in entries)
        if is_before or node.keys:
            yield from ((start, start, each + lead) for each in entries)

    def _removed(self, node: Node, at: int) -> Splice:
        start, end = self._start_of(node, at), node.items[at].end
        is_last = at + 1 == len(node.items)
        if node.style and is_last:
            return (node.items[at - 1].end if at else start), end, ""
        line = start - self._column(start)
        if node.style or self._text[line:start].strip():
            return start, end if is_last else self._start_of(node, at + 1), ""
        end = self._line_end(end)
        if end == len(self._text) and self._text[:line].endswith(self._newline):
            return line - len(self._newline), end, ""
        return line, end + len(self._newline), ""

    def _start_of(self, node: Node, at: int) -> int:
        """Of a map's key, or of the dash before a list's item."""
        if node.keys or node.style:
            return (node.keys or node.items)[at].start
        after = node.items[at - 1].end if at else node.start
        dash = re.compile(r"(?:\s|#.*|[&!]\S+)*-").match(self._text, after)
        return dash.end() - 1 if dash else after

    def _column(self, position: int) -> int:
        line = self._text[self._text.rfind("\n", 0, position) + 1 : position]
        return len(line.removeprefix("\ufeff"))

    def _line_end(self, position: int) -> int:
        found = re.compile(r"\r?\n|\Z").search(self._text, position)
        return found.start() if found else len(self._text)

    def _block(self, value: Any, column: int) -> str:
        """Its first line is not indented: that starts where the text is put."""
        lines = dump_yaml(value, indent=self._step).removesuffix("\n").split("\n")
        return self._newline.join([lines[0], *(it and " " * column + it for it in lines[1:])])

    def _inline(self, value: Any, style: str) -> Iterator[str]:
        if isinstance(value, str) and "\n" not in value and style != '"':
            if style != "'" and dump_yaml(value).removesuffix("\n") == value:
                yield value
            if style == "'":
                yield "'" + value.replace("'", "''") + "'"
        if isinstance(value, float):
            yield dump_yaml(value).strip()
        yield json.dumps(value, ensure_ascii=False)
        yield json.dumps(value)
