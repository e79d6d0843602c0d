"""The Celery side. A message is only a wake-up: the plan's row is the truth."""

import logging

from celery import shared_task

from recovery.batches.models import Member
from recovery.batches.queries import is_in_failed_batch
from recovery.batches.running import advance
from recovery.execution.executor import execute

logger = logging.getLogger(__name__)


@shared_task(name="recovery.execute_plan", ignore_result=True)
def execute_plan(plan_id: int) -> None:
    execute(plan_id, held_back=is_in_failed_batch)
    for batch_id in Member.objects.filter(plan=plan_id).values_list("batch", flat=True):
        advance_batch(batch_id, plan_ended=True)


def advance_batch(batch_id: int, *, plan_ended: bool = False) -> None:
    for plan_id in advance(batch_id, plan_ended=plan_ended):
        wake(plan_id)


def wake(plan_id: int) -> None:
    try:
        execute_plan.apply_async((plan_id,), retry=False)
    except Exception:
        # The approval stands whatever the broker says, and the sweeper sends the wake-up again.
        logger.exception("The broker did not take a wake-up", extra={"plan": plan_id})
