"""A verdict before it is masked for display."""

from collections.abc import Callable
from dataclasses import dataclass, field

from releases.compare.malformed import Malformed
from releases.compare.result import Patch, Replacement, Verdict
from releases.helm.manifest import Document
from releases.kube.fields import Path
from releases.kube.identity import Identity, Json

NO_CHANGE = "Nothing would change."


@dataclass(frozen=True, repr=False)
class Judgement:
    verdict: Verdict
    reason: str
    # The object as the target would leave it; None where the target's own document says it all.
    outcome: Json | None = None
    immutable: dict[Path, str] = field(default_factory=dict)
    owners: dict[Path, str] = field(default_factory=dict)
    patch: Patch | None = None
    forced_patch: Patch | None = None
    replacement: Replacement | None = None
    forced_replacement: Replacement | None = None
    blind: tuple[Path, ...] = ()
    helm_refusal: str = ""
    other_blockers: tuple[str, ...] = ()
    namespace_refusal: str = ""
    malformed: tuple[Malformed, ...] = ()
    fails_again: str = ""
    refused_fields: tuple[Path, ...] = ()
    delete_refusal: str = ""
    recreate_refusal: str = ""
    owned_by: str = ""
    managed_by: str = ""
    after: tuple[Identity, ...] = ()
    unchecked: tuple[str, ...] = ()
    # Few callers need it, and finding it takes a merge for each revision.
    origin: Document | Callable[[], Document | None] | None = None

    @property
    def blocker(self) -> str:
        """Why `helm upgrade` would be stopped by it, or might be."""
        stopped = self.verdict in (Verdict.REJECTED, Verdict.UNKNOWN)
        refused = self.verdict in (Verdict.IMMUTABLE, Verdict.CONFLICT) and self.helm_refusal
        return self.reason if stopped or refused else self.helm_refusal
