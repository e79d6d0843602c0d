"""One state a release, and a search for whatever a row or Helm says."""

import html
import re
from datetime import timedelta

import pytest
from django.utils import timezone
from django.utils.html import strip_tags

from refloat.sandbox.cases import CASES
from releases.models import Alert, Incident, Release
from web.pages.badges import state_of

STORED = (
    'Upgrade "app" failed: cannot patch "web" with kind Deployment: Deployment.apps "web" is '
    "invalid: spec.selector: Invalid value: [hidden]: field is immutable"
)
PRINTED = STORED.partition("failed: ")[2].replace(
    "[hidden]", 'v1.LabelSelector{MatchLabels:map[string]string{"app":"web"}}'
)


def found(client, text):
    return [row["release"].name for row in client.get("/", {"q": text}).context["rows"]]


@pytest.mark.parametrize(
    ("health", "condition", "firing", "label"),
    [
        ("healthy", "down", "", "Down"),
        ("looping", "down", "A", "Down"),
        ("looping", "degraded", "", "Looping"),
        ("failed", "degraded", "", "Degraded"),
        ("failed", "serving", "A", "Failed"),
        ("healthy", "serving", "A", "Alerting"),
        ("in_progress", "serving", "A", "Alerting"),
        ("healthy", "serving", "", "Serving"),
        ("healthy", "unknown", "", "Not checked"),
        ("uninstalled", "unknown", "", "Uninstalled"),
    ],
)
def test_a_release_has_the_worst_state_that_is_true(health, condition, firing, label):
    assert state_of(Release(health=health, condition=condition, firing=firing)).label == label


@pytest.fixture
def alerting(release_row):
    release = release_row("api", "healthy", condition="serving", firing="Errors", revision=7)
    since = timezone.now() - timedelta(minutes=9)
    Alert.objects.create(
        cluster=release.cluster, release=release, name="Errors", summary="Half fail", since=since
    )
    names = {"cluster": "prod", "namespace": "shop", "name": "api"}
    Incident.objects.create(**names, opened_at=since, acknowledged_by="ada", note="Rolling back")
    return release


def test_a_firing_alert_is_never_calm_and_says_who_has_it(client, viewer, alerting):
    client.force_login(viewer.user)
    triage, page = client.get("/").text, client.get(f"/releases/{alerting.ref}/").text
    for words in ("1 of 1 release needs", "Alerting", "Half fail", "9 min ago", "Taken by ada"):
        assert words in triage
    assert "but an alert is firing" in page
    for text in (triage, page):
        assert not re.search(r'class="[^"]*\bgood"', text.replace("icon-good", ""))
    assert client.get("/?health=healthy").context["rows"] == []
    assert "Taken by ada: Rolling back" in client.get("/incidents/").text


def test_trouble_from_before_refloat_watched_has_its_own_age(client, viewer, release_row):
    now = timezone.now()
    release_row("api", "stuck", troubled_since=now, changed_at=now - timedelta(minutes=48))
    client.force_login(viewer.user)
    assert "48 min ago" in client.get("/").text


@pytest.mark.portable
def test_search_finds_each_word_of_a_row(client, viewer, release_row, plan_row, goes, alerting):
    more = {"chart": "shop", "chart_version": "1.2.0", "paused_at": timezone.now(), "revision": 12}
    release_row("cart", "stuck", condition="serving", summary="It stopped (at a hook).", **more)
    plan_row("cart")
    goes(release_row("web", "healthy"), "down")
    release_row("idle", "healthy", condition_reason="Its pods cannot be read.")
    release_row("busy", "in_progress")
    client.force_login(viewer.user)
    rows = re.findall(r'<tr id="release-.*?<td class="end', client.get("/?all=1").text, re.DOTALL)
    assert len(rows) == 5
    for row in rows:
        words = html.unescape(strip_tags(f'{row}">'.replace("<", " <"))).split()
        for word in words:
            assert words[0] in found(client, word), word
    assert found(client, "awaiting approval") == found(client, "revision 12") == ["cart"]
    assert found(client, "ada") == found(client, "alerting") == ["api"]


@pytest.mark.parametrize(
    "pasted",
    [
        f"Error: UPGRADE FAILED: {PRINTED}",
        f"Error: UPGRADE FAILED: {PRINTED}{' and so on' * 300}",
        "Error: UPGRADE FAILED: release app failed, and has been rolled back due to atomic being "
        f"set: {PRINTED}",
        'level=WARN msg="upgrade failed" name=app error="' + PRINTED.replace('"', '\\"'),
    ],
    ids=["plain", "long", "atomic", "logged"],
)
def test_helms_error_finds_its_release_even_after_a_rollback(client, viewer, release_row, pasted):
    for name, error in {"app": STORED, "other": STORED.replace("web", "db")}.items():
        release = release_row(name, "healthy", revision=3)
        release.revisions.create(number=2, description=error, payload=b"")
    client.force_login(viewer.user)
    assert found(client, pasted) == ["app"]


@pytest.mark.parametrize(
    ("case", "field"),
    [
        ("pvc-storage-class", "spec.storageClassName"),
        ("statefulset-claim-size", "spec.volumeClaimTemplates"),
    ],
)
def test_a_row_names_the_field_where_helm_says_spec(app3, mirrored, case, field):
    CASES[case](app3)
    assert f"cannot change {field}" in mirrored(app3.namespace).summary


def test_a_polled_reading_is_shared_briefly_and_only_between_equal_grants(
    client, new_caller, release_row, wait_for
):
    def polled(caller, **query):
        client.force_login(caller.user)
        answer = client.get("/", query, headers={"HX-Request": "true", "HX-Target": "triage"})
        return sorted(row["release"].name for row in answer.context["rows"])

    everywhere, alike = new_caller("a", "viewer"), new_caller("b", "viewer")
    confined = new_caller("c", "viewer", namespace="shop")
    release_row("cart"), release_row("vault", namespace="secret")

    assert polled(everywhere) == ["cart", "vault"]
    assert polled(confined) == ["cart"]
    assert polled(everywhere, q="vault") == ["vault"]
    release_row("new")
    assert "new" in found(client, "")
    wait_for(lambda: polled(alike) == ["cart", "new", "vault"], 10)
