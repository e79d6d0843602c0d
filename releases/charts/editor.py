"""A revision's values as masked YAML, and the change that an edited copy of that text means."""

from dataclasses import dataclass, field

from access.caller import Caller
from access.refusals import BadInput
from access.roles import Role
from releases.documents import manifest_text
from releases.helm.given_values import UnreadableValues, over, read_values
from releases.helm.manifest import dump_yaml
from releases.helm.record import Record
from releases.kube.fields import Path, differences, path_text, value_at, with_value
from releases.kube.identity import Json
from releases.masking.secrets import secrets_of
from releases.masking.values import masked_defaults, masked_values
from releases.models import Release
from releases.observe import record_of
from releases.rendering.values import (
    MAX_VALUES_BYTES,
    BadValues,
    change_to,
    is_same,
    reused,
    unmasked,
)
from releases.stored_records import recent_records


@dataclass(frozen=True)
class ValuesEditor:
    record: Record
    # What the text stands for, and the same with masks.
    start: Json = field(repr=False)
    masked: Json = field(repr=False)

    @property
    def text(self) -> str:
        return dump_yaml(self.masked) if self.masked else ""

    @property
    def defaults(self) -> str:
        record = self.record
        return dump_yaml(masked_defaults(record.chart_values, secrets_of([record])))

    def change_in(self, text: str) -> Json:
        if len(text) > MAX_VALUES_BYTES:
            raise BadInput(f"Values may take {MAX_VALUES_BYTES >> 20} MiB.")
        try:
            wanted = unmasked(read_values(text), self.masked, self.start)
        except (UnreadableValues, BadValues) as error:
            raise BadInput(str(error)) from None
        change = change_to(self.record.values, wanted)
        if not is_same(reused(self.record.values, change), wanted):
            raise BadInput(
                "To Helm, null in place of a stored value means the chart's default. Delete the "
                "line for that. A later change can then set it to null."
            )
        return change


def editor_for(
    caller: Caller, release: Release, number: int, *, restore: str = "", source: int | None = None
) -> ValuesEditor:
    """`restore` names a changed value, which starts as revision `source` had it."""
    caller.require(Role.OPERATOR, release.cluster.name, release.namespace)
    record = record_of(release, number)
    start = record.values
    masked = masked_values(start, manifest_text(caller, release, record, secrets_of([record])))
    if restore and source:
        # Masking knows the secrets of these alone.
        old = next((each for each in recent_records(release) if each.version == source), None)
        if old is None:
            raise BadInput(f"Revision {source} is too old to take a value from. Type the value.")
        path = _changed_path(old, record, restore)
        is_same_default = value_at(old.chart_values, path) == value_at(record.chart_values, path)
        had = old.values if is_same_default else over(old.chart_values, old.values)
        text = manifest_text(caller, release, old, secrets_of([old, record]))
        start = with_value(start, path, value_at(had, path))
        masked = with_value(masked, path, value_at(masked_values(had, text), path))
    return ValuesEditor(record, start, masked)


def _changed_path(old: Record, new: Record, name: str) -> Path:
    """Up to the first list, which Helm takes only whole."""
    for path in differences(*(over(each.chart_values, each.values) for each in (old, new))):
        if path_text(path) == name:
            ends = (at for at, step in enumerate(path) if not isinstance(step, str))
            return path[: next(ends, len(path))]
    raise BadInput(f"That value is the same in revisions {old.version} and {new.version}.")
