"""A revision's stored documents, masked, and only those within the caller's grants."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from access.caller import Caller
from access.refusals import BadInput
from access.roles import Role
from releases.compare.versions import served
from releases.helm.manifest import Document, ManifestError, documents_in, dump_yaml, parse_manifest
from releases.helm.record import Hook, Record
from releases.kube.discovery import BadName, Discovery
from releases.kube.identity import Identity, group_of
from releases.masking.hiding import mask_object, mask_pair
from releases.masking.secrets import Secrets, secrets_of
from releases.masking.values import ManifestText, ValueChange, values_diff
from releases.models import Release
from releases.observe import record_of, revision_of


@dataclass(frozen=True)
class Shown:
    identity: Identity
    source: str
    text: str
    hook: Hook | None = None


@dataclass(frozen=True)
class Edited:
    identity: Identity
    before: str
    after: str


@dataclass(frozen=True)
class ChangedValues:
    older: int
    newer: int
    # Each chart's name and version.
    old_chart: str
    new_chart: str
    values: list[ValueChange]
    # Only then are the older values worth going back to.
    older_worked: bool


def manifest_of(caller: Caller, release: Release, number: int) -> list[Shown]:
    record = record_of(release, number)
    return list(_shown(_reader(caller, release), record, record.manifest))


def hooks_of(caller: Caller, release: Release, number: int) -> list[Shown]:
    record, read = record_of(release, number), _reader(caller, release)
    return [
        replace(shown, hook=hook)
        for hook in record.hooks
        for shown in _shown(read, record, hook.manifest)
    ]


def edits_between(caller: Caller, release: Release, older: int, newer: int) -> list[Edited]:
    records, read = (
        [record_of(release, number) for number in (older, newer)],
        _reader(caller, release),
    )
    secrets = secrets_of(records)
    old, new = ({key: it.body for key, it in read(each, each.manifest)} for each in records)
    edits = []
    for identity in new | old:
        if old.get(identity) != new.get(identity):
            sides = mask_pair(old.get(identity, {}), new.get(identity, {}), secrets)
            edits.append(Edited(identity, *(dump_yaml(side) if side else "" for side in sides)))
    return edits


def values_between(caller: Caller, release: Release, older: int, newer: int) -> ChangedValues:
    old, new = (record_of(release, number) for number in (older, newer))
    charts = (f"{each.chart_name} {each.chart_version}" for each in (old, new))
    values = []
    if (old.values, old.chart_values) != (new.values, new.chart_values):
        secrets = secrets_of([old, new])
        texts = (manifest_text(caller, release, each, secrets) for each in (old, new))
        values = values_diff(old, new, *texts)
    earlier = revision_of(release, older)
    worked = earlier.succeeded and earlier.came_up is not False
    return ChangedValues(older, newer, next(charts), next(charts), values, worked)


def manifest_text(
    caller: Caller, release: Release, record: Record, secrets: Secrets, typed: str = ""
) -> ManifestText:
    """What its manifest and hooks show the caller, which decides which values are hidden."""
    read = _reader(caller, release)
    manifests = (record.manifest, *(hook.manifest for hook in record.hooks))
    visible = [it.body for each in manifests for _, it in read(record, each)]
    everything = [it.body for each in manifests for it in documents_in(each)]
    return ManifestText(everything, visible, secrets.less(typed), typed)


Reader = Callable[[Record, str], list[tuple[Identity, Document]]]


def _shown(read: Reader, record: Record, manifest: str) -> Iterator[Shown]:
    secrets = secrets_of([record])
    for identity, document in read(record, manifest):
        yield Shown(identity, document.source, dump_yaml(mask_object(document.body, secrets)))


def _reader(caller: Caller, release: Release) -> Reader:
    cluster = release.cluster
    discovery = cache(lambda: Discovery(cluster.connect()))

    @cache
    def is_namespaced(api_version: str, kind: str) -> bool:
        try:
            api = served(discovery(), api_version, kind)
        except BadName:
            return False
        return api is not None and api.namespaced

    def may_see(identity: Identity, api_version: str) -> bool:
        return caller.may(Role.VIEWER, cluster.name, None) or (
            caller.may(Role.VIEWER, cluster.name, identity.namespace)
            and is_namespaced(api_version, identity.kind)
        )

    def read(record: Record, manifest: str) -> list[tuple[Identity, Document]]:
        try:
            documents = documents_in(manifest) or parse_manifest(manifest)
        except ManifestError as error:
            raise BadInput(f"Revision {record.version} cannot be read: {error}") from None
        named = [(_identity(each, record), each) for each in documents]
        return [(it, each) for it, each in named if may_see(it, each.body["apiVersion"])]

    return read


def _identity(document: Document, record: Record) -> Identity:
    body, metadata = document.body, document.body.get("metadata") or {}
    namespace = metadata.get("namespace") or record.namespace
    name = metadata.get("name", "")
    return Identity(group_of(body["apiVersion"]), body["kind"], str(namespace), str(name))
