"""Applies a user's edits to a stored revision. Pure.

An edit must never reveal, move or test a masked value. So paths are looked up in the masked
document, and no answer depends on whether a given value equals a hidden one.
"""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from access.refusals import BadInput
from recovery.choices.edits.edit import AppliedEdit, Edit, EditedField
from recovery.choices.edits.paths import by_name, by_position, parse_path
from recovery.choices.keys import key_of
from releases.compare.result import Subject
from releases.compare.target import Target
from releases.helm.manifest import (
    Document,
    ManifestError,
    documents_in,
    parse_manifest,
    render_manifest,
)
from releases.helm.record import Record
from releases.kube.fields import (
    Named,
    Path,
    is_under,
    leaves,
    overlap,
    path_text,
    value_at,
    with_value,
)
from releases.kube.identity import Identity, Json, lasting_group
from releases.masking.hiding import HIDDEN, mask_object
from releases.masking.secrets import Secrets, secrets_of

MAX_EDITS = 100
MAX_VALUE_BYTES = 256 * 1024

_IDENTITY = (("kind",), ("metadata", "name"), ("metadata", "namespace"))


@dataclass(frozen=True, eq=False)
class Editable:
    """A document of the target's manifest, or of one of its hooks."""

    identity: Identity
    document: Document
    # The position of its hook in the record; None for a resource of the manifest.
    hook: int | None


@dataclass(frozen=True)
class _Change:
    # By position, so that it still holds after a list item's name is edited.
    path: Path
    text: str
    value: Any
    # Whether the user typed the value.
    is_supplied: bool


def editables(target: Target, namespace: str) -> list[Editable]:
    hooks = enumerate(target.record.hooks if target.record else ())
    found: list[tuple[Document, int | None]] = [(each, None) for each in target.documents]
    found += [(each, index) for index, hook in hooks for each in documents_in(hook.manifest)]
    return [Editable(identity_of(each.body, namespace), each, hook) for each, hook in found]


def identity_of(body: Json, namespace: str) -> Identity:
    """As if its kind were namespaced: only the cluster can tell that it is not."""
    metadata, group = body["metadata"], lasting_group(body["apiVersion"], body["kind"])
    namespace = metadata.get("namespace") or namespace
    return Identity(group, body["kind"], namespace, metadata.get("name") or "")


def find_editable(name: str, among: Sequence[Editable]) -> Editable:
    key = key_of(name, (each.identity for each in among))
    found = [it for it in among if key in (it.identity.key, replace(it.identity, namespace="").key)]
    if found:
        # Of two documents of one resource, the last is the one that counts.
        return ([each for each in found if each.hook is None] or found)[-1]
    raise BadInput(f"The target has no resource {name[:300]!r}. Give its key, or Kind/name.")


def apply_edits(subject: Subject, edits: Sequence[Edit]) -> tuple[Target, tuple[EditedField, ...]]:
    target = subject.target
    if not edits or target.record is None:
        return target, ()
    if len(edits) > MAX_EDITS:
        raise BadInput(f"A plan takes at most {MAX_EDITS} edits. Deploy a corrected chart instead.")
    everything, secrets = editables(target, subject.namespace), secrets_of(subject.stored_records)
    grouped: dict[Editable, list[Edit]] = {}
    for edit in edits:
        grouped.setdefault(find_editable(edit.resource, everything), []).append(edit)
    edited: dict[Editable, Document] = {}
    supplied = dict(target.edited)
    applied: list[EditedField] = []
    for editable, own in grouped.items():
        before = editable.document.body
        masked = mask_object(before, secrets)
        changes = [_change(edit, before, masked) for edit in own]
        after = _changed(editable, changes)
        _require_still_masked(before, masked, mask_object(after, secrets), changes)
        edited[editable] = replace(editable.document, body=after, text="")
        typed = (by_name(after, it.path) for it in changes if it.is_supplied)
        position = everything.index(editable)
        supplied[position] = (*supplied.get(position, ()), *typed)
        # What was typed is masked by its place alone: a stored secret would confirm a guess.
        shown = mask_object(after, Secrets())
        for edit, change in zip(own, changes, strict=True):
            old, old_shown = value_at(before, change.path), value_at(masked, change.path)
            new_shown = None if change.value is None else value_at(shown, change.path)
            if old != old_shown and not change.is_supplied and change.value is not None:
                new_shown = old_shown
            result = AppliedEdit(
                editable.identity, editable.hook is not None, change.text, old_shown, new_shown
            )
            path = by_name(after if old is None else before, change.path)
            applied.append(EditedField(edit, result, path, old, change.value))
    documents = tuple(edited.get(it, it.document) for it in everything if it.hook is None)
    record = _record(target.record, everything, edited)
    return replace(target, documents=documents, record=record, edited=supplied), tuple(applied)


