"""What the benchmark cannot learn or set up over HTTP. Runs in `refloat shell`."""

import copy
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.models import User
from django.db import connection
from django.db.models import Sum
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from access.grants import give_grant
from access.tokens import issue_token
from audit.trail import SYSTEM
from recovery.models import Plan, Scope, State
from releases.models import Incident, Release


def sign_in(count: int) -> list[dict[str, str]]:
    """New viewers, each with the headers of a signed-in browser and of an API client."""
    people = []
    for number in range(count):
        user = User.objects.create_user(f"viewer-{number}")
        give_grant(actor=SYSTEM, user=user, role="viewer")
        token = issue_token(actor=SYSTEM, user=user, name="benchmark")[1]
        name = settings.SESSION_COOKIE_NAME
        cookie = f"{name}={_browser_of(user).cookies[name].value}"
        people.append({"Cookie": cookie, "Authorization": f"Bearer {token}"})
    return people


def count_queries(token: str) -> list[int]:
    """For a page of the API's list, and for the triage page."""
    requests = [
        (Client(headers={"Authorization": f"Bearer {token}"}), "/api/v1/releases/"),
        (_browser_of(User.objects.get(username="benchmark")), "/"),
    ]
    counts = []
    for client, path in requests:
        client.get(path, headers={"Host": "127.0.0.1"})
        with CaptureQueriesContext(connection) as queries:
            status = client.get(path, headers={"Host": "127.0.0.1"}).status_code
        if status != 200:
            raise RuntimeError(f"{path} answered {status}")
        counts.append(len(queries))
    return counts


def count_release_writes() -> int:
    """Each write of a release's row raises its stamp, and an incident is only written with one."""
    return int(Release.objects.aggregate(writes=Sum("stamp"))["writes"])


def copy_plans_and_incidents(total: int) -> None:
    """Brings each to about `total`, with ended copies spread over the last 28 days."""
    plan, incident = Plan.objects.earliest("pk"), Incident.objects.earliest("pk")
    plans, incidents = [], []
    for number in range(Incident.objects.count(), total):
        ended = timezone.now() - timedelta(hours=number % 672)
        plans.append(each := copy.copy(plan))
        each.pk, each.name, each.script = None, f"app-{number % 1000}", b""
        each.state, each.finished_at = State.SUCCEEDED, ended
        incidents.append(past := copy.copy(incident))
        past.pk, past.name = None, each.name
        past.opened_at, past.closed_at = ended - timedelta(minutes=number % 90), ended
    Plan.objects.bulk_create(plans, batch_size=200)
    Scope.objects.bulk_create(Scope(plan=each, namespace=each.namespace) for each in plans)
    Incident.objects.bulk_create(incidents, batch_size=200)


def _browser_of(user: User) -> Client:
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client
