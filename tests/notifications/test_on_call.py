"""Services that page someone, and keep an incident open."""

from importlib import import_module

import pytest

from notifications.delivery import deliver_due
from notifications.models import Delivery, Route
from tests.notifications.telling import BAIT, assert_harmless, route, tell

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("end", ["plan.succeeded", "release.mended"])
def test_pagerduty_gets_one_incident_a_release_which_its_recovery_resolves(
    receiver, monkeypatch, end
):
    from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP

    for region in PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(PAGERDUTY_API_LOOKUP, region, receiver.url)
    route("pagerduty://routing-key@api-key", "apprise")
    tell(text=f"{BAIT}\n" * 200)
    tell(event=end, title="Recovered")
    assert deliver_due() == 2
    opened, closed = (post.json for post in receiver.received)
    assert (opened["event_action"], closed["event_action"]) == ("trigger", "resolve")
    assert opened["dedup_key"] == closed["dedup_key"]
    assert len(opened["payload"]["summary"]) <= 1024
    assert_harmless(opened["payload"]["summary"])


@pytest.mark.parametrize("name", ["opsgenie", "jira"])
def test_an_alert_is_opened_and_closed_by_its_alias(receiver, monkeypatch, name):
    addresses = getattr(import_module(f"apprise.plugins.{name}"), f"{name.upper()}_API_LOOKUP")
    for region in addresses:
        monkeypatch.setitem(addresses, region, f"{receiver.url}/v2/alerts")
    receiver.body = b'{"requestId": "1"}'
    route(f"{name}://api-key", "apprise")
    for event in ("release.trouble", "release.down", "plan.proposed", "plan.succeeded"):
        tell(event=event)
    tell(event="release.removed", data={"ends": ["outage"]})
    assert deliver_due() == 5
    trouble, outage, joined = (post.json["alias"] for post in receiver.received[:3])
    assert trouble == joined != outage
    assert [post.path for post in receiver.received[3:]] == [
        f"/v2/alerts/{alias}/close?identifierType=alias" for alias in (trouble, outage)
    ]
    assert {post.headers["Authorization"] for post in receiver.received} == {"GenieKey api-key"}
    assert Route.objects.get().tracks_incidents


def test_a_proposal_alone_pages_nobody():
    route("pagerduty://routing-key@api-key", "apprise")

    def is_sent():
        return tell(event="plan.proposed").deliveries.exists()

    assert not is_sent()
    tell(), tell(event="plan.succeeded", data={"ends": []})
    assert is_sent()
    tell(event="plan.succeeded")
    assert not is_sent()
    Route.objects.update(events=["plan.proposed"])
    assert is_sent()


def test_a_release_that_serves_after_its_plan_failed_resolves_the_page(release_row, goes):
    route("pagerduty://routing-key@api-key", "apprise")
    route("https://hooks.example.com/", name="chat")
    release = release_row("app", "healthy")
    goes(release, "down")
    tell(event="plan.failed")

    goes(release, "serving")

    ended = Delivery.objects.filter(notification__event="release.mended")
    assert [each.route.name for each in ended] == ["ops"]


def test_splunk_on_call_gets_one_incident_a_release(receiver, monkeypatch):
    monkeypatch.setattr("apprise.plugins.splunk.NotifySplunk.notify_url", receiver.url)
    route("splunk://routing@api-key", "apprise")
    tell(), tell(name="other"), tell(event="release.mended")
    assert deliver_due() == 3
    opened, other, closed = (post.json for post in receiver.received)
    assert opened["entity_id"] == closed["entity_id"] != other["entity_id"]
    assert (opened["message_type"], closed["message_type"]) == ("CRITICAL", "RECOVERY")
    assert Route.objects.get().tracks_incidents
