"""Reading and rewriting `managedFields`: who owns which field. Pure."""

import json
from dataclasses import dataclass
from typing import Any

from releases.kube.fields import Path, value_at
from releases.kube.identity import Json


@dataclass(frozen=True)
class Holder:
    manager: str
    operation: str
    subresource: str
    # What it holds: the path asked about, or an indivisible value above it.
    path: Path


def entries_of(obj: Json) -> list[Json]:
    return list(obj["metadata"].get("managedFields") or ())


def holders(obj: Json, path: Path) -> list[Holder]:
    return [
        Holder(entry.get("manager", ""), entry["operation"], entry.get("subresource", ""), held)
        for entry in entries_of(obj)
        if (held := _held(entry.get("fieldsV1") or {}, obj, path)) is not None
    ]


def is_own(entry: Json, manager: str, operation: str) -> bool:
    own = entry.get("manager") == manager and entry["operation"] == operation
    return own and not entry.get("subresource")


def union(one: Json, other: Json) -> Json:
    return {key: union(one.get(key, {}), other.get(key, {})) for key in {**one, **other}}


def without(fields: Json, taken: Json) -> Json:
    left = {}
    for key, below in fields.items():
        if key not in taken:
            left[key] = below
        elif rest := without(below, taken[key]):
            left[key] = rest
    return left


def _held(fields: Json, node: Any, path: Path) -> Path | None:
    for depth, step in enumerate(path):
        if depth and not fields:
            # An item or map that is owned as such says nothing about what was added inside it.
            return path[:depth] if isinstance(node, list) or step in node else None
        child = value_at(node, (step,))
        below = fields.get(f"f:{step}") if isinstance(step, str) else _of_item(fields, child)
        if below is None or child is None:
            return None
        fields, node = below, child
    return path


def _of_item(fields: Json, item: Any) -> Json | None:
    for name, below in fields.items():
        kind, _, text = name.partition(":")
        if kind == "v" and json.loads(text) == item:
            return dict(below)
        if kind == "k" and isinstance(item, dict) and json.loads(text).items() <= item.items():
            return dict(below)
    return None
