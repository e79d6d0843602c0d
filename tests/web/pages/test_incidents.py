"""Triage and the incidents' pages, from the database alone."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.utils import timezone

from audit.trail import record
from web.incidents import span
from web.pages.plots import PERIODS


def test_triage_leads_with_what_is_down_and_shows_no_green_for_it(
    client, viewer, release_row, goes
):
    release_row("failing", "failed", condition="serving")
    goes(release_row("app", "healthy"), "down", 5)
    client.force_login(viewer.user)
    answer = client.get("/")
    assert [row["release"].name for row in answer.context["rows"]] == ["app", "failing"]
    assert "2 of 2 releases need attention" in answer.text
    assert client.get("/?health=healthy").context["rows"] == []
    rows = client.get("/?condition=down").text.partition('id="rows"')[2]
    assert "Deployment web has no ready pods." in rows
    assert "badge good" not in rows


def test_triage_shows_a_pause_and_unfinished_work(client, viewer, operator, release_row, plan_row):
    now = timezone.now()
    release_row("app", "healthy", paused_controller="Flux", paused_by="ada", paused_at=now)
    plan = plan_row(state="succeeded", revision=2, finished_at=now, still_differs=["Job a stays."])
    client.force_login(viewer.user)
    page = client.get("/").text
    assert "Flux was paused by ada" in page
    assert ("Job a stays." in page, ">Dismiss<" in page) == (True, False)
    assert "Still to do" not in client.get("/?namespace=other").text
    client.force_login(operator.user)
    assert "Job a stays." not in client.post(f"/plans/{plan.pk}/dismiss/", follow=True).text


@pytest.mark.portable
def test_triage_shows_pauses_from_before_the_upgrade_and_from_outside(
    client, operator, release_row
):
    for name, verbs in {"a": ["paused"], "b": ["paused", "resumed"], "c": ["pause_failed"]}.items():
        ref, detail = release_row(name, "healthy").ref, {"controller": f"Flux {name}"}
        for verb in verbs:
            record(actor=operator.actor, action=f"release.{verb}", release=ref, detail=detail)
    release_row("d", "healthy", paused_controller="Flux d", paused_at=timezone.now())
    migration = import_module("releases.migrations.0007_earlier_pauses")
    migration.copy_pauses_from_the_audit_trail(apps, None)
    client.force_login(operator.user)
    answer = client.get("/")
    assert [release.name for release in answer.context["paused"]] == ["a", "d"]
    assert "Flux a was paused by operator" in answer.text
    assert "Flux d is paused. Refloat first saw that" in answer.text


@pytest.mark.portable
def test_the_overview_counts_the_incidents_of_its_period(client, viewer, release_row, goes):
    for name, chart, began, ended in [
        ("a", "redis", 60 * 24 * 40, 60 * 24 * 39),
        ("b", "redis", 200, 198),
        ("c", "redis", 100, 70),
        ("d", "nginx", 10, None),
    ]:
        goes(release := release_row(name, "healthy", chart=chart), "down", began)
        if ended:
            goes(release, "serving", ended)
    client.force_login(viewer.user)
    overview = client.get("/incidents/?days=nonsense").context["overview"]
    assert (overview.count, overview.open) == (3, 1)
    assert overview.median_recovery.total_seconds() == pytest.approx(16 * 60, abs=30)
    assert [it.count for it in overview.recovery] == [1, 0, 1, 0, 0, 0]
    assert [(it.label, it.count) for it in overview.charts] == [("redis", 2), ("nginx", 1)]
    assert [(it.label, it.count) for it in overview.causes] == [("No ready pods", 3)]
    for days in PERIODS:
        columns = client.get(f"/incidents/?days={days}").context["overview"].columns
        assert sum(it.outages for it in columns) == 3 + (days > 40)
    assert client.get("/incidents/?release=prod/shop/a").context["overview"].count == 1
    assert "No incidents" in client.get("/incidents/?release=a/b/c/d").text


def test_an_incident_has_a_page_and_an_export(client, viewer, release_row, goes):
    incident = goes(release_row("app", "healthy"), "down", 5, name="<b>web</b>")
    client.force_login(viewer.user)
    page = client.get(incident.get_absolute_url()).text
    assert ("&lt;b&gt;web" in page, "<b>web" in page) == (True, False)
    export = client.get(f"/incidents/{incident.pk}/export/")
    assert export.text.startswith(f"# Incident {incident.pk}: prod/shop/app\n")
    assert ", and still down" in export.text


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (59.6, "1 min"), (61, "1 min 1 s"), (3601, "1 h"), (90_000, "1 d 1 h")],
)
def test_a_length_of_time_has_its_two_largest_units(seconds, text):
    assert span(timedelta(seconds=seconds)) == text
