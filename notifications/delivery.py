"""Sends what is due. Any number of workers may call this at once."""

import logging
from datetime import timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.utils import timezone

from access.restore_lock import is_locked
from notifications.grouping import merged
from notifications.models import Delivery, DeliveryState, Notification
from notifications.posting import Undelivered
from notifications.senders import send

logger = logging.getLogger(__name__)

# Seconds before each further attempt: a day in all.
BACK_OFF = (5, 30, 120, 600, 1800, 3600, 3 * 3600, 7 * 3600, 12 * 3600)
# Longer than any one attempt; after it, a dead worker's delivery is due again.
CLAIM = timedelta(minutes=2)
BATCH = 20


def deliver_due() -> int:
    """Returns how many were sent. A route that fails is left alone for the rest of the pass."""
    sent, route_ids = 0, set(_due().values_list("route_id", flat=True))
    # A restore brings back routes that were removed, too.
    if route_ids and is_locked():
        return 0
    for route_id in route_ids:
        for _ in range(BATCH):
            waiting = _due().filter(route_id=route_id).select_related("route", "notification")
            if (delivery := waiting.first()) is None:
                break
            if claimed := _claim(delivery):
                if not attempt(*claimed):
                    break
                sent += 1
    return sent


def _due() -> QuerySet[Delivery]:
    """The news of one release or batch keeps its order: no alert may follow its all-clear."""
    pending = Delivery.objects.filter(state=DeliveryState.PENDING)
    earlier = pending.exclude(is_held=True, attempts=0).filter(
        # A batch's news names no release, and links to the batch.
        ~Q(notification__release="") | Q(notification__path=OuterRef("notification__path")),
        route=OuterRef("route"),
        notification__release=OuterRef("notification__release"),
        pk__lt=OuterRef("pk"),
    )
    return pending.filter(~Exists(earlier), due_at__lte=timezone.now())


def _claim(delivery: Delivery) -> list[Delivery]:
    """It and the rest of its group; empty if another worker was first."""
    # A retry keeps its id, so it must not take in what came after the first attempt.
    alike = _due().filter(route=delivery.route_id, attempts=delivery.attempts)
    alike = alike.filter(group=delivery.group) if delivery.group else alike.filter(pk=delivery.pk)
    rows = Delivery.objects.filter(pk__in=list(alike.values_list("pk", flat=True)))
    until = timezone.now() + CLAIM
    unclaimed = rows.filter(state=DeliveryState.PENDING, attempts=delivery.attempts)
    if not unclaimed.update(attempts=F("attempts") + 1, due_at=until):
        return []
    return list(rows.filter(due_at=until).select_related("route", "notification"))


def attempt(delivery: Delivery, *group: Delivery, retry: bool = True) -> bool:
    """Sends deliveries that the caller has claimed as one message, and notes the outcome."""
    together = [delivery, *group]
    claimed = Delivery.objects.filter(pk__in=[it.pk for it in together], attempts=delivery.attempts)
    try:
        _send(delivery, merged(together))
    except Undelivered as problem:
        logger.warning(
            "Route %s, attempt %d: %s", delivery.route.name, delivery.attempts, problem.detail
        )
        now = timezone.now()
        if problem.final or not retry or delivery.attempts > len(BACK_OFF):
            claimed.update(state=DeliveryState.FAILED, tried_at=now, error=problem.detail)
        else:
            wait = timedelta(seconds=max(BACK_OFF[delivery.attempts - 1], problem.retry_after))
            claimed.update(due_at=now + wait, tried_at=now, error=problem.detail)
        return False
    now = timezone.now()
    claimed.update(state=DeliveryState.SENT, tried_at=now, sent_at=now, error="")
    return True


def _send(delivery: Delivery, notification: Notification) -> None:
    """Any failure counts as an attempt, or the delivery would hold up later ones for ever."""
    try:
        send(delivery.route, notification)
    except Undelivered:
        raise
    except Exception as error:
        logger.exception("Sending raised an unexpected error", extra={"route": delivery.route.name})
        raise Undelivered(f"Sending failed with {type(error).__name__}; see the log.") from None
