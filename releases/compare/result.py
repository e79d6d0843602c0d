"""What goes into a comparison and what comes out.

Fields kept out of `repr` hold unmasked objects: they are for planning, never for display.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from releases.compare.lazy import Lazy
from releases.compare.malformed import Malformed
from releases.compare.target import Target
from releases.helm.manifest import Document
from releases.helm.record import Record
from releases.kube.client import Write
from releases.kube.discovery import ApiResource
from releases.kube.fields import Path, path_text
from releases.kube.identity import Identity, Json

FLUX_MANAGER = "helm-controller"


class Verdict(StrEnum):
    IN_SYNC = "in_sync"
    PATCHABLE = "patchable"
    IMMUTABLE = "immutable"
    CONFLICT = "conflict"
    MISSING = "missing"
    UNOWNED = "unowned"
    EXTRA = "extra"
    REJECTED = "rejected"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Subject:
    """A release and what it is compared with."""

    name: str
    namespace: str
    target: Target
    # The revisions that may have left something in the cluster, ascending.
    base: tuple[Record, ...] = field(default=(), repr=False)
    last_good: Record | None = field(default=None, repr=False)

    @property
    def stored_records(self) -> tuple[Record, ...]:
        """Those whose secret values are known. No user supplied any part of them."""
        target = self.target
        own = target.revision if target.is_user_supplied else target.record
        return (*self.base, *filter(None, [own]))


@dataclass(frozen=True)
class Style:
    """How the release's own Helm writes."""

    server_side: bool
    manager: str

    @property
    def fails_on_conflicts(self) -> bool:
        """A client-side merge overwrites another manager's field, and Flux always forces."""
        return self.server_side and self.manager != FLUX_MANAGER


@dataclass(frozen=True)
class Change:
    """One field from live to target, masked. An absent value is None."""

    path: str
    live: Any
    target: Any
    immutable: bool = False
    reason: str = ""
    # The field manager that owns this field and conflicts with Helm.
    owner: str = ""
    # `path` in the form that `releases.kube.fields.value_at` takes.
    steps: Path = field(default=(), repr=False, compare=False)


@dataclass(frozen=True)
class Patch:
    """An in-place write that passed its dry-run. It carries the live UID as a precondition."""

    # None when keeping the live values leaves nothing to write.
    write: Write | None
    # The document for the new revision's manifest; None if the target's stands as it is.
    recorded: Json | None = field(repr=False)
    # The dry-run's answer.
    result: Json = field(repr=False)
    # Paths that keep their live value because they are immutable.
    kept: tuple[str, ...] = ()
    # Paths that stay with another field manager.
    left: tuple[str, ...] = ()
    # Helm's own write is refused on this live object, and a repair stands in for it.
    repaired: bool = False
    # Why upgrading to the same chart would be refused even after this patch; empty if it would not.
    fails_again: str = ""


@dataclass(frozen=True)
class Replacement:
    """What is created in place of an object that cannot be patched."""

    # The live object with the target's changes, less what the cluster assigns.
    body: Json = field(repr=False)
    # The dry-run's answer, with the server's defaults.
    result: Json = field(repr=False)
    # It has the live replica count, whatever that is by the time of the write.
    keeps_count: bool = False
    # Paths that stay with another field manager, as in a patch.
    left: tuple[str, ...] = ()
    # Paths that someone else set, and that the new object cannot have.
    lost: tuple[str, ...] = ()

    def leaves(self, path: Path) -> bool:
        return any(path_text(path[:depth]) in self.left for depth in range(1, len(path) + 1))


@dataclass(frozen=True)
class Resource:
    identity: Identity
    verdict: Verdict
    reason: str
    # The version to read and write it at; None if its kind is gone or it is hidden.
    api: ApiResource | None = None
    changes: tuple[Change, ...] = ()
    # For `patchable`, `conflict` and, if one passes, `immutable`. For `unowned`: after adoption.
    patch: Patch | None = None
    # The variant that takes the conflicting fields from their owners.
    forced_patch: Patch | None = None
    # For `immutable`, unless the target is a candidate. The second takes the conflicting fields.
    replacement: Replacement | None = None
    forced_replacement: Replacement | None = None
    # Supplied values that were rehearsed as if they differed from the live secret ones.
    blind: tuple[Path, ...] = ()
    # For `extra` and `immutable`: why a dry-run delete was refused; empty if it passed.
    delete_refusal: str = ""
    # For `immutable` and `missing`: why it would not work although its dry-run create passes
    # (pod quota, PodSecurity, a taken address, a port out of range, a missing class).
    recreate_refusal: str = ""
    # For `in_sync`: the fields over which Helm's apply conflicts all the same, with their managers.
    held: tuple[tuple[str, str], ...] = ()
    # For `unowned`: "NAMESPACE/NAME" of the live release that owns it.
    owned_by: str = ""
    # A tool that manages it without Helm, as in "Argo CD (application shop)".
    managed_by: str = ""
    # Resources of this comparison that must be created or pruned first.
    after: tuple[Identity, ...] = ()
    # What could not be checked, in words.
    unchecked: tuple[str, ...] = ()
    # Why `helm upgrade` would be stopped by it, or might be; empty if it would not.
    blocker: str = ""
    # What would stop it next, once that is fixed.
    other_blockers: tuple[str, ...] = ()
    # The one of those reasons that says that its namespace does not exist.
    namespace_refusal: str = ""
    # For `rejected`: the fields that do not fit the kind's schema.
    malformed: tuple[Malformed, ...] = ()
    # For `in_sync`: why Helm's own write of it is refused all the same, and over which fields.
    fails_again: str = ""
    refused_fields: tuple[str, ...] = ()
    # Outside the caller's grants: `unknown`, and nothing of it was read.
    hidden: bool = False
    # Its document names an API version that the cluster does not serve.
    unserved: bool = False
    # Masked YAML of the two sides, for the diff view.
    live_text: Lazy[str] = Lazy("")
    target_text: Lazy[str] = Lazy("")
    # The same for another version of its target side, such as its replacement.
    text_of: Callable[[Json], str] = field(default=lambda after: "", repr=False, compare=False)
    live: Json | None = field(default=None, repr=False)
    # The target's document as Helm would send it: marked, in its namespace, at a served version.
    desired: Json | None = field(default=None, repr=False)
    # Its document in the target, and the one in the base that the live object came from.
    document: Document | None = field(default=None, repr=False)
    origin: Lazy[Document | None] = Lazy(None)

    @property
    def key(self) -> str:
        return self.identity.key


@dataclass(frozen=True)
class Blocker:
    text: str
    # False if it only could not be checked.
    certain: bool = True


class Result(StrEnum):
    """What the cluster would say to `helm upgrade`."""

    ACCEPTED = "accepted"
    REJECTED = "rejected"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Comparison:
    subject: Subject
    style: Style
    # The target's resources in manifest order, then the extra ones.
    resources: tuple[Resource, ...]
    # What would stop `helm upgrade` to this target, all at once, in words.
    blockers: tuple[str, ...] = ()
    # Those of the blockers that only could not be checked.
    unknowns: tuple[str, ...] = ()

    @property
    def result(self) -> Result:
        if len(self.blockers) > len(self.unknowns):
            return Result.REJECTED
        return Result.UNKNOWN if self.unknowns else Result.ACCEPTED

    @property
    def target(self) -> Target:
        return self.subject.target

    @property
    def ok(self) -> bool:
        return not self.blockers
