"""Helm's records: the plan's own revision, and those that it supersedes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import cached_property

from django.utils import timezone

from access.caller import Caller
from recovery.execution.errors import Interrupted, LeaseLost, Stale, StepFailed
from recovery.execution.lease import Lease
from recovery.execution.writer import perform, send
from recovery.models import Plan, StepState
from releases.helm.history import PENDING, RECOVERY_PREFIX
from releases.helm.record import Record, UnreadableRecord
from releases.helm.storage import OWNER_SELECTOR, Storage, split_object_name
from releases.impersonation import acting_for
from releases.kube.builtin import BUILT_IN
from releases.kube.client import KubeClient, Write
from releases.kube.identity import Json
from releases.kube.permissions import client_may
from releases.models import Cluster

_ATTEMPT_NAMES = {
    "pending-install": "Release",
    "pending-upgrade": "Upgrade",
    "pending-rollback": "Rollback",
}
_ATTEMPTS = 10


class PlanRecord:
    """Needs no script, so that the record of a plan whose script is damaged can be closed too.

    `hook_positions`: for each hook's step, the hook's position in the record.
    """

    def __init__(
        self, plan: Plan, cluster: Cluster, lease: Lease, hook_positions: Mapping[int, int] = {}
    ) -> None:
        self._plan, self._cluster, self._lease = plan, cluster, lease
        self._hook_positions = hook_positions
        self._storage = Storage(cluster.storage_driver, plan.namespace)
        self.revision = (plan.newest or 0) + 1

    @cached_property
    def client(self) -> KubeClient:
        proposer = self._plan.proposer
        if proposer is None and self._cluster.impersonate:
            raise StepFailed("The proposer's account is gone, so the plan cannot run as them.")
        return (
            acting_for(self._cluster, Caller.of(proposer)) if proposer else self._cluster
        ).connect()

    def open(
        self, record: Record, *, labels: Json, annotations: Json, owner_references: list[Json]
    ) -> None:
        if not self.find():
            self.require_current()
            body = self._storage.body(
                record,
                labels={**labels, "createdAt": _unix_now()},
                annotations=annotations,
                owner_references=owner_references,
            )
            reply = send(
                self.client, Write("POST", self._storage.collection_path, body), self._lease
            )
            if reply.ok:
                self._remember_created(reply.body["metadata"])
            elif reply.status != 409:
                raise StepFailed(reply.message)
            elif not self.find():
                raise Stale(f"Someone else wrote revision {self.revision} first.")
        self._withdraw_if_uninstalled()

    def find(self) -> bool:
        """Whether the plan has written its record, also if the reply to that was lost."""
        if not self._plan.record_uid:
            stored = self.client.get(self._storage.path(self._plan.name, self.revision)) or {}
            signatures = tuple(f"{RECOVERY_PREFIX}{self._plan.pk}{it}" for it in (":", " failed:"))
            with suppress(UnreadableRecord):
                if self._storage.record_of(stored).description.startswith(signatures):
                    self._remember(stored["metadata"]["uid"])
        return bool(self._plan.record_uid)

    def require_current(self) -> None:
        """The guard before every write: the plan's own record exists, is pending and is the
        newest. Without a record, no revision may have appeared since the proposal."""
        newer = self._listed(f"version>{self.revision - 1}")
        if self._plan.revision:
            self.find()
            self._require_own(newer.pop(self.revision, None), PENDING)
        if newer and (self._plan.revision or self._plan.backups.exists()):
            raise Interrupted(f"Someone else wrote revision {max(newer)} while the plan ran.")
        if newer:
            raise Stale(f"Revision {max(newer)} was written after the plan was proposed.")

    def mark_deployed(self) -> None:
        self._amend_own(lambda raw: self._conclude(raw, "deployed"))
        records = self._listed()
        self._require_own(records.get(self.revision), ("deployed", "superseded"))
        if max(records) > self.revision:
            # Helm saw the record as pending, so it will not supersede it.
            self._amend_own(self._retire)
            raise Interrupted(f"Someone else wrote revision {max(records)} as the plan finished.")
        self._retire_earlier(records, (*PENDING, "deployed", "uninstalling"))

    def mark_failed(self, cause: str) -> None:
        """Leaves no record pending, and touches none that someone else wrote in its place."""
        description = f"{RECOVERY_PREFIX}{self._plan.pk} failed: {cause}"
        # As Refloat if it may: a pending record blocks Helm, and the proposer may have lost rights.
        own, api = self._cluster.connect(), BUILT_IN["", self._storage.kind]
        if not self._cluster.impersonate or client_may(own, "update", api, self._plan.namespace):
            self.client = own
        if not self.find():
            return
        if self._amend_own(lambda raw: self._conclude(raw, "failed", description)):
            self._retire_earlier(self._listed(), PENDING)
        else:
            # The number may be someone else's revision now.
            self._save(revision=None)

    def _withdraw_if_uninstalled(self) -> None:
        """An uninstall can come between the check and the create. A record left behind would
        block the next `helm install`."""
        newest = self._plan.newest
        if not newest or self._listed(f"version={newest},status!=uninstalled"):
            return
        options = {"preconditions": {"uid": self._plan.record_uid}}
        path = self._storage.path(self._plan.name, self.revision)
        send(self.client, Write("DELETE", path, options), self._lease)
        self._save(revision=None, record_uid="")
        raise Stale(f"Someone else removed revision {newest} as the plan began.")

    def _require_own(self, metadata: Json | None, statuses: tuple[str, ...]) -> None:
        if metadata is None:
            fate = "deleted"
        elif metadata["uid"] != self._plan.record_uid:
            fate = "replaced"
        elif (status := metadata["labels"].get("status")) not in statuses:
            fate = f"marked {status}"
        else:
            return
        raise Interrupted(
            f"The plan's revision {self.revision} was {fate} by someone else while the plan ran. "
            "Did someone run Helm, or is a controller still running?"
        )

    def _remember_created(self, metadata: Json) -> None:
        try:
            self._remember(metadata["uid"])
        except LeaseLost:
            # Whoever ended the plan while the create was on its way found no record to close.
            if Plan.objects.filter(pk=self._plan.pk, record_uid="").exclude(ending="").exists():
                untouched = {it: metadata[it] for it in ("uid", "resourceVersion")}
                path = self._storage.path(self._plan.name, self.revision)
                perform(self.client, Write("DELETE", path, {"preconditions": untouched}))
            raise

    def _remember(self, uid: str) -> None:
        self._save(revision=self.revision, record_uid=uid)

    def _save(self, **fields: object) -> None:
        with self._lease.fenced():
            Plan.objects.filter(pk=self._plan.pk).update(**fields)
        for name, value in fields.items():
            setattr(self._plan, name, value)

    def _conclude(self, raw: Json, status: str, description: str = "") -> None:
        if raw["info"]["status"] not in PENDING:
            return
        raw["info"] |= {"status": status, "description": description or raw["info"]["description"]}
        for row in self._plan.steps.exclude(started_at=None):
            position = row.notes.get("hook", self._hook_positions.get(row.position))
            if position is None or row.started_at is None:
                continue
            hook = hooks_of(raw)[position]
            # An awaited Job is older than its step, and a later plan knows it by when it began.
            awaited = row.operation == "await_hook"
            hook["last_run"] = {
                "started_at": hook["last_run"]["started_at"]
                if awaited
                else helm_time(row.started_at),
                "completed_at": helm_time(row.finished_at or timezone.now()),
                "phase": "Succeeded" if row.state == StepState.SUCCEEDED else "Failed",
            }

    def _retire(self, raw: Json) -> None:
        info = raw["info"]
        remark = f"it never finished, and {RECOVERY_PREFIX}{self._plan.pk} closed it"
        if info["status"] == "deployed":
            info["status"] = "superseded"
        elif info["status"] == "uninstalling":
            info |= {"status": "failed", "description": f"Deletion in progress: {remark}"}
        elif attempt := _ATTEMPT_NAMES.get(info["status"]):
            description = f'{attempt} "{self._plan.name}" failed: {remark}'
            info |= {"status": "failed", "description": description}

    def _retire_earlier(self, records: dict[int, Json], statuses: tuple[str, ...]) -> None:
        for number, metadata in records.items():
            if number < self.revision and metadata["labels"].get("status") in statuses:
                # Helm skips a record that it cannot decode, too.
                with suppress(UnreadableRecord):
                    self._amend(number, metadata["uid"], self._retire)

    def _listed(self, *conditions: str) -> dict[int, Json]:
        """The metadata of the release's records, by revision."""
        selector = ",".join((OWNER_SELECTOR, f"name={self._plan.name}", *conditions))
        pages = self.client.pages(
            self._storage.collection_path, metadata_only=True, labelSelector=selector
        )
        return {
            parts[1]: each["metadata"]
            for page in pages
            for each in page.get("items") or ()
            if (parts := split_object_name(each["metadata"]["name"]))
            and parts[0] == self._plan.name
        }

    def _amend_own(self, change: Callable[[Json], None]) -> bool:
        return self.find() and self._amend(self.revision, self._plan.record_uid, change)

    def _amend(self, number: int, uid: str, change: Callable[[Json], None]) -> bool:
        """False if that very record is gone."""
        path = self._storage.path(self._plan.name, number)
        for _ in range(_ATTEMPTS):
            if (stored := self.client.get(path)) is None or stored["metadata"]["uid"] != uid:
                return False
            record, metadata = self._storage.record_of(stored), stored["metadata"]
            before = record.status
            change(record.raw)
            if record.status == before == metadata["labels"].get("status"):
                return True
            labels = {**metadata["labels"], "status": record.status, "modifiedAt": _unix_now()}
            body = {
                **stored,
                "metadata": {**metadata, "labels": labels},
                "data": self._storage.body(record)["data"],
            }
            reply = send(self.client, Write("PUT", path, body), self._lease)
            if reply.ok:
                return True
            if reply.status not in (404, 409):
                raise StepFailed(reply.message)
        raise StepFailed(f"The record of revision {number} keeps changing.")


def hooks_of(raw: Json) -> list[Json]:
    return [each for each in raw.get("hooks") or () if each]


def helm_time(moment: datetime) -> str:
    return moment.isoformat().replace("+00:00", "Z")


def _unix_now() -> str:
    return str(int(timezone.now().timestamp()))
