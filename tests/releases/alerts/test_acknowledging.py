import re
from datetime import timedelta

import pytest
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from notifications.models import Delivery, Notification, Route
from releases.acknowledging import acknowledge
from releases.models import Incident, Release
from tests.web.api.conftest import LocalApi


@pytest.fixture
def release(db, release_row):
    Route.objects.create(name="all", kind="webhook", url=b"", secret=b"")
    return release_row("app", "healthy")


def news():
    """What goes out at once, and what waits."""
    rows = list(Delivery.objects.values_list("notification__event", "is_held"))
    return [[event[8:] for event, is_held in rows if is_held == held] for held in (False, True)]


def test_a_release_that_fails_ten_times_in_two_minutes_is_one_incident(release, goes):
    for _ in range(10):
        goes(release, "down")
        goes(release, "serving")

    incident = Incident.objects.get()
    assert (incident.reopenings, incident.events.filter(state="closed").count()) == (9, 1)
    assert news() == [["down", "up", "down"], ["up"]]


def test_it_sends_as_little_if_its_incident_stays_open_in_between(release, goes):
    Release.objects.update(health="failed")
    for _ in range(10):
        goes(release, "down")
        goes(release, "serving")

    assert Incident.objects.get().reopenings == 0
    assert news() == [["down", "up", "down"], ["up"]]


def test_a_slower_flap_drops_its_all_clear_too(release, goes):
    Release.objects.update(health="failed")
    for condition in ("down", "serving", "down", "serving", "down"):
        Notification.objects.update(created_at=F("created_at") - timedelta(minutes=3))
        Incident.objects.update(opened_at=F("opened_at") - timedelta(minutes=3))
        goes(release, condition)

    assert news() == [["down", "up", "down"], []]


def test_a_silence_sends_only_what_has_changed_by_its_end(release, goes, operator, viewer):
    path = f"incidents/{goes(release, 'down').pk}/"
    asked = {"note": "Looking", "silence_seconds": 600}
    LocalApi(viewer.user).post(f"{path}acknowledge/", asked, expect=403)

    LocalApi(operator.user).post(f"{path}acknowledge/", asked)

    seen = LocalApi(viewer.user).get(path)
    assert (seen["acknowledged_by"], seen["timeline"][-1]["text"]) == (
        "operator",
        "operator took this incident, and silenced it for 10 min. Looking.",
    )
    for condition in ("serving", "down", "serving", "down"):
        goes(release, condition)
    assert news() == [["down"], []]
    goes(release, "serving")
    assert Delivery.objects.get(is_held=True).due_at > timezone.now() + timedelta(minutes=9)
    LocalApi(operator.user).post(f"{path}acknowledge/", expect=409)

    # A later outage is another incident, and the silence was not for that.
    Incident.objects.update(closed_at=timezone.now() - timedelta(minutes=15))
    goes(release, "down")
    assert (Incident.objects.count(), news()) == (2, [["down", "up", "down"], []])


def test_an_outage_with_an_old_date_does_not_reopen_an_incident_of_long_ago(release, goes):
    goes(release, "down")
    goes(release, "serving")
    Incident.objects.update(closed_at=timezone.now() - timedelta(minutes=50))

    goes(release, "down", 55)

    assert [each.reopenings for each in Incident.objects.all()] == [0, 0]


def test_the_form_as_it_opens_keeps_the_note_and_the_silence(release, goes, operator, client):
    incident = goes(release, "down")
    acknowledge(caller=operator, incident=incident, note="Looking", silence_seconds=600)
    client.force_login(operator.user)

    page = client.get(incident.get_absolute_url()).content.decode()
    note = re.search(r'name="note"[^>]* value="(.*?)"', page)[1]
    silence = re.search(r'name="silence"><option value="(.*?)"', page)[1]
    client.post(
        reverse("incident-acknowledge", args=[incident.pk]), {"note": note, "silence": silence}
    )

    incident.refresh_from_db()
    assert (incident.note, incident.is_silenced) == ("Looking", True)
