"""Lists records by metadata alone, and works out which releases differ from their rows."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum

from django.db.models import Q
from django.utils import timezone

from releases.helm.storage import OWNER_SELECTOR, Storage, split_object_name
from releases.kube.client import KubeClient
from releases.kube.identity import Json
from releases.mirror.reconcile import GONE
from releases.mirror.served import ServedApis
from releases.models import Cluster, Health, Release, Revision

# Which of the two a pending release has depends on REFLOAT_STUCK_AFTER.
PENDING_HEALTHS = (Health.IN_PROGRESS, Health.STUCK)


class Priority(IntEnum):
    LIVE = 0
    TROUBLED = 1
    ONCE_FAILED = 2
    ROUTINE = 3


@dataclass(slots=True)
class Task:
    """A release to reconcile. With nothing `seen`, its health is only assessed again."""

    namespace: str
    name: str
    seen: dict[int, str] = field(default_factory=dict)
    priority: Priority = Priority.ROUTINE
    quiet: bool = False

    @property
    def reads_ahead(self) -> bool:
        """The bulk of a first sync. With one or two revisions, a list saves no requests."""
        return self.quiet and self.priority == Priority.ROUTINE and len(self.seen) > 2


def list_records(client: KubeClient, storage: Storage, name: str = "") -> list[Task]:
    selector = OWNER_SELECTOR + (f",name={name}" if name else "")
    pages = client.pages(storage.collection_path, metadata_only=True, labelSelector=selector)
    return tasks_for(item for page in pages for item in page.get("items") or ())


def tasks_for(records: Iterable[Json]) -> list[Task]:
    """Every release with all its revisions."""
    tasks: dict[tuple[str, str], Task] = {}
    newest: dict[tuple[str, str], tuple[int, str]] = {}
    for metadata in (each["metadata"] for each in records):
        if not (split := split_object_name(metadata["name"])):
            continue
        key, number = (sys.intern(metadata["namespace"]), split[0]), split[1]
        status = sys.intern((metadata.get("labels") or {}).get("status", ""))
        task = tasks.get(key) or tasks.setdefault(key, Task(*key))
        task.seen[number] = metadata["resourceVersion"]
        if status == "failed":
            task.priority = Priority.ONCE_FAILED
        newest[key] = max(newest.get(key, (0, "")), (number, status))
    for key, (_, status) in newest.items():
        if status not in ("deployed", "uninstalled"):
            tasks[key].priority = Priority.TROUBLED
    return list(tasks.values())


def differences(cluster: Cluster, namespace: str, listed: list[Task]) -> list[Task]:
    """Removes from `listed` what the rows already hold, and adds what only they hold."""
    tasks = {(task.namespace, task.name): task for task in listed}
    rows = Revision.objects.filter(release__cluster=cluster, current=True, deleted_at=None)
    if namespace:
        rows = rows.filter(release__namespace=namespace)
    columns = ("release__namespace", "release__name", "number", "resource_version")
    for namespace_, name, number, version in rows.values_list(*columns).iterator():
        key = (namespace_, name)
        task = tasks.get(key) or tasks.setdefault(key, Task(*key, priority=Priority.ONCE_FAILED))
        if task.seen.setdefault(number, GONE) == version:
            del task.seen[number]
    for task in tasks.values():
        task.quiet = cluster.first_synced_at is None
    return sorted((task for task in tasks.values() if task.seen), key=lambda task: task.priority)


def overdue(cluster: Cluster, *, all_waiting: bool = False) -> Iterator[Task]:
    """Releases whose health changes with time.

    `all_waiting` is for the mirror's start: a setting may have changed, or an older Refloat may
    have written the rows.
    """
    due = Q(reassess_at__lte=timezone.now())
    if all_waiting:
        due |= Q(health__in=PENDING_HEALTHS) | Q(expected="", gone_at=None)
    for key in Release.objects.filter(due, cluster=cluster).values_list("namespace", "name"):
        yield Task(*key, priority=Priority.LIVE)


def served_differently(cluster: Cluster, served: ServedApis) -> Iterator[Task]:
    """Releases that name an API which has gone or come back."""
    releases = Release.objects.filter(cluster=cluster, gone_at=None)
    for apis, before in list(releases.values_list("apis", "unserved").distinct()):
        if served.unserved(apis, before) != before:
            affected = releases.filter(apis=apis, unserved=before).values_list("namespace", "name")
            yield from (Task(*key, priority=Priority.TROUBLED) for key in affected)
