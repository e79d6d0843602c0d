"""Services that page someone keep an incident open until they are told of its end.

Apprise cannot tell which messages belong together, so each gets the key of its incident.
"""

import hashlib
import json
from importlib import import_module
from typing import Any
from urllib.parse import quote

from notifications.models import ON_CALL_SERVICES, Event, Notification
from notifications.posting import post_json

# An outage has its own incident, because Helm can succeed while the application stays down.
OUTAGE, TROUBLE = "outage", "trouble"


def keeps_incidents(service: Any) -> bool:
    return str(service.service_name) in ON_CALL_SERVICES


def incident_keys(notification: Notification) -> list[str]:
    own = OUTAGE if notification.event in (Event.DOWN, Event.UP) else TROUBLE
    texts = {OUTAGE: f"{notification.release} down", TROUBLE: notification.release}
    incidents = notification.data.get("ends", [own])
    return [hashlib.sha256(texts[each].encode()).hexdigest() for each in incidents]


def trouble_opened_by(release: str) -> str | None:
    """The event that last raised the release's trouble, unless a later one has resolved it."""
    raising, ending = (Event.TROUBLE, Event.FAILED), (Event.MENDED, Event.RECOVERED, Event.REMOVED)
    told = Notification.objects.filter(release=release, event__in=raising + ending).order_by("-pk")
    for event, data in told.values_list("event", "data").iterator():
        if TROUBLE in data.get("ends", [TROUBLE]):
            return event if event in raising else None
    return None


def aim(service: Any, key: str) -> None:
    """A key in the route's URL has the last word."""
    attribute = ON_CALL_SERVICES[str(service.service_name)]
    # Apprise gives Splunk On-Call one key for the whole route.
    default = f"{service.app_id}/{service.routing_key}" if attribute == "entity_id" else None
    if getattr(service, attribute) in (None, "", default):
        setattr(service, attribute, key)
        if attribute == "dedup":
            service.action = "map"
    if closes_by_alias(service):
        # Apprise's other actions look for the alert in its own memory, and silently do nothing.
        service.action = "new"


def closes_by_alias(service: Any) -> bool:
    return ON_CALL_SERVICES[str(service.service_name)] == "alias"


def close_by_alias(service: Any, note: str) -> None:
    """Opsgenie and Jira Service Management have the same API for alerts."""
    module = import_module(type(service).__module__)
    addresses = getattr(module, f"{str(service.service_name).upper()}_API_LOOKUP")
    alert = f"{addresses[service.region_name]}/{quote(service.alias, safe='')}"
    post_json(
        f"{alert}/close?identifierType=alias",
        json.dumps({"source": "Refloat", "note": note}).encode(),
        {"Authorization": f"GenieKey {service.apikey}"},
    )
