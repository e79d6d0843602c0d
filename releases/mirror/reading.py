"""Turns a stored object into a Revision row, trusting nothing that the record says."""

import re
from datetime import datetime

from audit import keyring
from releases.helm.record import Record, UnreadableRecord, parse_time, unpack
from releases.helm.storage import Storage
from releases.kube.identity import Json
from releases.models import Revision
from releases.storable import storable

_STATUSES = (
    "deployed",
    "failed",
    "superseded",
    "pending-install",
    "pending-upgrade",
    "pending-rollback",
    "uninstalling",
    "uninstalled",
)
_NAMESPACE = re.compile(r"|[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def read_revision(
    obj: Json, storage: Storage, name: str, number: int, now: datetime
) -> tuple[Revision, Record | None]:
    """An unsaved row, still without `description` and `succeeded`: those need its neighbours."""
    metadata = obj["metadata"]
    revision = Revision(
        number=number,
        uid=metadata["uid"],
        resource_version=metadata["resourceVersion"],
        status="unknown",
        deployed_at=parse_time(metadata.get("creationTimestamp") or "") or now,
        labels=metadata.get("labels") or {},
        annotations={
            key: storable(value, 4096)
            for key, value in (metadata.get("annotations") or {}).items()
            # After a `kubectl apply`, this one holds the whole payload.
            if "last-applied" not in key and len(value) <= 4096
        },
        owner_references=[
            {key: storable(it, 253) if isinstance(it, str) else it for key, it in each.items()}
            for each in metadata.get("ownerReferences") or ()
        ],
    )
    try:
        packed = storage.packed_of(obj)
        record = unpack(packed)
        _check_claims(record, name, number)
    except UnreadableRecord as error:
        revision.problem = f"The record of revision {number} cannot be read: {error}."
        revision.payload = keyring.seal(b"")
        return revision, None
    revision.payload = keyring.seal(packed)
    revision.status = record.status if record.status in _STATUSES else "unknown"
    revision.content = keyring.keyed_digest("manifest", record.manifest.encode(errors="replace"))[
        :16
    ]
    revision.chart_version = storable(record.chart_version, 128)
    revision.app_version = storable(record.app_version, 128)
    revision.installed_at = record.installed_at
    # A clock that runs ahead must not keep a pending record from ever reading stuck.
    if record.deployed_at and record.deployed_at <= now:
        revision.deployed_at = record.deployed_at
    revision.uninstalled_at = record.uninstalled_at and min(record.uninstalled_at, now)
    return revision, record


def _check_claims(record: Record, name: str, number: int) -> None:
    """A recovery copies the record, and would then write under the name that it claims."""
    if record.name != name:
        raise UnreadableRecord("it claims to belong to another release")
    if record.version != number:
        raise UnreadableRecord("it claims to be another revision")
    if not _NAMESPACE.fullmatch(record.namespace):
        raise UnreadableRecord("it names an invalid namespace")
