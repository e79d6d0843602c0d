"""Lines up the documents of the target and the base by the resource that each describes."""

import re
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache

from releases.compare.objects import annotation, marked, without_bookkeeping
from releases.compare.result import Subject
from releases.compare.versions import converted, served
from releases.helm.manifest import CRDS_FOLDER, Document, documents_in
from releases.helm.record import Record
from releases.kube.client import KubeError
from releases.kube.discovery import ApiResource, BadName, Discovery
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Identity, Json, lasting_group

HOOK = "helm.sh/hook"


@dataclass(frozen=True, repr=False)
class PastDocument:
    record: Record
    document: Document
    # In its namespace and at the entry's version, without the marks.
    body: Json
    succeeded: bool
    unserved: bool
    # From before the last good revision: it matters only for what it left behind.
    superseded: bool = False


@dataclass(repr=False)
class Entry:
    identity: Identity
    api: ApiResource | None
    # Why discovery could not say whether its kind is served.
    failure: str = ""
    # The CRD of the target that will serve its kind.
    definition: Identity | None = None
    document: Document | None = None
    desired: Json | None = None
    unserved: bool = False
    repeated: bool = False
    history: list[PastDocument] = field(default_factory=list)

    @property
    def recent_history(self) -> list[PastDocument]:
        """From the last good revision on."""
        return [past for past in self.history if not past.superseded]


class Inventory:
    def __init__(self, discovery: Discovery, subject: Subject) -> None:
        self._subject = subject
        self._served = cache(lambda api_version, kind: _look_up(discovery, api_version, kind))
        self.entries: dict[Identity, Entry] = {}
        self.hooks: list[Entry] = []
        # Helm installs a chart's crds/ folder ahead of the release, once, and never owns it.
        self.preinstalled = {self._entry(it.body).identity for it in subject.target.definitions}
        for document in subject.target.documents:
            self._add_target(document)
        for record in subject.base:
            for document in documents_in(record.manifest):
                self._add_past(record, document)

    def extras(self, like: Identity) -> list[Entry]:
        return [
            entry
            for entry in self.entries.values()
            if entry.document is None
            and (entry.identity.group, entry.identity.kind) == (like.group, like.kind)
        ]

    def renders(self, identity: Identity) -> bool:
        return identity in self.entries and self.entries[identity].document is not None

    def _add_target(self, document: Document) -> None:
        subject, entry = self._subject, self._entry(document.body)
        entry.document = document
        entry.desired = deepcopy(marked(_placed(document, entry), subject.name, subject.namespace))
        entry.unserved = _is_unserved(document, entry)
        if subject.target.is_candidate and annotation(document.body, HOOK):
            self.hooks.append(entry)
        elif subject.target.is_candidate and CRDS_FOLDER.match(document.source):
            self.preinstalled.add(entry.identity)
        else:
            entry.repeated = entry.identity in self.entries
            self.entries[entry.identity] = entry

    def _add_past(self, record: Record, document: Document) -> None:
        own = self._entry(document.body)
        entry = self.entries.setdefault(own.identity, own)
        good = self._subject.last_good
        succeeded = good is not None and good.version == record.version
        body = _placed(document, entry)
        superseded = good is not None and record.version < good.version
        unserved = _is_unserved(document, own)
        entry.history.append(PastDocument(record, document, body, succeeded, unserved, superseded))

    def _entry(self, body: Json) -> Entry:
        api_version, kind, metadata = body["apiVersion"], body["kind"], body["metadata"]
        api, failure = self._served(api_version, kind)
        definition = None
        if api is None and not failure:
            api, definition = self._defined(api_version, kind)
        namespace = metadata.get("namespace") or self._subject.namespace
        identity = Identity(
            lasting_group(api_version, kind),
            kind,
            namespace if api is None or api.namespaced else "",
            metadata.get("name") or "",
        )
        return Entry(identity, api, failure, definition)

    def _defined(self, api_version: str, kind: str) -> tuple[ApiResource | None, Identity | None]:
        for document in (*self._subject.target.documents, *self._subject.target.definitions):
            spec = document.body.get("spec")
            if document.body["kind"] != "CustomResourceDefinition" or not isinstance(spec, dict):
                continue
            listed = spec.get("versions")
            names = [value_at(each, ("name",)) for each in listed] if type(listed) is list else []
            versions = [f"{spec.get('group')}/{name}" for name in (*names, spec.get("version"))]
            plural = str(value_at(spec, ("names", "plural")))
            if value_at(spec, ("names", "kind")) != kind or api_version not in versions:
                continue
            if re.fullmatch(r"[a-z0-9-]+", plural):
                name = document.body["metadata"].get("name") or ""
                return (
                    ApiResource(api_version, kind, plural, spec.get("scope") != "Cluster"),
                    Identity("apiextensions.k8s.io", "CustomResourceDefinition", "", name),
                )
        return None, None


def current_record(subject: Subject) -> Record | None:
    """The revision that `helm upgrade` would merge against."""
    deployed = [record for record in subject.base if record.status == "deployed"]
    return (deployed or subject.base)[-1] if subject.base else None


def _look_up(discovery: Discovery, api_version: str, kind: str) -> tuple[ApiResource | None, str]:
    try:
        return served(discovery, api_version, kind), ""
    except BadName:
        return None, ""
    except KubeError as error:
        if error.status in (0, 401):
            raise
        return None, f"The API {api_version} did not answer: {error}"


def _is_unserved(document: Document, entry: Entry) -> bool:
    if entry.api is None:
        return not entry.failure
    return bool(entry.api.api_version != document.body["apiVersion"])


def _placed(document: Document, entry: Entry) -> Json:
    body = converted(document.body, entry.api.api_version) if entry.api else document.body
    namespace = entry.identity.namespace or None
    placed: Json = with_value(without_bookkeeping(body), ("metadata", "namespace"), namespace)
    return placed
