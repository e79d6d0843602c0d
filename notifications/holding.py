"""News of a release can wait. If the opposite happens meanwhile, neither message is sent."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet
from django.utils import timezone

from notifications.models import Delivery, DeliveryState, Event

_PAIRS: dict[str, str] = {Event.DOWN: Event.UP, Event.TROUBLE: Event.MENDED}
OPPOSITE = _PAIRS | {end: start for start, end in _PAIRS.items()}


@dataclass(frozen=True)
class Hold:
    until: datetime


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
