"""News of a release can wait. If the opposite happens meanwhile, neither message is sent."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from notifications.models import Delivery, DeliveryState, Event, Notification

# Each with the news that it ends.
ALL_CLEAR: dict[str, str] = {Event.UP: Event.DOWN, Event.MENDED: Event.TROUBLE}
OPPOSITE = ALL_CLEAR | {start: end for end, start in ALL_CLEAR.items()}


@dataclass(frozen=True)
class Hold:
    until: datetime


def times_begun(release: str, event: str, since: datetime) -> int:
    """How often the outage or the trouble that `event` is about began, sent or not."""
    begun = Notification.objects.filter(release=release, event=ALL_CLEAR.get(event, event))
    return begun.filter(created_at__gte=since).count()


def _held(release: str) -> QuerySet[Delivery]:
    return Delivery.objects.filter(
        is_held=True, state=DeliveryState.PENDING, attempts=0, notification__release=release
    )


def withdraw(release: str, *events: str) -> set[int]:
    """Drops these held events, and gives the routes that were never told of them."""
    held = _held(release).filter(notification__event__in=events)
    routes = set(held.values_list("route", flat=True))
    held.delete()
    return routes


def move_held(release: str, until: datetime) -> None:
    _held(release).update(due_at=until)


def let_go(release: str) -> None:
    """Before news that is not held, which must not overtake it."""
    _held(release).update(is_held=False, due_at=timezone.now())
