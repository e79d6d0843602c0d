"""Masks texts and objects that may hold what a user supplied. Pure.

Hiding a stored secret inside a user's own text would confirm that they had guessed it. So their
text is masked only by where it stands and by the secrets that they supplied themselves.
"""

import json
from collections.abc import Iterable
from typing import Any

from releases.compare.result import Subject
from releases.compare.target import Origin
from releases.kube.fields import Path, is_under, item_steps, leaves, value_at
from releases.kube.identity import Json
from releases.masking.hiding import mask_object
from releases.masking.secrets import Secrets, secrets_of


def own_secrets(subject: Subject, bodies: Iterable[Json] = ()) -> Secrets:
    """Those that may be hidden in what a user supplied, which is among `bodies`."""
    target = subject.target
    if target.origin != Origin.RENDERED or target.record is None:
        return secrets_of(objects=bodies)
    # A field that a render changes may hold a stored secret beside what was typed.
    return secrets_of([*subject.stored_records, target.record], bodies).less(target.typed)


def secrets_for_messages(subject: Subject, objects: Iterable[Json] = ()) -> Secrets:
    target, known = subject.target, secrets_of(subject.stored_records, objects)
    if not target.is_user_supplied:
        return known
    given = [
        value_at(document.body, path)
        for document, paths in target.supplied_documents()
        for path in paths
    ]
    own = secrets_of(filter(None, [target.record]), [each.body for each in target.documents])
    if target.origin == Origin.RENDERED:
        return (known | own).less(target.typed)
    return known.less(json.dumps(given, ensure_ascii=False)) | own


def masked_document(subject: Subject, body: Json) -> Json:
    """A resource or a hook of the target, as rendered or as it will be sent."""
    target = subject.target
    if target.is_uploaded:
        bodies = [each.body for each in target.documents]
        return mask_object(body, secrets_of(filter(None, [target.record]), [*bodies, body]))
    supplied = [
        path
        for document, paths in target.supplied_documents()
        if _name(document.body) == _name(body)
        for path in paths
    ]
    if not supplied:
        return mask_object(body, secrets_of(subject.stored_records, [body]))
    as_stored = mask_object(body, secrets_of(subject.stored_records))
    as_typed = mask_object(body, own_secrets(subject))
    masked: Json = combined(body, as_stored, as_typed, unedited_leaves(body, supplied))
    return masked


def unedited_leaves(body: Json, supplied: Iterable[Path]) -> set[Path]:
    supplied = tuple(supplied)
    return {path for path in leaves(body) if not any(is_under(path, it) for it in supplied)}


def combined(node: Any, one: Any, other: Any, of_one: set[Path], path: Path = ()) -> Any:
    """Two masked copies of `node` as one: the leaves `of_one` from the first."""
    if isinstance(node, dict):
        return {k: combined(node[k], one[k], other[k], of_one, (*path, k)) for k in node}
    if isinstance(node, list):
        items = zip(item_steps(node), node, one, other, strict=True)
        return [combined(item, a, b, of_one, (*path, step)) for step, item, a, b in items]
    return one if path in of_one else other


def _name(body: Json) -> tuple[object, object]:
    return body.get("kind"), value_at(body, ("metadata", "name"))
