"""The resources that a target and its base speak of, each under its identity."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from releases.compare.result import Subject
from releases.helm.manifest import Document, parse_manifest
from releases.kube.client import KubeError
from releases.kube.discovery import ApiResource, BadName, Discovery
from releases.kube.fields import value_at
from releases.kube.identity import Identity, group_of

# The same objects, which the `extensions` group once served as well.
_MOVED = {
    "Deployment": "apps",
    "DaemonSet": "apps",
    "ReplicaSet": "apps",
    "Ingress": "networking.k8s.io",
    "NetworkPolicy": "networking.k8s.io",
    "PodSecurityPolicy": "policy",
}


@dataclass(frozen=True)
class Serving:
    api: ApiResource | None = None
    # The document's own version is not served.
    unserved: bool = False
    # The CRD of the target that will serve it.
    definition: Identity | None = None
    # Why discovery could not say.
    trouble: str = ""


@dataclass
class Entry:
    identity: Identity
    serving: Serving
    # None if only the base has it.
    document: Document | None = None
    # Its distinct documents in the base, oldest first.
    bases: list[Document] = field(default_factory=list)
    last_good: Document | None = None
    # Helm reads the last good manifest before an upgrade, and stops if that names an unserved API.
    unreadable_to_helm: bool = False


def take_inventory(discovery: Discovery, subject: Subject) -> dict[Identity, Entry]:
    """The target's resources in manifest order, then those that only the base has."""
    locator = _Locator(discovery, subject)
    entries: dict[Identity, Entry] = {}
    for document in subject.documents:
        identity, serving = locator.locate(document)
        entries[identity] = Entry(identity, serving, document)
    good = subject.last_good.manifest if subject.last_good else None
    for manifest in dict.fromkeys(record.manifest for record in subject.base):
        is_target = subject.target is not None and manifest == subject.target.manifest
        for document in subject.documents if is_target else parse_manifest(manifest):
            identity, serving = locator.locate(document)
            entry = entries.setdefault(identity, Entry(identity, serving))
            if all(each.body != document.body for each in entry.bases):
                entry.bases.append(document)
            if manifest == good:
                entry.last_good = document
                entry.unreadable_to_helm = serving.unserved
    return entries


class _Locator:
    def __init__(self, discovery: Discovery, subject: Subject) -> None:
        self._discovery = discovery
        self._namespace = subject.namespace
        self._defined = _defined_by(subject.documents)
        self._known: dict[tuple[str, str], Serving] = {}

    def locate(self, document: Document) -> tuple[Identity, Serving]:
        version, kind = document.body["apiVersion"], document.body["kind"]
        if (version, kind) not in self._known:
            self._known[version, kind] = self._serving(version, kind)
        serving = self._known[version, kind]
        namespace = value_at(document.body, ("metadata", "namespace")) or self._namespace
        if serving.api and not serving.api.namespaced:
            namespace = ""
        name = value_at(document.body, ("metadata", "name")) or ""
        return Identity(_group(version, kind), kind, str(namespace), str(name)), serving

    def _serving(self, version: str, kind: str) -> Serving:
        try:
            if api := self._discovery.find(version, kind):
                return Serving(api)
            if (version, kind) in self._defined:
                return self._defined[version, kind]
            return Serving(self._discovery.preferred(_group(version, kind), kind), unserved=True)
        except BadName:
            return Serving(unserved=True)
        except KubeError as error:
            if error.status in (0, 401):
                raise
            return Serving(trouble=str(error))


def _group(version: str, kind: str) -> str:
    group = group_of(version)
    return _MOVED.get(kind, group) if group == "extensions" else group


def _defined_by(documents: Iterable[Document]) -> dict[tuple[str, str], Serving]:
    defined = {}
    for body in (
        each.body for each in documents if each.body["kind"] == "CustomResourceDefinition"
    ):
        name = str(value_at(body, ("metadata", "name")))
        definition = Identity("apiextensions.k8s.io", body["kind"], "", name)
        kind, plural = (value_at(body, ("spec", "names", key)) for key in ("kind", "plural"))
        versions = value_at(body, ("spec", "versions"))
        # The plural goes into API paths.
        if not (isinstance(plural, str) and plural.replace("-", "").isalnum()):
            continue
        for each in versions if isinstance(versions, list) else ():
            version = f"{value_at(body, ('spec', 'group'))}/{value_at(each, ('name',))}"
            namespaced = value_at(body, ("spec", "scope")) != "Cluster"
            api = ApiResource(version, str(kind), plural, namespaced)
            defined[version, str(kind)] = Serving(api, unserved=True, definition=definition)
    return defined
