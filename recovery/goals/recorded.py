"""The new revision's manifest. The next upgrade merges against it, so it claims nothing that was
not applied. Pure."""

from dataclasses import replace

from recovery.choices.choices import Choices
from recovery.steps.actions import Action
from releases.compare.result import Comparison, Resource, Verdict
from releases.compare.versions import converted
from releases.helm.manifest import Document, documents_in, render_manifest
from releases.helm.record import Record
from releases.kube.fields import value_at
from releases.kube.identity import Json


def recorded_manifest(comparison: Comparison, choices: Choices) -> str:
    subject = comparison.subject
    record = comparison.target.record
    recorded = [
        (resource, _document(resource, choices, subject.last_good))
        for resource in comparison.resources
    ]
    if record and all(document is resource.document for resource, document in recorded):
        return record.manifest
    return render_manifest(document for _, document in recorded if document)


def _document(resource: Resource, choices: Choices, last_good: Record | None) -> Document | None:
    document = resource.document
    if document is None:
        return None
    if choices.action(resource) == Action.ABANDON:
        document = _as_it_was(resource, document, last_good)
    elif (patch := choices.patch(resource)) and patch.recorded is not None:
        document = _with_body(document, patch.recorded)
    outdated = resource.unserved or document is not resource.document
    if document and outdated and resource.api:
        return _with_body(document, converted(document.body, resource.api.api_version))
    return document


def _as_it_was(resource: Resource, target: Document, last_good: Record | None) -> Document | None:
    if resource.verdict == Verdict.UNOWNED:
        return None
    if resource.live is not None:
        return resource.origin
    if resource.verdict != Verdict.UNKNOWN or last_good is None:
        return None
    # It could not be read, so the last revision known to have been applied speaks for it.
    named = (it for it in documents_in(last_good.manifest) if _name(it.body) == _name(target.body))
    return next(named, None)


def _name(body: Json) -> tuple[object, ...]:
    return body.get("kind"), *(value_at(body, ("metadata", key)) for key in ("namespace", "name"))


def _with_body(document: Document, body: Json) -> Document:
    return document if body == document.body else replace(document, body=body, text="")
