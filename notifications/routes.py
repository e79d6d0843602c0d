"""Managing where notifications go. A caller of None is the command line, which is trusted."""

import re
import uuid
from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

from django.db import IntegrityError, transaction
from django.db.models import Count, Max, OuterRef, Q, QuerySet, Subquery
from django.utils import timezone

from access.caller import Caller
from access.patterns import EVERYTHING, clean_pattern
from access.refusals import BadInput, Conflict, NotFound
from access.roles import Role
from audit.keyring import seal
from audit.trail import COMMAND_LINE, Actor, record
from notifications.delivery import CLAIM, attempt
from notifications.models import Delivery, DeliveryState, Event, Kind, Notification, Route
from notifications.senders import new_secret
from notifications.through_apprise import service_at


def visible_routes(caller: Caller | None) -> QuerySet[Any]:
    """Each with its latest attempt's `last_state` and `last_error`, `last_sent_at`, `waiting`."""
    _admin(caller)
    tried = Delivery.objects.filter(route=OuterRef("pk"), tried_at__isnull=False)
    latest = tried.order_by("-tried_at", "-id")[:1]
    return Route.objects.annotate(
        last_state=Subquery(latest.values("state")),
        last_error=Subquery(latest.values("error")),
        last_sent_at=Max("deliveries__sent_at"),
        waiting=Count("deliveries", filter=Q(deliveries__state=DeliveryState.PENDING)),
    ).order_by("name")


def recent_deliveries(caller: Caller | None) -> QuerySet[Delivery]:
    _admin(caller)
    return Delivery.objects.select_related("route", "notification").order_by("-id")


def add_route(
    *,
    caller: Caller | None,
    name: str,
    kind: str,
    url: str,
    cluster: str = EVERYTHING,
    namespace: str = EVERYTHING,
    events: Collection[str] = (),
) -> tuple[Route, str]:
    """Also returns a webhook's signing secret, which is never shown again; else ""."""
    actor = _admin(caller)
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,62}", name):
        raise BadInput("A route's name is 1 to 63 lower-case letters, digits and hyphens.")
    if kind not in Kind.values:
        raise BadInput(f"A route's kind is one of: {', '.join(Kind.values)}.")
    if set(events) - set(Event.values):
        raise BadInput(f"The events are: {', '.join(Event.values)}.")
    url, secret = url.strip(), new_secret() if kind == Kind.WEBHOOK else ""
    route = Route(
        name=name,
        kind=kind,
        destination=_destination(kind, url),
        url=seal(url.encode()),
        secret=seal(secret.encode()),
        cluster=clean_pattern(cluster, of="cluster"),
        namespace=clean_pattern(namespace, of="namespace"),
        events=sorted(set(events)),
        created_by=actor.name,
    )
    try:
        with transaction.atomic():
            route.save()
            record(actor=actor, action="route.added", detail=_detail(route))
    except IntegrityError:
        raise Conflict(f"There is a route named {name}. Remove it, or use another name.") from None
    return route, secret


def remove_route(*, caller: Caller | None, name: str) -> None:
    """What it had still to send is dropped."""
    actor = _admin(caller)
    with transaction.atomic():
        route = _find(name)
        route.delete()
        record(actor=actor, action="route.removed", detail=_detail(route))


def try_route(*, caller: Caller | None, name: str) -> Delivery:
    """Sends a test message now, once. The delivery's `state` and `error` say how it went."""
    actor = _admin(caller)
    with transaction.atomic():
        route = _find(name)
        notification = Notification.objects.create(
            dedupe_key=uuid.uuid4().hex,
            event="test",
            title="A test from Refloat",
            text=f"The route {name} works. Sent by {actor.name}",
            path="/",
        )
        delivery = Delivery.objects.create(
            notification=notification, route=route, attempts=1, due_at=timezone.now() + CLAIM
        )
        record(actor=actor, action="route.tested", detail=_detail(route))
    attempt(delivery, retry=False)
    return recent_deliveries(caller).filter(pk=delivery.pk).first() or delivery


def _admin(caller: Caller | None) -> Actor:
    if caller is None:
        return COMMAND_LINE
    caller.require(Role.ADMIN, EVERYTHING, None)
    return caller.actor


def _find(name: str) -> Route:
    route = Route.objects.filter(name=name).first()
    if route is None:
        raise NotFound("There is no route of that name. List the routes to see their names.")
    return route


def _destination(kind: str, url: str) -> str:
    """Checks the URL, and returns the part that may be shown. No refusal repeats it."""
    if len(url) > 2000 or not url.isprintable():
        raise BadInput("The URL must be one line of at most 2000 characters.")
    if kind == Kind.APPRISE:
        if (service := service_at(url)) is None:
            raise BadInput(
                "Apprise does not know this URL, or it names a file on the server. "
                "Check it against Apprise's page for that service."
            )
        return str(service.service_name)
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.hostname[:300]
    except ValueError:
        pass
    raise BadInput("The URL must start with https:// or http:// and name a host.")


def _detail(route: Route) -> dict[str, object]:
    shown = ("name", "kind", "destination", "cluster", "namespace", "events")
    return {field: getattr(route, field) for field in shown}
