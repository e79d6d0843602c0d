"""What holds for every route: errors, limits, lists and idempotency keys."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from access.models import Token
from audit.keyring import unseal
from audit.trail import SYSTEM, record
from web.api import idempotency, plans
from web.api.models import Receipt

pytestmark = pytest.mark.django_db

KEY = {"Idempotency-Key": "once"}
PROPOSAL = {"release": "prod/shop/app", "reason": "Why not"}


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "says"),
    [
        ("GET", "nothing/", "", 404, "no such route"),
        ("POST", "plans", "", 404, "ends in a slash"),
        ("DELETE", "plans/", "", 405, "DELETE"),
        ("GET", "plans/99999999999999999999999/", "", 404, "no such plan"),
        ("DELETE", "tokens/99999999999999999999999/", "", 404, "no such token"),
        ("GET", "candidates/nonsense/", "", 404, "candidate"),
        ("GET", "releases/a/b/c%0A/", "", 404, "control characters"),
        ("GET", "releases/?health=broken", "", 400, "Choose from: looping, failed"),
        ("GET", "releases/?helth=failed", "", 400, "helth: Unknown here"),
        ("GET", "releases/?cluster=a&cluster=b", "", 400, "cluster: Give it once"),
        ("GET", "releases/?limit=0", "", 400, "limit"),
        ("GET", "releases/?" + "q=a&" * 20_000, "", 400, "query"),
        ("GET", "releases/a/b/c/diff/?target=last", "", 400, "target"),
        ("GET", "plans/?release=app", "", 400, "CLUSTER/NAMESPACE/NAME"),
        ("GET", "audit/?since=yesterday", "", 400, "since"),
        ("POST", "plans/", "{", 400, "not JSON"),
        ("POST", "plans/", b"\xff\xfe\xff", 400, "not JSON"),
        ("POST", "plans/", "[" * 100_000, 400, "not JSON"),
        ("POST", "plans/", "[]", 400, "JSON object"),
        ("POST", "plans/", '{"target": 1, "target": 2}', 400, "twice"),
        ("POST", "plans/", '{"\\ud800": 1}', 400, "Unknown here"),
        ("POST", "plans/", {}, 400, "release: This field is required"),
        ("POST", "plans/", {**PROPOSAL, "action": {}}, 400, "action: Unknown here"),
        ("POST", "plans/", {**PROPOSAL, "actions": {"k": "force"}}, 400, "actions.k: Choose"),
        ("POST", "plans/", {**PROPOSAL, "confirm": "all"}, 400, "confirm"),
        ("POST", "plans/", {**PROPOSAL, "target": True}, 400, "target"),
        ("POST", "plans/", {**PROPOSAL, "reason": "a\0"}, 400, "reason"),
        ("POST", "plans/?dry_run=1", PROPOSAL, 400, "dry_run: Unknown here"),
        ("POST", "plans/", " " * (2**20 + 1), 413, "1 MiB"),
        ("POST", "releases/a/b/c/candidates/", "#" * (2**24 + 1), 413, "16 MiB"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_requests_get_a_code_and_a_clear_detail(api, admin, method, path, body, status, says):
    response = api(admin).send(method, path, body, headers={"Accept": "text/html"})
    assert response.status_code == status
    assert set(response.json()) == {"code", "detail"}
    assert says in response.json()["detail"]


def test_neither_a_session_nor_a_wrong_token_opens_the_api(client, admin):
    client.force_login(admin.user)
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        response = client.get("/api/v1/releases/", headers=headers)
        assert (response.status_code, response.json()["code"]) == (401, "unauthenticated")
        assert response["WWW-Authenticate"] == "Bearer"


def test_a_fault_of_our_own_is_json_and_quotes_nothing(api, admin, monkeypatch):
    monkeypatch.setattr(plans, "visible_plans", lambda caller: {}["canary"])
    assert "canary" not in str(api(admin).get("plans/", expect=500))


def test_the_rate_is_limited_for_each_caller_alone(api, viewer, admin, client, settings):
    settings.REFLOAT_API_RATE_LIMIT = 3
    eager = api(viewer)
    responses = [eager.send("GET", "me/") for _ in range(4)]
    assert [response.status_code for response in responses] == [200, 200, 200, 429]
    assert 1 <= int(responses[-1]["Retry-After"]) <= 60
    assert [client.get("/api/v1/me/").status_code for _ in range(4)] == [401, 401, 401, 429]
    assert api(admin).get("me/")["is_admin"]


def test_releases_are_filtered_searched_and_counted(api, viewer, release_row):
    release_row("fine", "healthy")
    release_row("web", "failed", chart="nginx", summary="The selector is immutable")
    release_row("db", "looping", cluster="staging", namespace="data", cause="loop")
    client = api(viewer)
    for query, names in {
        "": "db web fine",
        "cluster=&namespace=&health=": "db web fine",
        "health=failed": "web",
        "health=failed,looping": "db web",
        "health=failed&health=healthy": "web fine",
        "cluster=prod&namespace=shop&name=fine": "fine",
        "cause=loop": "db",
        "q=NGINX+selector": "web",
        "q=staging/data/db": "db",
        "q=%25": "",
    }.items():
        assert [r["name"] for r in client.every(f"releases/?limit=2&{query}")] == names.split()
    counts = client.get("releases/counts/?cluster=prod")["counts"]
    assert {health: n for health, n in counts.items() if n} == {"failed": 1, "healthy": 1}


def test_new_plans_do_not_shift_the_next_page(api, viewer, plan_row):
    ids = [plan_row().pk for _ in range(5)][::-1]
    client = api(viewer)
    first = client.get("plans/?limit=2")
    plan_row()
    assert [plan["id"] for plan in first["results"] + client.every(first["next"])] == ids


@pytest.mark.parametrize(
    "path",
    ["releases/", "plans/", "plans/inbox/", "audit/", "clusters/", "tokens/", "users/", "grants/"],
)
def test_a_longer_page_costs_no_more_queries(api, admin, release_row, plan_row, path):
    client = api(admin)

    def add_and_count(numbers):
        for number in numbers:
            release_row(cluster=f"cluster-{number}"), plan_row()
            record(actor=SYSTEM, action="plan.proposed", release="prod/shop/app")
            client.post("users/", {"name": f"bot-{number}", "bot": True}, expect=201)
            client.post("grants/", {"user": f"bot-{number}", "role": "viewer"}, expect=201)
            client.post("tokens/", {"user": f"bot-{number}", "name": "test"}, expect=201)
        with CaptureQueriesContext(connection) as queries:
            assert len(client.get(path)["results"]) >= len(numbers)
        return len(queries)

    assert add_and_count(range(1)) == add_and_count(range(1, 9)) <= 7


def test_markdown_fits_a_chat_message_and_links_only_to_refloat(api, viewer, release_row, plan_row):
    bait = "@channel see [this](https://bait.example.com) " * 100
    release_row(summary=bait)
    plan_row(summary=bait, reason=bait, impact={"data": [bait] * 50})
    for path in ("releases/", "plans/"):
        [shown] = api(viewer).get(path)["results"]
        assert len(shown["markdown"]) <= 2000
        assert shown["markdown"].endswith(f"[Open in Refloat]({shown['url']})")
        assert [shown["markdown"].count(live) for live in ("@", "](", "://")] == [0, 1, 1]


def test_a_repeat_gets_the_first_answer(api, operator, admin, plan_row):
    plan, client = plan_row(), api(operator)
    path = f"plans/{plan.pk}/comments/"
    first = client.post(path, {"text": "canary"}, expect=201, headers=KEY)
    again = client.send("POST", path, {"text": "canary"}, headers=KEY)
    assert (again.status_code, again.json(), again["Idempotent-Replayed"]) == (201, first, "true")
    assert b"canary" not in bytes(Receipt.objects.get().answer)
    other = client.post(path, {"text": "other"}, expect=400, headers=KEY)
    assert other["code"] == "idempotency_key_reused"
    api(admin).post(path, {"text": "canary"}, expect=201, headers=KEY)
    assert plan.comments.count() == 2


def test_a_refusal_does_not_use_up_its_key(api, admin):
    client = api(admin)
    client.post("freeze/thaw/", expect=409, headers=KEY)
    client.post("freeze/", {"reason": "Sale"})
    assert client.post("freeze/thaw/", headers=KEY)["frozen"] is False


def test_a_new_token_is_not_stored_for_a_repeat(api, viewer):
    client = api(viewer)
    first, again = (client.post("tokens/", {"name": "ci"}, expect=201, headers=KEY) for _ in "12")
    assert again == {**first, "token": None}
    assert first["token"].encode() not in unseal(Receipt.objects.get().answer)
    assert Token.objects.filter(name="ci").count() == 1


def test_an_unanswered_key_is_busy_until_it_is_taken_for_dead(api, operator, plan_row, monkeypatch):
    monkeypatch.setattr(idempotency, "PATIENCE_SECONDS", 0)
    client, path = api(operator), f"plans/{plan_row().pk}/comments/"
    client.post(path, {"text": "Hello"}, expect=201, headers=KEY)
    Receipt.objects.update(status=None)
    assert client.post(path, {"text": "Hello"}, expect=409, headers=KEY)["code"] == "in_progress"
    Receipt.objects.update(at=Receipt.objects.get().at - idempotency.ABANDONED)
    client.post(path, {"text": "Hello"}, expect=201, headers=KEY)


@pytest.mark.portable
@pytest.mark.django_db(transaction=True)
def test_repeats_at_the_same_moment_act_once(api, operator, plan_row):
    plan, client, start = plan_row(), api(operator), threading.Barrier(6)

    def comment(_):
        start.wait()
        try:
            return client.post(
                f"plans/{plan.pk}/comments/", {"text": "Hi"}, expect=201, headers=KEY
            )
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(comment, range(6)))
    assert plan.comments.count() == 1
    assert answers == answers[:1] * 6
