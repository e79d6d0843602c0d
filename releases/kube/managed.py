"""Reads and rewrites `metadata.managedFields`. Pure."""

import json
from collections.abc import Iterator
from typing import Any

from releases.kube.fields import Path, children, has_keys, is_under, value_at
from releases.kube.identity import Json

# A `fieldsV1` tree as the paths of its members.
FieldSet = frozenset[tuple[str, ...]]


def entries_of(live: Json) -> list[Json]:
    return [{"manager": "", **each} for each in live["metadata"].get("managedFields") or ()]


def members(entry: Json) -> FieldSet:
    def walk(tree: Json, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
        if path and (not tree or "." in tree):
            yield path
        for key, below in tree.items():
            if key != ".":
                yield from walk(below, (*path, key))

    return frozenset(walk(entry.get("fieldsV1") or {}, ()))


def with_members(entry: Json, fields: FieldSet) -> Json:
    tree: Json = {}
    parents = {member[:length] for member in fields for length in range(len(member))}
    for member in sorted(fields):
        node = tree
        for key in member:
            node = node.setdefault(key, {})
        if member in parents:
            node["."] = {}
    return {**entry, "fieldsType": "FieldsV1", "fieldsV1": tree}


def locate(node: Any, member: tuple[str, ...]) -> Path | None:
    """Where `node` has this member, if it does."""
    if not member:
        return ()
    form, _, key = member[0].partition(":")
    found: list[tuple[Any, Any]] = []
    if form == "f" and isinstance(node, dict) and key in node:
        found = [(key, node[key])]
    elif form in ("k", "v") and isinstance(node, list):
        wanted = json.loads(key)
        found = [
            (step, item)
            for step, item in children(node).items()
            if (has_keys(item, wanted) if form == "k" else item == wanted)
        ]
    for step, child in found:
        if (rest := locate(child, member[1:])) is not None:
            return (step, *rest)
    return None


def owners(live: Json, path: Path) -> list[Json]:
    """The entries that own this field, or the indivisible map or list that holds it."""
    return [entry for entry in entries_of(live) if _owns(entry.get("fieldsV1") or {}, live, path)]


def _owns(tree: Json, node: Any, path: Path) -> bool:
    if not path:
        return True
    for key, below in tree.items():
        if key.startswith("f:") and key[2:] != path[0]:
            continue
        if (step := locate(node, (key,))) and is_under(path, step):
            child = children(node)[path[0]]
            if (not below and key.startswith("f:")) or _owns(below, child, path[1:]):
                return True
    return False


def set_by(fields: FieldSet, body: Json) -> FieldSet:
    """Those of `fields` that applying `body` would claim."""
    parents = {member[:length] for member in fields for length in range(len(member))}
    return frozenset(
        member
        for member in fields
        if locate(body, member) is not None
        # An update also claims each map that it makes; an apply only the keys.
        and not (member in parents and member[-1].startswith("f:"))
    )


def unchanged(fields: FieldSet, old: Json, new: Json) -> FieldSet:
    """Those of `fields` that `new` has too, with the same value unless they only hold others."""
    parents = {member[:length] for member in fields for length in range(len(member))}
    return frozenset(
        member
        for member in fields
        if (was := locate(old, member)) is not None and (now := locate(new, member)) is not None
        if member in parents or value_at(old, was) == value_at(new, now)
    )


def slot_of(entry: Json) -> tuple[str, str, str]:
    """An object has one entry for each."""
    return entry["manager"], entry["operation"], entry.get("subresource", "")
