"""What a step works with: one worker's run of a plan, with the guard before each write."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import cached_property
from typing import TypedDict, Unpack, cast

from django.utils import timezone

from recovery.execution.errors import Cancelled, StepFailed, TimedOut
from recovery.execution.lease import Lease
from recovery.execution.records import PlanRecord
from recovery.execution.slots import Slot, release_connection
from recovery.execution.writer import send
from recovery.models import Plan, Step
from recovery.stored.backups import back_up, backed_up
from recovery.stored.script import Script
from releases.compare.comparer import Comparer
from releases.compare.supplied import secrets_for_messages
from releases.kube.client import KubeClient, Reply, Write
from releases.kube.identity import Identity, Json
from releases.masking.hiding import redact_with
from releases.models import Cluster

MAX_MESSAGE = 2000
# For a write whose object keeps changing under it, or whose address is about to be freed.
RETRY_SECONDS = 20
_LONGEST_PAUSE = 3.0


class Notes(TypedDict, total=False):
    """What a step commits before it acts, so that another worker can finish it. No secrets."""

    # Stopping now would leave an object missing, so neither a cancel nor a timeout does.
    must_finish: bool
    # The object is written, and its fields are yet to be handed to Helm. That needs no new check
    # for a cancel, but it is not tried for ever.
    written: bool
    # A patch is on its way.
    sent: bool
    # Unix times.
    creating_since: float
    gone_since: float
    # UIDs: of what the step created, of what a hook replaced, and of backed-up Endpoints.
    uid: str
    replaces: str
    endpoints: str
    # The hook's position in the record.
    hook: int
    # A wait ended with no word from the object's operator.
    unchecked: bool
    # The stuck pods that were deleted.
    replaced: list[str]
    # Masked: why a create was refused, and why a hook failed.
    refusal: str
    failure: str
    # A move of data: how far it is, and whether a cancel ended it.
    phase: str
    cancelled: bool
    # What it puts back: each volume's reclaim policy, and each stopped workload's fields.
    policies: dict[str, str]
    running: dict[str, Json]
    # By the old claim's UID, the volume that holds its copy.
    copies: dict[str, str]


def ticks(seconds: float) -> Iterator[None]:
    """Yields at once, then ever less often, until the time is up."""
    deadline, pause = time.monotonic() + seconds, 0.05
    yield
    while time.monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 1.3, 1.0)
        yield


class Run:
    # The current step.
    row: Step

    def __init__(
        self, plan: Plan, script: Script, cluster: Cluster, lease: Lease, slot: Slot
    ) -> None:
        self.plan, self.script, self.cluster = plan, script, cluster
        self.lease, self.slot = lease, slot
        self.record = PlanRecord(plan, cluster, lease, script.hook_positions())
        # Others have had time to change objects since the remaining steps last checked theirs.
        self.has_waited = True
        # When the cluster began to give transient faults, by the monotonic clock.
        self.failing_since: float | None = None
        # Live objects whose secret values an error might quote.
        self._seen: dict[Identity, Json] = {}

    @property
    def client(self) -> KubeClient:
        return self.record.client

    @cached_property
    def comparer(self) -> Comparer:
        # The plan is approved, so it may see whether a supplied secret value is live.
        return Comparer(self.client, self.script.subject, trusted=True)

    def forget_discovery(self) -> None:
        vars(self).pop("comparer", None)

    def read(self, path: str) -> Json | None:
        if (live := self.client.get(path)) is not None:
            self._seen[Identity.of(live)] = live
        return live

    def write(self, write: Write) -> Reply:
        """A refusal is returned. A transient fault is raised, and the step starts over by
        reading: the write may have been carried out."""
        at_once = self.script.steps[self.row.position - 1].follows_at_once
        if self.must_finish or at_once or self.notes.get("written"):
            self.record.require_current()
        else:
            self.stop_if_due()
        return send(self.client, write, self.lease)

    def must(self, write: Write, *, tolerating: tuple[int, ...] = ()) -> Reply:
        reply = self.write(write)
        if not reply.ok and reply.status not in tolerating:
            raise StepFailed(reply.message)
        return reply

    def back_up(self, live: Json, *, keep_earlier: bool = False, **notes: Unpack[Notes]) -> None:
        """`keep_earlier`: a backup from before the plan's first write to it is the one to keep.
        The `notes` are committed with it."""
        with self.lease.fenced():
            back_up(self.plan, live, keep_earlier=keep_earlier)
            if notes:
                self.row.notes = {**self.row.notes, **notes}
                self.row.save(update_fields=["notes"])

    def backup_of(self, uid: str) -> Json | None:
        return backed_up(self.plan, uid)

    def cancel_request(self) -> str:
        return Plan.objects.values_list("cancel_requested", flat=True).get(pk=self.plan.pk)

    def stop_if_due(self) -> None:
        """Call only where stopping leaves nothing half done."""
        self.stop_if_cancelled()
        self.record.require_current()

    def stop_if_cancelled(self) -> None:
        if self.cancel_request():
            raise Cancelled

    def masked(self, text: str) -> str:
        secrets = secrets_for_messages(self.script.subject, self._seen.values())
        return redact_with(text, secrets)[:MAX_MESSAGE]

    @property
    def notes(self) -> Notes:
        return cast(Notes, self.row.notes)

    @property
    def must_finish(self) -> bool:
        return self.notes.get("must_finish", False)

    def note(self, **notes: Unpack[Notes]) -> None:
        if (merged := {**self.row.notes, **notes}) != self.row.notes:
            self._save(notes=merged)

    def report(self, progress: str) -> None:
        if (progress := self.masked(progress)) != self.row.result:
            self._save(result=progress)

    def wait(self, obstacle: Callable[[], str], *, may_stop: bool = True) -> None:
        """Until `obstacle` answers with nothing. What it last said is the progress shown.

        The deadline is in the step's row, where an approver can extend it.
        """
        began, shown = time.monotonic(), ""
        while said := obstacle():
            if may_stop:
                self.stop_if_due()
            # The cluster answers, so a later fault is a new outage.
            self.failing_since = None
            if said != shown:
                self.report(shown := said)
            if self.row.deadline is None:
                self._save(deadline=timezone.now() + timedelta(seconds=self.plan.wait_seconds))
            elif self._end_wait():
                raise TimedOut(f"The time to wait is up. {said}")
            self.sleep(min(0.05 + (time.monotonic() - began) / 8, _LONGEST_PAUSE))
        if self.row.deadline:
            self._save(deadline=None)

    def sleep(self, seconds: float) -> None:
        self.has_waited = True
        self.slot.release()
        release_connection(seconds)
        time.sleep(seconds)

    def _end_wait(self) -> bool:
        """If its time is up. An approver may extend it until the last moment."""
        overdue = Step.objects.filter(pk=self.row.pk, deadline__lte=timezone.now())
        if not overdue.exists():
            return False
        with self.lease.fenced():
            if has_ended := bool(overdue.update(deadline=None)):
                self.row.deadline = None
        return has_ended

    def _save(self, **fields: object) -> None:
        for name, value in fields.items():
            setattr(self.row, name, value)
        with self.lease.fenced():
            self.row.save(update_fields=list(fields))
