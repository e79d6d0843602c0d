"""A change to one field of the target: as a user asks for it, and as it is shown."""

from dataclasses import dataclass, field
from typing import Any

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
    # The stored value that was corrected with it, as in `image.tag`; empty if none was.
    value_path: str = ""
    # The same correction for the repository: a flag for Helm, and lines for a values file.
    set_flag: str = ""
    values_snippet: str = ""
    # What the next `helm upgrade` does to the edit.
    note: str = ""
