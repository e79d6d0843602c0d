"""One notification, in the form that its route takes."""

import base64
import json
import secrets

from django.conf import settings
from django.utils import timezone
from standardwebhooks import Webhook

from audit.keyring import KeyProblem, unseal
from notifications import blocks, through_apprise
from notifications.models import Event, Kind, Notification, Route
from notifications.posting import Undelivered, post_json

SECRET_PREFIX = "whsec_"


def new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def link_to(path: str) -> str:
    """Empty while Refloat does not know its own address."""
    return f"{settings.REFLOAT_PUBLIC_URL}{path}" if settings.REFLOAT_PUBLIC_URL else ""


def send(route: Route, notification: Notification) -> None:
    try:
        url, secret = unseal(route.url).decode(), unseal(route.secret).decode()
    except KeyProblem as problem:
        raise Undelivered(str(problem)) from None
    if route.kind == Kind.WEBHOOK:
        _send_signed(url, secret, notification)
    elif route.kind == Kind.SLACK:
        _send_to_slack(url, notification)
    else:
        through_apprise.notify(url, notification, link_to(notification.path))


def _send_signed(url: str, secret: str, notification: Notification) -> None:
    """As the Standard Webhooks specification has it, so that its libraries can verify."""
    body = json.dumps(
        {
            "id": str(notification.uid),
            "type": notification.event,
            "timestamp": notification.created_at.isoformat(),
            "cluster": notification.cluster,
            "namespace": notification.namespace,
            "release": notification.release,
            "title": notification.title,
            "text": notification.text,
            "url": link_to(notification.path),
            "data": notification.data,
        }
    ).encode()
    now = timezone.now()
    headers = {
        "webhook-id": str(notification.uid),
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(str(notification.uid), now, body.decode()),
    }
    post_json(url, body, headers)


def _send_to_slack(url: str, notification: Notification) -> None:
    # Without the signing secret a click could not be verified, so no button is shown.
    decidable = (
        notification.event == Event.APPROVAL_WANTED and settings.REFLOAT_SLACK_SIGNING_SECRET
    )
    message = blocks.message(
        notification.title,
        notification.text.splitlines(),
        url=link_to(notification.path),
        plan=notification.data["plan"] if decidable else None,
        digest=notification.data.get("digest", ""),
        details=notification.details,
        fix_of=notification.data["plan"]
        if notification.data.get("has_fix") and settings.REFLOAT_SLACK_SIGNING_SECRET
        else None,
    )
    post_json(url, json.dumps(message).encode())
