from datetime import timedelta

import pytest
from django.utils import timezone

from audit.trail import SYSTEM
from notifications.models import Delivery, Notification, Route
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import config_map
from releases.clusters import remove_cluster
from releases.models import Incident, Release


def test_the_first_sync_announces_nothing(shelf, synced, alerts):
    shelf.put(1, "failed")
    assert synced().health == "failed"
    shelf.put(2, "failed")
    synced()
    assert alerts() == []


def test_a_loop_is_one_alert_and_trouble_after_a_recovery_another(shelf, synced, alerts):
    shelf.put(1)
    synced()
    healths = []
    for number in (2, 4, 6):
        for step in (
            (number, "pending-upgrade"),
            (number, "failed"),
            (number + 1, "deployed", "Rollback to 1"),
        ):
            shelf.put(*step)
            healths.append(synced().health)
    assert healths[-6:] == ["in_progress", "failed", "healthy", "in_progress", *["looping"] * 2]
    assert alerts() == [f"{synced().ref} has failed"]

    shelf.put(8, "deployed", "Refloat plan 1: back to 1")
    shelf.put(9, "failed")
    assert synced().health == "failed"
    assert len(alerts()) == 2


def test_a_failure_long_after_a_rollback_is_news(shelf, synced, alerts):
    synced()
    shelf.put(1, "failed")
    synced()
    shelf.put(2, "deployed", "Rollback to 1")
    synced()
    Release.objects.update(calm_since=timezone.now() - timedelta(hours=2))
    shelf.put(3, "failed")
    synced()
    assert len(alerts()) == 2


def test_a_plans_own_pending_revision_is_no_trouble(shelf, synced, alerts, settings):
    settings.REFLOAT_STUCK_AFTER = 1
    synced()
    shelf.put(1, "pending-upgrade", "Refloat plan 1: forward to 1", ago=60)
    assert (synced().health, alerts()) == ("in_progress", [])


def test_ten_quick_failed_upgrades_are_four_messages_although_none_comes_up(shelf, synced):
    Route.objects.create(name="all", kind="webhook", url=b"", secret=b"")
    shelf.put(1)
    synced()
    Release.objects.update(condition="serving", condition_since=timezone.now() - timedelta(days=9))
    for number in range(2, 22):
        shelf.put(number, "deployed" if number % 2 else "failed")
        synced()

    assert Incident.objects.get().reopenings == 0
    assert list(Delivery.objects.order_by("pk").values_list("notification__event", "is_held")) == [
        ("release.trouble", False),
        ("release.mended", False),
        ("release.trouble", False),
        ("release.mended", True),
    ]


def all_clears():
    return [each.text for each in Notification.objects.filter(event="release.mended")]


def test_an_upgrade_ends_the_trouble_at_once_and_a_plan_speaks_for_itself(shelf, synced):
    for step in [(1, "failed"), (2, "deployed", "Refloat plan 1: forward to 1"), (3, "failed")]:
        shelf.put(*step)
        synced()
    assert all_clears() == []
    for step in [(4, "pending-upgrade"), (4,), (5,)]:
        shelf.put(*step)
        synced()
    assert all_clears() == ["Revision 4 is deployed."]


@pytest.mark.parametrize("status", ["deployed", "uninstalled"])
def test_a_rollback_or_an_uninstall_ends_it_after_a_quiet_hour(shelf, synced, monkeypatch, status):
    shelf.put(1, "failed")
    synced()
    shelf.put(2, status, "Rollback to 1")
    synced()
    assert all_clears() == []
    monkeypatch.setattr(timezone, "now", lambda now=timezone.now: now() + timedelta(minutes=61))
    assert synced().reassess_at is None
    assert all_clears() == [f"Revision 2 is {status}."]


@pytest.mark.parametrize("flags", [(), ("--keep-history",)])
def test_an_uninstall_ends_the_outage_and_the_trouble(app4, synced, flags):
    install(app4, config_map("lock", a="1") | {"immutable": True})
    synced()
    fail_upgrade(app4, config_map("lock", a="2") | {"immutable": True}, because="immutable")
    synced()
    Release.objects.update(condition="down")
    app4.run_helm("uninstall", app4.name, *flags)
    synced(), synced()
    told = [(each.event, each.data.get("ends")) for each in Notification.objects.all()]
    assert told[1:] == [("release.mended", None), ("release.removed", ["outage"])]


def test_removing_a_cluster_ends_what_was_announced(shelf, synced, followed):
    synced()
    shelf.put(1, "failed")
    synced()
    remove_cluster(actor=SYSTEM, name=followed.name)
    assert Notification.objects.get(event="release.removed").data["ends"] == ["trouble"]
