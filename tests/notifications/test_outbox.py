import io
import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from django.utils import timezone
from slack_sdk.models.blocks import Block
from standardwebhooks import Webhook, WebhookVerificationError

from access.refusals import BadInput, Conflict
from audit.models import Entry
from notifications import through_apprise
from notifications.delivery import BACK_OFF, deliver_due
from notifications.models import Delivery, Notification, Route
from notifications.routes import try_route, visible_routes
from notifications.senders import new_secret
from tests.notifications.telling import BAIT, LINK, assert_harmless, let_time_pass, route, tell

pytestmark = pytest.mark.django_db


def test_a_webhook_is_signed_so_that_the_standard_library_verifies_it(receiver):
    secret = route(receiver.url)
    tell(data={"health": "failed"})
    assert deliver_due() == 1
    assert deliver_due() == 0
    [post] = receiver.received
    event = Webhook(secret).verify(post.body, post.headers)
    assert (event["type"], event["release"]) == ("release.trouble", "prod/shop/app")
    assert (event["url"], event["data"]) == (LINK, {"health": "failed"})
    assert event["text"] == BAIT
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(post.body, post.headers)


def test_routes_choose_by_cluster_namespace_and_event(receiver):
    route(f"{receiver.url}/all", name="all")
    route(f"{receiver.url}/team", name="team", cluster="prod-*", namespace="shop")
    route(f"{receiver.url}/plans", name="plans", events=["plan.failed"])
    tell(cluster="prod-eu")
    tell(cluster="prod-eu", namespace="shop-2")
    tell(cluster="staging", event="plan.failed")
    deliver_due()
    assert sorted(post.path for post in receiver.received) == [*["/all"] * 3, "/plans", "/team"]


def test_one_key_is_one_notification(receiver):
    route(receiver.url)
    assert tell(dedupe_key="episode")
    assert tell(dedupe_key="episode") is None
    assert deliver_due() == 1


def test_a_change_that_rolls_back_tells_nobody(receiver):
    route(receiver.url)
    with transaction.atomic():
        tell()
        transaction.set_rollback(True)
    assert deliver_due() == 0


def test_a_failure_is_retried_later_under_the_same_id(receiver):
    route(receiver.url)
    receiver.answers = [(500, {}), (429, {"Retry-After": "900"})]
    tell()
    waits = []
    for _ in range(2):
        assert deliver_due() + deliver_due() == 0
        waits.append((Delivery.objects.get().due_at - timezone.now()).total_seconds())
        let_time_pass()
    assert deliver_due() == 1
    assert waits[0] <= 5 < 800 < waits[1] <= 900
    assert len(receiver.received) == 3
    assert len({post.headers["webhook-id"] for post in receiver.received}) == 1


@pytest.mark.parametrize(("status", "attempts"), [(503, len(BACK_OFF) + 1), (400, 1)])
def test_it_gives_up_and_says_why(receiver, status, attempts):
    route(receiver.url)
    receiver.answers = [(status, {})] * 20
    tell()
    for _ in range(15):
        deliver_due()
        let_time_pass()
    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.error) == ("failed", f"The receiver answered {status}.")
    assert len(receiver.received) == attempts


def test_an_unforeseen_error_is_an_attempt_like_any_other(new_receiver, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "missing"))
    route(new_receiver(tls=True).url)
    route(new_receiver().url, name="plain")
    tell()
    assert deliver_due() == 1
    for _ in BACK_OFF:
        let_time_pass()
        deliver_due()
    assert "OSError" in Delivery.objects.get(state="failed").error


def test_a_release_s_news_keeps_its_order_and_holds_up_no_other(receiver):
    route(receiver.url)
    receiver.answers = [(500, {})]
    tell(title="alert")
    tell(title="all clear", event="plan.succeeded")
    tell(title="other", name="other")
    deliver_due(), deliver_due(), let_time_pass(), deliver_due()
    titles = [post.json["title"] for post in receiver.received]
    assert titles == ["alert", "other", "alert", "all clear"]


def test_a_redirect_is_not_followed(receiver, new_receiver):
    elsewhere = new_receiver()
    route(receiver.url)
    receiver.answers = [(307, {"Location": elsewhere.url})]
    assert "redirects" in try_route(caller=None, name="ops").error
    assert not elsewhere.received


def in_own_connection(_=None):
    try:
        return deliver_due()
    finally:
        connection.close()


@pytest.mark.portable
@pytest.mark.django_db(transaction=True)
def test_four_workers_send_each_notification_once(receiver):
    route(receiver.url)
    for number in range(20):
        tell(name=f"app-{number}")
    with ThreadPoolExecutor(4) as pool:
        sent = sum(pool.map(in_own_connection, range(4)))
    assert sent + deliver_due() == 20
    assert len({post.json["id"] for post in receiver.received}) == len(receiver.received) == 20


def test_a_dead_worker_s_delivery_is_sent_when_its_claim_ends(receiver):
    route(receiver.url)
    tell()
    Delivery.objects.update(attempts=1, due_at=timezone.now() + timedelta(minutes=1))
    assert deliver_due() == 0
    let_time_pass()
    assert deliver_due() == 1


def test_old_notifications_are_forgotten():
    Notification.objects.filter(pk=tell().pk).update(created_at=timezone.now() - timedelta(days=31))
    new = tell()
    assert list(Notification.objects.all()) == [new]


