"""The merges that Helm does on the client. Pure."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from releases.kube.fields import Path, children
from releases.kube.identity import Json
from releases.kube.quantity import same_amount
from releases.kube.schema import Shape

_Key = tuple[str, int]


class Base(NamedTuple):
    """What an earlier revision held. One that failed may never have been applied."""

    value: Any
    succeeded: bool = True


def three_way(bases: Sequence[Base], target: Any, live: Any, shape: Shape) -> Any:
    """`live` with what `target` says, less what a base put there and `target` no longer has."""
    if "replace" in shape.strategies:
        live = None
    if isinstance(target, dict):
        retain = "retainKeys" in shape.strategies
        return _merge_maps(bases, target, live if isinstance(live, dict) else {}, shape, retain)
    if isinstance(target, list):
        return _merge_lists(bases, target, live if isinstance(live, list) else [], shape)
    return live if shape.is_quantity and same_amount(target, live) else target


def _merge_maps(
    bases: Sequence[Base], target: Json, live: Json, shape: Shape, retain: bool
) -> Json:
    def below(key: str) -> list[Base]:
        held = (base for base in bases if isinstance(base.value, dict) and key in base.value)
        return [Base(base.value[key], base.succeeded) for base in held]

    merged = {
        key: value
        for key, value in live.items()
        if key not in target and not (retain and target) and not _came_from(below(key), value)
    }
    for key, value in target.items():
        if value is not None:
            merged[key] = three_way(below(key), value, live.get(key), shape.child(key))
    return merged


def _came_from(bases: Sequence[Base], live: Any) -> bool:
    return any(base.succeeded or _shows(live, base.value) for base in bases)


def _shows(live: Any, value: Any) -> bool:
    if isinstance(value, dict) and isinstance(live, dict):
        return not value or any(_shows(live.get(key), each) for key, each in value.items())
    return isinstance(value, list) or value == live or same_amount(value, live)


def _merge_lists(bases: Sequence[Base], target: list[Any], live: list[Any], shape: Shape) -> Any:
    wanted = _keyed(target, shape)
    present = _keyed(live, shape)
    if "merge" not in shape.strategies or wanted is None or present is None:
        if not shape.is_known:
            return target
        return [three_way((), item, None, shape.item) for item in target]
    held = [(_keyed(base.value, shape) or {}, base.succeeded) for base in bases]

    def below(key: _Key) -> list[Base]:
        return [Base(items[key], succeeded) for items, succeeded in held if key in items]

    retain = "retainKeys" in shape.strategies
    items = {key: item for key, item in present.items() if not _came_from(below(key), item)}
    foreign = [key for key in items if key not in wanted]
    for key, item in wanted.items():
        if shape.merge_key:
            item = _merge_maps(below(key), item, present.get(key, {}), shape.item, retain)
        items[key] = item
    # The server orders by the live list after new items have taken the slots of deleted ones.
    order = [key for key in present if key in items] + [key for key in wanted if key not in present]
    return [items[key] for key in _interleaved(foreign, list(wanted), order[: len(present)])]


def _keyed(items: Any, shape: Shape) -> dict[_Key, Any] | None:
    """By merge key and occurrence. None if an item has no key."""
    if not isinstance(items, list):
        return None
    seen: Counter[str] = Counter()
    keyed = {}
    for item in items:
        key = item
        if shape.merge_key:
            key = item.get(shape.merge_key) if isinstance(item, dict) else None
        if not isinstance(key, str | int):
            return None
        keyed[repr(key), seen[repr(key)]] = item
        seen[repr(key)] += 1
    return keyed


def _interleaved(foreign: list[_Key], wanted: list[_Key], present: list[_Key]) -> Iterator[_Key]:
    """The target's order, with others' items staying ahead of what they were ahead of."""
    position = {key: index for index, key in enumerate(present)}
    waiting = list(foreign)
    for key in wanted:
        while waiting and position[waiting[0]] < position.get(key, -1):
            yield waiting.pop(0)
        yield key
    yield from waiting


def merge_patch(before: Json, after: Json) -> Json:
    """The JSON merge patch from one to the other."""
    patch: Json = {key: None for key in before if key not in after}
    for key, value in after.items():
        if key in before and before[key] == value:
            continue
        both_maps = isinstance(value, dict) and isinstance(before.get(key), dict)
        patch[key] = merge_patch(before[key], value) if both_maps else value
    return patch


def patched(live: Any, patch: Any) -> Any:
    """What a JSON merge patch makes of `live`."""
    if not isinstance(patch, dict):
        return patch
    result = dict(live) if isinstance(live, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = patched(result.get(key), value)
    return result


def unmergeable(merged: Any, live: Any, shape: Shape, path: Path = ()) -> Iterator[Path]:
    """The lists whose repeated keys make a strategic merge patch contradict its own order."""
    if merged == live or not shape.is_known:
        return
    if isinstance(merged, dict) and isinstance(live, dict):
        for key, value in merged.items():
            yield from unmergeable(value, live.get(key), shape.child(key), (*path, key))
    elif shape.merge_key and (wanted := _keyed(merged, shape)) and (had := _keyed(live, shape)):
        order = [name for name, _ in wanted]
        # The patch pairs a new duplicate with the old item, and so resends both.
        doubled = {name for name, nth in wanted if nth and (name, nth) not in had}
        changed = (key for key in wanted if key[0] in doubled or wanted[key] != had.get(key))
        sent = sorted((name for name, _ in changed), key=order.index)
        remaining = iter(order)
        if not all(name in remaining for name in sent):
            yield path
        for step, (key, item) in zip(children(merged), wanted.items(), strict=True):
            yield from unmergeable(item, had.get(key), shape.item, (*path, step))


def undeclared(value: Any, shape: Shape, path: Path = ()) -> Iterator[Path]:
    """The fields that the kind does not have."""
    if not shape.is_known:
        return
    names = shape.field_names
    for step, child in children(value).items():
        if not isinstance(step, str):
            yield from undeclared(child, shape.item, (*path, step))
        elif names and step not in names:
            yield (*path, step)
        else:
            yield from undeclared(child, shape.child(step), (*path, step))
