"""A release's base, read straight from the cluster for use without the mirror."""

from releases.helm.history import has_succeeded
from releases.helm.record import Record
from releases.helm.storage import OWNER_SELECTOR, Storage
from releases.kube.client import KubeClient


def stored_records(client: KubeClient, storage: Storage, name: str) -> list[Record]:
    """Ascending. Raises UnreadableRecord."""
    listed = client.items(storage.collection_path, labelSelector=f"{OWNER_SELECTOR},name={name}")
    return sorted(map(storage.record_of, listed), key=lambda record: record.version)


def base_among(records: list[Record]) -> tuple[tuple[Record, ...], Record | None]:
    """The revisions from the last good one on, and that one."""
    if not records or records[-1].status == "uninstalled":
        return (), None
    good = [each for each in records if has_succeeded(each.status, each.description)]
    first = good[-1].version if good else 0
    return tuple(each for each in records if each.version >= first), good[-1] if good else None
