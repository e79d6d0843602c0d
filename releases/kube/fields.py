"""Paths into an object, and the fields in which two objects differ. Pure."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Named:
    """The list item with this name; `nth` tells apart items that share it."""

    name: str
    nth: int = 0


Step = str | int | Named
Path = tuple[Step, ...]

_PLAIN_KEY = re.compile(r"[\w-]+")


def path_text(path: Path) -> str:
    """As in `spec.containers[web].ports[0].name` and `metadata.labels["example.com/tier"]`."""
    text = ""
    for step in path:
        if isinstance(step, Named):
            text += f"[{step.name}#{step.nth + 1}]" if step.nth else f"[{step.name}]"
        elif isinstance(step, int) or not _PLAIN_KEY.fullmatch(step):
            text += f"[{json.dumps(step, ensure_ascii=False)}]"
        else:
            text += f".{step}"
    return text.removeprefix(".")


def item_steps(items: list[Any]) -> list[Step]:
    """Items are known by their names where all have one, else by position."""
    names = [_name(item) for item in items]
    if not all(names):
        return list(range(len(items)))
    seen: Counter[str] = Counter()
    steps: list[Step] = []
    for name in names:
        steps.append(Named(name, seen[name]))
        seen[name] += 1
    return steps


def _name(item: Any) -> str:
    if not isinstance(item, dict):
        return ""
    holder = item["metadata"] if isinstance(item.get("metadata"), dict) else item
    name = holder.get("name")
    return name if isinstance(name, str) else ""


def children(node: Any) -> dict[Step, Any]:
    if isinstance(node, list):
        return dict(zip(item_steps(node), node, strict=True))
    return dict(node) if isinstance(node, dict) else {}


def paired(old: list[Any], new: list[Any]) -> list[tuple[Any, Any]]:
    """Each new item after its old self, or None."""
    before = children(old)
    return [(before.get(step), item) for step, item in children(new).items()]


def value_at(node: Any, path: Path) -> Any:
    """None where there is nothing."""
    for step in path:
        if isinstance(node, dict):
            node = node.get(step)
        elif isinstance(node, list) and isinstance(step, int):
            node = node[step] if step < len(node) else None
        else:
            node = children(node).get(step)
    return node


def mapping_at(node: Any, *path: str) -> dict[str, Any]:
    """Empty where there is anything else: a document may have any shape."""
    for key in path:
        node = node.get(key) if isinstance(node, dict) else None
    return node if isinstance(node, dict) else {}


def items_at(node: Any, *path: str) -> list[Any]:
    found = mapping_at(node, *path[:-1]).get(path[-1])
    return found if isinstance(found, list) else []


def number_at(node: Any, *path: str, default: int = 0) -> int:
    found = mapping_at(node, *path[:-1]).get(path[-1])
    return found if isinstance(found, int) else default


def with_value(node: Any, path: Path, value: Any) -> Any:
    """A copy that shares whatever is off the path. None removes the field."""
    if not path:
        return value
    step, rest = path[0], path[1:]
    if value is None and value_at(node, path[:1]) is None:
        if isinstance(node, dict) and not rest:
            return {key: each for key, each in node.items() if key != step}
        return node
    child = with_value(value_at(node, path[:1]), rest, value)
    if isinstance(step, str):
        fields = {**node, step: child} if isinstance(node, dict) else {step: child}
        if child is None:
            del fields[step]
        return fields
    items = list(node) if isinstance(node, list) else []
    steps: list[Step] = list(range(len(items))) if isinstance(step, int) else item_steps(items)
    index = steps.index(step) if step in steps else len(items)
    items[index : index + 1] = [] if child is None else [child]
    return items


def differences(old: Any, new: Any, path: Path = ()) -> Iterator[Path]:
    """The deepest paths at which the two differ. Null, absent and an empty list are alike."""
    if old == new or (old in (None, []) and new in (None, [])):
        return
    sides = [side for side in (old, new) if side is not None]
    if all(isinstance(side, dict) for side in sides) and (old or new):
        before, after = old or {}, new or {}
        for key in sorted(before.keys() | after.keys()):
            yield from differences(before.get(key), after.get(key), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and _comparable_by_item(old, new):
        was, now = children(old), children(new)
        for step in {**now, **was}:
            if step in was and step in now:
                yield from differences(was[step], now[step], (*path, step))
            else:
                yield (*path, step)
    else:
        yield path


def _comparable_by_item(old: list[Any], new: list[Any]) -> bool:
    if not old or not new or not all(isinstance(item, dict) for item in (*old, *new)):
        return False
    before, after = item_steps(old), item_steps(new)
    if isinstance(before[0], int) or isinstance(after[0], int):
        return before == after
    shared = set(before) & set(after)
    return [step for step in before if step in shared] == [step for step in after if step in shared]


def leaves(node: Any, path: Path = ()) -> Iterator[Path]:
    below = children(node)
    if not below:
        yield path
    for step, child in below.items():
        yield from leaves(child, (*path, step))


def is_under(path: Path, ancestor: Path) -> bool:
    return path[: len(ancestor)] == ancestor


def overlap(one: Path, other: Path) -> bool:
    return is_under(one, other) or is_under(other, one)


def restored(node: Any, source: Any, paths: Iterable[Path]) -> Any:
    """A copy of `node` that has at each path what `source` has there, or nothing."""
    for path in paths:
        value = value_at(source, path)
        absent = value_at(node, path) is None
        node = with_value(node, path, value)
        if absent and value is not None and isinstance(path[-1], Named):
            *items, last = value_at(node, path[:-1])
            items.insert(item_steps(value_at(source, path[:-1])).index(path[-1]), last)
            node = with_value(node, path[:-1], items)
        # An empty map is not the same as none to a server that compares them.
        while len(path := path[:-1]) and value_at(source, path) is None:
            if value_at(node, path) in ({}, []):
                node = with_value(node, path, None)
    return node


_SELECTOR = re.compile(r'\[((?:[^\]"]|"(?:[^"\\]|\\.)*")*)\]')
_TERM = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*"|[^,]*)')


def resolve(node: Any, text: str) -> Path:
    """As far as `node` has it, the path that an error names: `spec.ports[0]`, `.env[name="A"]`."""
    text = text.removeprefix(".")
    if isinstance(node, dict):
        spellings = ((key, each) for key in node for each in (key, f"[{key}]"))
        found = [
            (len(each), key)
            for key, each in spellings
            if text.startswith(each) and text[len(each) : len(each) + 1] in ("", ".", "[")
        ]
        if found:
            length, key = max(found)
            return (key, *resolve(node[key], text[length:]))
    elif isinstance(node, list) and (selector := _SELECTOR.match(text)):
        terms = {key: value.strip('"') for key, value in _TERM.findall(selector[1])}
        for index, (step, item) in enumerate(children(node).items()):
            if str(index) == selector[1] or (terms and has_keys(item, terms)):
                return (step, *resolve(item, text[selector.end() :]))
    return ()


def has_keys(item: Any, keys: dict[str, Any]) -> bool:
    """A key that the item leaves to its default, such as a port's protocol, matches."""
    given = [key for key in keys if isinstance(item, dict) and item.get(key) is not None]
    return bool(given) and all(str(item[key]) == str(keys[key]) for key in given)
