import random
from datetime import timedelta

import pytest
from django.utils import timezone

from releases.mirror.conditions.store import save_condition
from releases.models import Release
from releases.workloads.judge import Condition, Health

pytestmark = pytest.mark.portable


def names(releases):
    return [each["name"] for each in releases]


def test_down_comes_first_and_a_failure_that_serves_after_what_is_degraded(
    api, viewer, release_row
):
    order = [
        ("failed", "down"),
        ("healthy", "down"),
        ("looping", "serving"),
        ("stuck", "serving"),
        ("healthy", "degraded"),
        ("failed", "serving"),
        ("healthy", "serving"),
    ]
    for health, condition in order:
        release_row(f"{health}-{condition}", health, condition=condition)
    client = api(viewer)
    assert [(it["health"], it["condition"]) for it in client.every("releases/?limit=2")] == order
    assert len(client.every("releases/?condition=down,degraded&health=healthy")) == 2
    assert client.get("releases/counts/")["conditions"] == {
        "down": 2,
        "degraded": 1,
        "unknown": 0,
        "serving": 4,
    }
    assert "Choose from" in client.get("releases/?condition=up", expect=400)["detail"]


@pytest.mark.parametrize("seed", range(3))
def test_no_release_is_missed_or_repeated_while_they_change(api, viewer, release_row, seed):
    chance, now = random.Random(seed), timezone.now()
    rows = [
        release_row(
            f"r{it}", chance.choice(["failed", "healthy"]), changed_at=now - timedelta(it % 3)
        )
        for it in range(15)
    ]
    client = api(viewer)
    before = names(client.every("releases/"))
    seen, url = [], "releases/?limit=2"
    while url:
        page = client.get(url)
        seen, url = seen + names(page["results"]), page["next"]
        for row in chance.sample(rows, 3):
            state = Health(chance.choice(list(Condition)), "A reason.")
            save_condition(cluster=row.cluster, pk=row.pk, state=state, since=now, quiet=True)
        Release.objects.filter(name=seen[-1]).delete()
    assert seen == before


def test_a_cursor_that_refloat_did_not_give_out_is_refused(api, viewer, release_row):
    for name in "cba":
        release_row(name)
    client = api(viewer)
    assert client.get(f"releases/?cursor={'9' * 17}-999-{'9' * 17}-{'9' * 18}")["results"] == []
    for cursor in ("1", "-1", "next", "²", "9" * 40):
        client.get(f"releases/?cursor={cursor}", expect=400)


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("immutable", "cart loop"),
        ('"field is immutable"', "cart loop"),
        ("immutable_field", "cart"),
        ("Retry loop", "loop"),
        ("redis", "cache"),
        ("redis 18.1", "cache"),
        ("redis-18.1.5", "cache"),
        ("redis 19", ""),
        ("endpoints", "web"),
        ("down shop/web", "web"),
        ("workloads", ""),
    ],
)
def test_search_finds_causes_errors_charts_and_versions(api, viewer, release_row, words, found):
    release_row("cart", cause="immutable_field", summary="Deployment a cannot change a selector")
    release_row("cache", "healthy", chart="redis", chart_version="18.1.5")
    release_row("web", "healthy", condition="down", condition_reason="Service a has no endpoints.")
    loop = release_row("loop", "looping", cause="loop", revision=9)
    loop.revisions.create(number=8, description="spec.selector: field is immutable", payload=b"")
    assert sorted(names(api(viewer).every(f"releases/?q={words}"))) == found.split()
