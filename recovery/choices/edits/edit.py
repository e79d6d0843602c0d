"""A change to one field of the target: as a user asks for it, and as it is shown."""

from dataclasses import dataclass, field
from typing import Any

from releases.kube.fields import Path
from releases.kube.identity import Identity


@dataclass(frozen=True)
class Edit:
    # A key, or `Kind/name`.
    resource: str
    # As in `spec.template.spec.containers[web].image`.
    path: str
    # None removes the field.
    value: Any = field(default=None, repr=False)
    # Makes a string of the number or boolean that is there, which may be masked.
    quote: bool = False


@dataclass(frozen=True)
class AppliedEdit:
    """Masked: fit for pages, chat and the audit trail."""

    identity: Identity
    is_hook: bool
    path: str
    before: Any
    after: Any
    # The value that Helm rendered it from, as in `image.tag`; empty if there is none.
    value_path: str = ""
    # The same correction for the repository: a flag for Helm, and lines for a values file.
    set_flag: str = ""
    values_snippet: str = ""
    # What the next `helm upgrade` does to the edit.
    note: str = ""


@dataclass(frozen=True, eq=False)
class EditedField:
    edit: Edit
    shown: AppliedEdit
    path: Path
    old: Any = field(repr=False)
    new: Any = field(repr=False)

    @property
    def name(self) -> str:
        return f"{self.shown.identity.key} {self.shown.path}"


@dataclass(frozen=True)
class Trace:
    """The value that an edited field comes from, or why the chart could not tell. Masked."""

    field: str
    value_path: str = ""
    set_flag: str = ""
    values_snippet: str = ""
    why_not: str = ""