@pytest.mark.parametrize("kind", ["webhook", "slack", "apprise"])
def test_a_route_s_url_and_secret_are_in_no_row_and_no_log(receiver, caplog, monkeypatch, kind):
    caplog.set_level(logging.DEBUG)
    # Only what reaches the root logger is written anywhere; caplog listens to more.
    log = io.StringIO()
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    scheme = "json" if kind == "apprise" else "http"
    secret = route(f"{scheme}://canary:canary@{receiver.address}/canary?token=canary", kind)
    receiver.answers = [(500, {})]
    tell()
    deliver_due()
    assert "500" in Delivery.objects.get().error
    receiver.shutdown(), receiver.server_close(), let_time_pass(), deliver_due()
    assert "could not be reached" in Delivery.objects.get().error
    rows = repr([list(model.objects.values()) for model in (Route, Delivery, Entry)])
    assert "Route ops" in log.getvalue()
    for planted in filter(None, ["canary", secret]):
        assert planted not in rows + log.getvalue()


@pytest.mark.parametrize(
    "wrong",
    [
        {"url": "ftp://127.0.0.1/canary"},
        {"url": "http://127.0.0.1:canary/"},
        {"url": "http:///canary"},
        {"url": "nosuch://canary", "kind": "apprise"},
        {"url": "workflows://127.0.0.1/canary/canary?template=card.json", "kind": "apprise"},
        {"kind": "pigeon"},
        {"name": "Two Words"},
        {"events": ["release.exploded"]},
        {"namespace": "a/b"},
    ],
)
def test_a_bad_route_is_refused_without_repeating_its_url(wrong):
    with pytest.raises(BadInput) as refusal:
        route(**{"url": "http://127.0.0.1/canary", **wrong})
    assert "canary" not in refusal.value.detail
    assert not Route.objects.exists()


def test_the_command_adds_tests_lists_and_removes_routes(receiver, monkeypatch):
    def notify(*arguments):
        call_command("notify", *arguments, stdout=(out := io.StringIO()))
        return out.getvalue()

    monkeypatch.setattr("sys.stdin", io.StringIO(f"{receiver.url}/hook\n"))
    secret = notify("add", "ops", "--kind", "webhook", "--namespace", "team-*").split()[-1]
    with pytest.raises(Conflict):
        notify("add", "ops", "--kind", "slack", "--url", receiver.url)
    assert notify("test", "ops") == "Sent.\n"
    Webhook(secret).verify(receiver.received[0].body, receiver.received[0].headers)
    receiver.answers = [(404, {})]
    with pytest.raises(CommandError, match="404"):
        notify("test", "ops")
    assert "*/team-*\tall events\tlast: failed" in notify("list")
    notify("remove", "ops")
    assert "no routes" in notify("list")
    actions = list(Entry.objects.order_by("id").values_list("action", flat=True))
    assert actions == ["route.added", "route.tested", "route.tested", "route.removed"]


def test_slack_gets_plain_text_within_its_limits(receiver):
    route(receiver.url, "slack")
    tell(title="x" * 900, text=f"{BAIT}\n" * 200)
    deliver_due()
    blocks = receiver.received[0].json["blocks"]
    for block in Block.parse_all(blocks):
        block.validate_json()
    assert blocks[1]["text"]["type"] == "plain_text"
    assert_harmless(blocks[1]["text"]["text"])
    assert [button["url"] for button in blocks[2]["elements"]] == [LINK]


def test_slack_through_apprise(receiver, monkeypatch):
    monkeypatch.setattr("apprise.plugins.slack.NotifySlack.webhook_url", receiver.url)
    route("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", "apprise")
    tell()
    assert deliver_due() == 1
    text = receiver.received[0].json["attachments"][0]["text"]
    assert_harmless(text)
    assert LINK in text


@pytest.mark.parametrize(
    "path", ["/powerautomate/automations/direct", "/powerautomate/automations/direct/cu/12"]
)
def test_teams_takes_a_workflows_url_as_it_is_copied(new_receiver, monkeypatch, path):
    teams = new_receiver(tls=True)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(teams.certificate))
    path += "/workflows/0a1b2c/triggers/manual/paths/invoke"
    query = "api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=s1g-n_ature"
    route(f"https://default0a.1b.environment.api.powerplatform.com:443{path}?{query}", "apprise")
    parse = through_apprise.service_at

    def on_loopback(url):
        service = parse(url)
        service.host, service.port = teams.server_address
        return service

    monkeypatch.setattr(through_apprise, "service_at", on_loopback)
    tell(text=f"{BAIT}\n" * 200)
    assert deliver_due() == 1
    assert teams.received[0].path == f"{path}?{query}"
    card = teams.received[0].json["attachments"][0]["content"]
    text = card["body"][-1]["text"]
    assert_harmless(text)
    assert len(text) > 4000
    assert len(teams.received[0].body) < 28_000
    assert not card["msteams"].get("entities")
    assert LINK in text


def test_mail_through_apprise(new_receiver):
    server = new_receiver(mail=True)
    route(f"mailto://{server.address}?from=refloat@example.com&to=ops@example.com", "apprise")
    tell(title="app failed\r\nBcc: other@example.com")
    assert deliver_due() == 1
    [mail] = server.received
    assert (mail["To"], mail["Bcc"]) == ("ops@example.com", None)
    assert mail["Subject"].startswith("app failed")
    assert_harmless(mail.get_body().get_content())
    assert LINK in mail.get_body().get_content()


def test_a_routes_state_is_that_of_its_latest_attempt(receiver):
    route(receiver.url)
    try_route(caller=None, name="ops")
    receiver.answers.append((500, {"Retry-After": "30"}))
    tell()
    deliver_due()
    assert visible_routes(None).get().last_error == "The receiver answered 500."
    Delivery.objects.filter(state="pending").update(due_at=timezone.now() + timedelta(hours=1))
    try_route(caller=None, name="ops")
    assert visible_routes(None).get().last_error == ""
