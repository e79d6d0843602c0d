"""The three-way merge of base, target and live that client-side Helm performs. Pure."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from releases.kube.fields import children
from releases.kube.identity import Json
from releases.kube.schemas import Schema

_QUANTITY = re.compile(r"(\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(m|k|[KMGTPE]i|[MGTPE])?")
_UNITS = (
    {None: Decimal(1), "m": Decimal("0.001")}
    | {unit: Decimal(1000**power) for power, unit in enumerate("kMGTPE", 1)}
    | {f"{unit}i": Decimal(1024**power) for power, unit in enumerate("KMGTPE", 1)}
)
_QUANTITY_MAPS = {"requests", "limits", "hard", "capacity", "max", "min", "default", "emptyDir"}


def three_way(bases: Sequence[Json], target: Json, live: Json, schema: Schema) -> Json:
    """What any of `bases` had and the target lacks is removed; what only live has stays."""
    merged: Json = _merge(bases, target, live, schema, gentle=False, within="")
    return merged


def foreseen(bases: Sequence[Json], target: Json, live: Json, schema: Schema) -> Json:
    """The merge as the server would store it, for when it refuses to say: items of replaced lists
    keep their defaults, quantities their spelling, and empty values stay away."""
    merged: Json = _merge(bases, target, live, schema, gentle=True, within="")
    return merged


def merge_patch(old: Json, new: Json) -> Json:
    """The JSON merge patch from one to the other. It replaces lists whole, so it can express
    repeated keys, and its nulls clear what a server-side apply cannot."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            if inner := merge_patch(old[key], value):
                patch[key] = inner
        elif key not in old or not _same(old[key], value):
            patch[key] = value
    return patch


def _same(one: Any, other: Any) -> bool:
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _merge(
    bases: Sequence[Any], target: Any, live: Any, schema: Schema, *, gentle: bool, within: str
) -> Any:
    if isinstance(target, dict):
        replaces = "replace" in schema.strategies and not gentle
        now = live if isinstance(live, dict) and not replaces else {}
        maps = [each for each in bases if isinstance(each, dict)]
        return _merge_maps(maps, target, now, schema, gentle=gentle, within=within)
    if isinstance(target, list):
        lists = [each for each in bases if isinstance(each, list)]
        return _merge_lists(lists, target, live if isinstance(live, list) else [], schema, gentle)
    return target


def _merge_maps(
    bases: list[Json], target: Json, live: Json, schema: Schema, *, gentle: bool, within: str
) -> Json:
    merged = {
        key: value
        for key, value in live.items()
        if key in target or not any(key in base for base in bases)
    }
    for key, value in target.items():
        if value is None:
            # A null that was always there leaves alone what the server fills in for it.
            if not (gentle and all(base.get(key) is None for base in bases)):
                merged.pop(key, None)
        elif gentle and _is_stored_as(value, live.get(key), within, bool(schema.child(key).node)):
            continue
        else:
            before = [base[key] for base in bases if key in base]
            child = schema.child(key)
            merged[key] = _merge(before, value, live.get(key), child, gentle=gentle, within=key)
    # A union, such as a volume's source: setting one member clears the others.
    if "retainKeys" in schema.strategies and merged != live:
        return {key: value for key, value in merged.items() if key in target}
    return merged


def _is_stored_as(value: Any, stored: Any, within: str, is_typed: bool) -> bool:
    if stored is None:
        return value in ({}, []) or (is_typed and value in ("", False))
    amounts = _amount(value), _amount(stored)
    return within in _QUANTITY_MAPS and None not in amounts and amounts[0] == amounts[1]


def _amount(value: Any) -> Decimal | None:
    match = None if isinstance(value, dict | list) else _QUANTITY.fullmatch(str(value))
    return Decimal(match[1]) * _UNITS[match[2]] if match else None


def _merge_lists(
    bases: list[list[Any]], target: list[Any], live: list[Any], schema: Schema, gentle: bool
) -> list[Any]:
    def merged(before: list[Any], item: Any, now: Any) -> Any:
        return _merge(before, item, now, schema.item, gentle=gentle, within="")

    wanted, present = _keyed(target, schema), _keyed(live, schema)
    if "merge" not in schema.strategies or wanted is None or present is None:
        if not gentle:
            return [merged([], item, None) for item in target]
        was, now = [children(base) for base in bases], children(live)
        return [
            merged([base[step] for base in was if step in base], item, now.get(step))
            for step, item in children(target).items()
        ]
    earlier = [(_key(item, schema), item) for base in bases for item in base]
    dropped = {key for key, _ in earlier}
    foreign = [key for key in present if key not in wanted and key not in dropped]
    return [
        merged([item for was, item in earlier if was == key], wanted[key], present.get(key))
        if key in wanted
        else present[key]
        for key in _interleave(list(wanted), foreign, list(present))
    ]


def _key(item: Any, schema: Schema) -> str:
    return repr(item.get(schema.merge_key) if isinstance(item, dict) else item)


def _keyed(items: list[Any], schema: Schema) -> dict[str, Any] | None:
    """None if a key repeats, which no merge by key can express."""
    keyed = {_key(item, schema): item for item in items}
    return keyed if len(keyed) == len(items) else None


def _interleave(wanted: list[str], foreign: list[str], live: list[str]) -> list[str]:
    """The target's order, with each foreign item ahead of the first one that it preceded."""
    position = {key: index for index, key in enumerate(live)}
    order: list[str] = []
    for key in wanted:
        while foreign and key in position and position[foreign[0]] < position[key]:
            order.append(foreign[0])
            foreign = foreign[1:]
        order.append(key)
    return order + foreign