def _change(edit: Edit, before: Json, masked: Json) -> _Change:
    path = parse_path(edit.path, masked)
    text, old, value = path_text(path), value_at(masked, path), edit.value
    if any(overlap(path, each) for each in _IDENTITY):
        raise BadInput(f"{text} cannot be edited: kind, name and namespace identify the resource.")
    if (edit.quote or value is None) and old is None:
        raise BadInput(f"The target does not set {text}.")
    positions = by_position(masked, path)
    if edit.quote:
        stored = value_at(before, positions)
        if value is not None or isinstance(stored, dict | list):
            raise BadInput(f"To quote {text}, it must be a single value, and none may be given.")
        value = stored if isinstance(stored, str) else json.dumps(stored)
        return _Change(positions, text, value, is_supplied=False)
    if isinstance(path[-1], Named) and value is not None:
        if not isinstance(value, dict):
            raise BadInput(f"{text} is a list item, so its value must be a map.")
        value = value if "metadata" in value else {"name": path[-1].name, **value}
    _require_plain(value, text)
    if old == value and type(old) is type(value):
        raise BadInput(f"{text} already has that value in the target.")
    return _Change(positions, text, value, is_supplied=value is not None)


def _require_plain(value: Any, text: str) -> None:
    try:
        written = json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, TypeError, RecursionError):
        raise BadInput(f"The value for {text} is not valid JSON.") from None
    if len(written) > MAX_VALUE_BYTES:
        raise BadInput(f"The value for {text} is larger than {MAX_VALUE_BYTES >> 10} KiB.")
    if HIDDEN[:-1].encode() in written:
        raise BadInput(
            f"The value for {text} holds the mask {HIDDEN}, which would be written as it is. "
            "Give the whole value, or edit a field that has no hidden part."
        )


def _changed(editable: Editable, changes: list[_Change]) -> Json:
    for one, other in combinations(changes, 2):
        if overlap(_reach(one), _reach(other)):
            raise BadInput(f"The edits of {one.text} and {other.text} overlap. Make them one edit.")
    before = after = editable.document.body
    for change in changes:
        after = with_value(after, change.path, change.value)
    try:
        parse_manifest(render_manifest([Document(after)]))
    except (ManifestError, RecursionError) as error:
        raise BadInput(f"The edited {editable.identity} cannot be read. {error}") from None
    if identity_of(after, editable.identity.namespace) != editable.identity:
        raise BadInput("apiVersion can be edited only to another version of the same API group.")
    if _hook_annotations(after) != _hook_annotations(before):
        raise BadInput("The annotations helm.sh/hook* cannot be edited. Deploy a corrected chart.")
    return after


def _reach(change: _Change) -> Path:
    """Removing a list item moves those after it."""
    removes_item = change.value is None and isinstance(change.path[-1], int)
    return change.path[:-1] if removes_item else change.path


def _hook_annotations(body: Json) -> Json:
    annotations = value_at(body, ("metadata", "annotations")) or {}
    return {key: each for key, each in annotations.items() if key.startswith("helm.sh/hook")}


def _require_still_masked(before: Json, masked: Json, after: Json, changes: list[_Change]) -> None:
    """A value is often masked for what stands beside it, such as the flag --password."""
    # A quoted value is still the same secret.
    replaced = [each.path for each in changes if each.is_supplied or each.value is None]
    for path in leaves(masked):
        positions, shown = by_position(masked, path), value_at(masked, path)
        is_replaced = any(is_under(positions, each) for each in replaced)
        is_masked = shown != value_at(before, positions)
        if is_masked and not is_replaced and value_at(after, path) != shown:
            raise BadInput(
                f"The edit would move or reveal the hidden value of {path_text(path)}. "
                "Replace that value too, or deploy a corrected chart."
            )


def _record(record: Record, everything: list[Editable], edited: dict[Editable, Document]) -> Record:
    raw = {**record.raw, "hooks": deepcopy([it for it in record.raw.get("hooks") or () if it])}
    for hook in {each.hook for each in edited}:
        text = render_manifest(edited.get(it, it.document) for it in everything if it.hook == hook)
        if hook is None:
            raw["manifest"] = text
        else:
            # What ran before was another hook, so this one is still to run.
            raw["hooks"][hook] |= {
                "manifest": text.removeprefix("---\n"),
                "last_run": {"phase": ""},
            }
    return Record(raw)
