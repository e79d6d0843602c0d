"""Edits that evidently fix what is wrong with a resource. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from recovery.choices.available import ReleaseComparison
from recovery.choices.edits.applying import identity_of
from recovery.choices.edits.edit import Edit
from releases.compare.malformed import Mistake
from releases.compare.result import Resource, Subject, Verdict
from releases.compare.supplied import masked_document
from releases.helm.manifest import documents_in
from releases.kube.fields import leaves, path_text, value_at
from releases.kube.identity import Json
from releases.masking.hiding import mask_object
from releases.masking.secrets import secrets_of

MAX_SUGGESTIONS = 20

_MISSPELT_SIZE = re.compile(r"([0-9.]+) ?([kmgt])(?:i?b|i)", re.IGNORECASE)


@dataclass(frozen=True)
class Suggestion:
    edit: Edit
    # As in "Quote data.port of ConfigMap settings".
    description: str


def suggested_edits(compared: ReleaseComparison) -> list[Suggestion]:
    subject, target = compared.comparison.subject, compared.comparison.target
    if target.revision is None:
        return []
    found: list[Suggestion] = []
    for resource in compared.comparison.resources:
        is_rejected = resource.verdict == Verdict.REJECTED
        if resource.document and (is_rejected or compared.offers[resource.key].failing):
            body = resource.document.body
            masked = masked_document(subject, body)
            own = (
                _typos(resource, body, masked)
                if is_rejected
                else _last_good_images(subject, resource, masked)
            )
            edited = {
                it.path for it in compared.edits if it.identity.name == resource.identity.name
            }
            found += (each for each in own if each.edit.path not in edited)
    return found[:MAX_SUGGESTIONS]


def _typos(resource: Resource, body: Json, masked: Json) -> Iterator[Suggestion]:
    for field in resource.malformed:
        text, shown = path_text(field.path), value_at(masked, field.path)
        is_visible = shown is not None and shown == value_at(body, field.path)
        if field.mistake == Mistake.UNQUOTED and shown is not None:
            edit = Edit(resource.key, text, quote=True)
            yield Suggestion(edit, f"Quote {text} of {resource.identity}")
        elif field.mistake == Mistake.QUOTED and is_visible:
            edit = Edit(resource.key, text, field.corrected(shown))
            yield Suggestion(edit, f"Remove the quotes from {text} of {resource.identity}")
        elif field.mistake == Mistake.BAD_QUANTITY and is_visible and (size := _size(shown)):
            description = f"Change {text} of {resource.identity} from {shown} to {size}"
            yield Suggestion(Edit(resource.key, text, size), description)


def _size(text: Any) -> str:
    match = _MISSPELT_SIZE.fullmatch(str(text))
    return f"{match[1]}{match[2].upper()}i" if match else ""


def _last_good_images(subject: Subject, resource: Resource, masked: Json) -> Iterator[Suggestion]:
    good = subject.last_good
    for document in documents_in(good.manifest) if good else ():
        if good is None or identity_of(document.body, subject.namespace) != resource.identity:
            continue
        shown = mask_object(document.body, secrets_of(subject.stored_records))
        for path in (each for each in leaves(masked) if each[-1] == "image"):
            image = value_at(shown, path)
            if image not in (None, value_at(masked, path)) and image == value_at(
                document.body, path
            ):
                yield Suggestion(
                    Edit(resource.key, path_text(path), image),
                    f"Use the image of revision {good.version}, {image}, in {resource.identity}",
                )
