"""The way into the outbox. Each function joins the caller's transaction and sends nothing."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from notifications.grouping import Group, delivery_for
from notifications.holding import OPPOSITE, Hold, let_go, withdraw
from notifications.models import Delivery, Event, Notification, Route
from notifications.on_call import trouble_opened_by

KEPT = timedelta(days=30)


@dataclass(frozen=True)
class Message:
    title: str
    text: str
    path: str
    data: dict[str, Any]


def enqueue(
    *,
    event: str,
    cluster: str,
    namespace: str,
    release: str,
    title: str,
    text: str,
    path: str,
    dedupe_key: str,
    data: Mapping[str, Any] | None = None,
    details: Sequence[str] = (),
    group: Group | None = None,
    incidents_only: bool = False,
    hold: Hold | None = None,
) -> Notification | None:
    """None if `dedupe_key` was seen before.

    `release` is CLUSTER/NAMESPACE/NAME and `path` the page to link to. Texts must be masked;
    they need no escaping. `incidents_only` is for news that other routes get as part of a batch's.
    """
    routes = [route for route in Route.objects.all() if route.takes(event, cluster, namespace)]
    if incidents_only and not (routes := [route for route in routes if route.tracks_incidents]):
        return None
    if event in (Event.APPROVAL_WANTED, Event.STALE):
        # Nothing would resolve the incident that it opens, if the plan never runs.
        others = [route for route in routes if route.events or not route.tracks_incidents]
        if others != routes and not trouble_opened_by(release):
            routes = others
    if hold:
        told_nothing = withdraw(release, OPPOSITE[event])
        routes = [route for route in routes if route.pk not in told_nothing]
    elif event in (*OPPOSITE, Event.REMOVED):
        let_go(release)
    place = {"cluster": cluster, "namespace": namespace, "release": release}
    message = Message(title, text, path, dict(data or {}))
    content = asdict(message) | place | {"details": list(details)}
    is_held = hold is not None and hold.until > timezone.now()
    notification = _store(event, dedupe_key, content, routes, None if is_held else group)
    if notification and hold and is_held:
        notification.deliveries.update(is_held=True, due_at=hold.until)
    return notification


def enqueue_for_releases(
    *,
    event: str,
    releases: Sequence[str],
    dedupe_key: str,
    message: Callable[[Collection[str]], Message],
) -> None:
    """One message for each route, which speaks only of the releases that the route covers."""
    audiences = defaultdict(list)
    for route in Route.objects.all():
        covered = frozenset(ref for ref in releases if route.takes(event, *ref.split("/")[:2]))
        if covered and not route.tracks_incidents:
            audiences[covered].append(route)
    for covered, routes in audiences.items():
        _store(event, f"{dedupe_key} {sorted(covered)}", asdict(message(covered)), routes, None)


def _store(
    event: str, dedupe_key: str, fields: dict[str, Any], routes: list[Route], group: Group | None
) -> Notification | None:
    with transaction.atomic():
        notification, created = Notification.objects.get_or_create(
            dedupe_key=hashlib.sha256(f"{event}\n{dedupe_key}".encode()).hexdigest(),
            defaults={"event": event, **fields},
        )
        if not created:
            return None
        Notification.objects.filter(created_at__lt=timezone.now() - KEPT).delete()
        Delivery.objects.bulk_create([delivery_for(route, notification, group) for route in routes])
    return notification
