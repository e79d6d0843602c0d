"""Teams, PagerDuty, mail, Slack without buttons, and the other services that Apprise knows."""

import re
from typing import Any
from urllib.parse import unquote

from notifications import on_call
from notifications.escaping import escape_line, escape_lines
from notifications.models import Event, Notification
from notifications.posting import FINAL_STATUSES, Undelivered, unlogged

MESSAGE_LIMIT = 3000
# Teams takes 28 KB, and JSON may spend six bytes on a character. Apprise would stop at 1000.
TEAMS_LIMIT = 5500
# These make Apprise read a file of this server's, and send it.
_FILE_OPTIONS = re.compile(r"[?&;]\s*(template|\w*file|pgp(key|pub|prv))\s*=", re.IGNORECASE)
_TONES = {
    Event.TROUBLE.value: "failure",
    Event.DOWN.value: "failure",
    Event.FAILED.value: "failure",
    Event.STALE.value: "warning",
    Event.RECOVERED.value: "success",
    Event.MENDED.value: "success",
    Event.UP.value: "success",
    Event.BATCH_SUCCEEDED.value: "success",
    Event.REMOVED.value: "success",
    Event.BATCH_PARTIAL.value: "warning",
    Event.BATCH_FAILED.value: "failure",
    Event.BATCH_STALE.value: "warning",
}


def service_at(url: str) -> Any:
    """None if Apprise does not know the URL."""
    # Imported late: most processes never send, and it is slow to load.
    import apprise

    if _FILE_OPTIONS.search(unquote(url)):
        return None
    asset = apprise.AppriseAsset(
        app_id="Refloat",
        app_desc="Refloat",
        app_url="",
        image_url_mask="",
        image_url_logo="",
        async_mode=False,
    )
    return apprise.Apprise.instantiate(url, asset=asset)


def notify(url: str, notification: Notification, link: str) -> None:
    service = service_at(url)
    if service is None:
        raise Undelivered("Apprise no longer knows this URL. Add the route again.", final=True)
    tone = _TONES.get(notification.event, "info")
    if not on_call.keeps_incidents(service):
        _send(service, notification, link, tone)
        return
    for key in on_call.incident_keys(notification):
        service = service_at(url)
        on_call.aim(service, key)
        if tone == "success" and on_call.closes_by_alias(service):
            on_call.close_by_alias(service, escape_line(notification.title))
        else:
            _send(service, notification, link, tone)


def _send(service: Any, notification: Notification, link: str, tone: str) -> None:
    import apprise

    limit = min(service.body_maxlen, MESSAGE_LIMIT)
    if type(service).__name__ == "NotifyWorkflows":
        limit = service.body_maxlen = TEAMS_LIMIT
    title = escape_line(notification.title, 200)
    # A fifth is left for the escapes of the service's own format.
    room = limit * 4 // 5 - len(title) - len(link)
    lines = escape_lines(notification.text.splitlines(), room)
    form = apprise.NotifyFormat.TEXT
    # As text, our own link would be escaped into one that cannot be clicked.
    if service.notify_format == apprise.NotifyFormat.MARKDOWN:
        form = apprise.NotifyFormat.MARKDOWN
        lines = [f"- {line}" for line in lines]
        link = link and f"\n[Open in Refloat]({link})"
    with unlogged():
        result = apprise.Apprise([service]).notify(
            title=title,
            body="\n".join([*lines, link]).strip() or title,
            body_format=form,
            notify_type=tone,
        )
    if not result:
        # Its messages may quote the URL, so only a status code is taken from them.
        said = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
        if said is None:
            raise Undelivered(f"{service.service_name} could not be reached, or refused.")
        status = int(said[1])
        raise Undelivered(
            f"{service.service_name} answered {status}.", final=status in FINAL_STATUSES
        )
