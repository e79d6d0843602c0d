"""What a release is compared with, where that came from, and which parts a user supplied. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from releases.helm.manifest import Document, documents_in, parse_manifest
from releases.helm.record import Record
from releases.kube.fields import Path


class Origin(StrEnum):
    REVISION = "revision"
    # An upload that is only checked: the question is what Helm would do with it.
    CANDIDATE = "candidate"
    # An uploaded record that Refloat itself carries out.
    UPLOADED_RECORD = "uploaded_record"
    # A stored revision's chart, rendered again with other values or in another version.
    RENDERED = "rendered"
    # The objects as they were before a plan changed them.
    BACKUPS = "backups"
    # No objects at all, as after an uninstall.
    NOTHING = "nothing"


@dataclass(frozen=True)
class Target:
    origin: Origin
    documents: tuple[Document, ...] = field(repr=False)
    # The chart, values and hooks. None for the output of `helm template`, which has no record.
    record: Record | None = field(default=None, repr=False)
    # The stored revision that it is made from, unchanged. None for an upload.
    revision: Record | None = field(default=None, repr=False)
    # The fields that a user edited, by the position of their document; hooks count on after those.
    edited: Mapping[int, tuple[Path, ...]] = field(default_factory=dict)
    # Of a render: the texts that a user typed among its values, joined.
    typed: str = field(default="", repr=False)
    # The chart's crds/ folder, on a first install. Helm creates these first, and never owns them.
    definitions: tuple[Document, ...] = field(default=(), repr=False)

    @classmethod
    def of_revision(cls, record: Record) -> "Target":
        """Raises ManifestError."""
        documents = documents_in(record.manifest) or tuple(parse_manifest(record.manifest))
        return cls(Origin.REVISION, documents, record, record)

    @classmethod
    def of_candidate(cls, documents: Iterable[Document], record: Record | None = None) -> "Target":
        return cls(Origin.CANDIDATE, tuple(documents), record)

    @property
    def is_candidate(self) -> bool:
        return self.origin == Origin.CANDIDATE

    @property
    def is_uploaded(self) -> bool:
        return self.origin in (Origin.CANDIDATE, Origin.UPLOADED_RECORD)

    @property
    def is_user_supplied(self) -> bool:
        """Whether any part is. Such a part must never be compared with a secret value: the diff
        would tell the user whether they had guessed it."""
        return self.is_uploaded or self.origin == Origin.RENDERED or bool(self.edited)

    @property
    def number(self) -> int | None:
        return self.revision.version if self.revision else None

    def is_revision(self, number: int) -> bool:
        """Whether it is exactly that stored revision."""
        return self.origin == Origin.REVISION and not self.edited and self.number == number

    def is_edited(self, document: Document | None) -> bool:
        return self._edits_of(document) is not None

    def supplied_paths(self, document: Document | None) -> tuple[Path, ...]:
        """What a user supplied of one of its documents. The empty path means all of it."""
        if self.is_uploaded:
            return ((),)
        paths = self._edits_of(document) or ()
        # The cluster stores a Secret's `stringData` as `data`.
        return (*paths, *(("data", *path[1:]) for path in paths if path[:1] == ("stringData",)))

    def supplied_documents(self) -> list[tuple[Document, tuple[Path, ...]]]:
        """The resources and hooks of which a user supplied a part, each with those parts."""
        hooks = self.record.hooks if self.record and self.is_user_supplied else ()
        documents = [*self.documents, *(it for hook in hooks for it in documents_in(hook.manifest))]
        if self.is_uploaded:
            return [(each, ((),)) for each in documents]
        return [(documents[position], paths) for position, paths in self.edited.items()]

    def _edits_of(self, document: Document | None) -> tuple[Path, ...] | None:
        own = (at for at in self.edited if at < len(self.documents))
        return next((self.edited[at] for at in own if self.documents[at] is document), None)
