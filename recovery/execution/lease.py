"""One worker's exclusive, expiring hold on a running plan."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.models import Exists, Q
from django.utils import timezone

from audit.trail import SYSTEM
from recovery.execution.errors import LeaseLost
from recovery.models import Freeze, Plan, State
from recovery.plans.approvals import apply_policy
from recovery.plans.lifecycle import audit, lock, transition

logger = logging.getLogger(__name__)


class Lease:
    def __init__(self, plan_id: int) -> None:
        self._plan_id = plan_id
        self._holder = uuid.uuid4().hex

    @property
    def is_mine(self) -> Q:
        return Q(pk=self._plan_id, state=State.RUNNING, lease_holder=self._holder)

    def claim(self, held_back: Callable[[Plan], bool] = lambda plan: False) -> Plan | None:
        """A queued plan, or a running one whose worker has gone. None if there is neither.
        `held_back` is asked under the plan's lock: a batch that has failed starts no more."""
        plan = Plan.objects.filter(pk=self._plan_id).first()
        if plan is None:
            return None
        if plan.state == State.QUEUED:
            return plan if self._start(plan, held_back) else None
        expired = Plan.objects.filter(
            pk=plan.pk, state=State.RUNNING, lease_until__lte=timezone.now()
        )
        with transaction.atomic():
            if not expired.update(lease_holder=self._holder, lease_until=_expiry()):
                return None
            plan.refresh_from_db()
            audit(plan, "plan.resumed", actor=SYSTEM, detail={})
        return plan

    def take_over(self) -> bool:
        """From whichever worker has the running plan. That worker writes no more."""
        running = Plan.objects.filter(pk=self._plan_id, state=State.RUNNING)
        return bool(running.update(lease_holder=self._holder, lease_until=_expiry()))

    def renew(self) -> None:
        if not Plan.objects.filter(self.is_mine).update(lease_until=_expiry()):
            raise LeaseLost

    @contextmanager
    def fenced(self) -> Iterator[None]:
        """A transaction that commits only while the lease is still held."""
        with transaction.atomic():
            self.renew()
            yield

    @contextmanager
    def kept_alive(self) -> Iterator[None]:
        """Renews it in the background, since one slow call can outlast a lease."""
        done = threading.Event()
        thread = threading.Thread(target=self._beat, args=(done,), daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _start(self, plan: Plan, held_back: Callable[[Plan], bool]) -> bool:
        with transaction.atomic():
            lock(plan)
            if held_back(plan):
                return False
            if plan.state == State.QUEUED:
                apply_policy(plan)
            return plan.state == State.QUEUED and transition(
                plan,
                State.RUNNING,
                only_if=Q(~Exists(Freeze.objects.all())),
                started_at=timezone.now(),
                lease_holder=self._holder,
                lease_until=_expiry(),
            )

    def _beat(self, done: threading.Event) -> None:
        while not done.wait(settings.REFLOAT_LEASE_SECONDS / 3):
            try:
                self.renew()
            except DatabaseError:
                logger.exception("A lease could not be renewed", extra={"plan": self._plan_id})
            except LeaseLost:
                # The run finds out by itself, before its next write.
                return
            finally:
                connection.close()


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.REFLOAT_LEASE_SECONDS)
