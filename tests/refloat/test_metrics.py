from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from recovery.models import Plan
from releases.models import Cluster, Release

pytestmark = pytest.mark.django_db


def scrape(client, settings):
    settings.REFLOAT_METRICS_TOKEN = "scraper"
    text = client.get("/metrics", headers={"Authorization": "Bearer scraper"}).text
    return {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_are_off_until_they_have_a_token(client, settings):
    assert client.get("/metrics", headers={"Authorization": "Bearer "}).status_code == 404
    settings.REFLOAT_METRICS_TOKEN = "scraper"
    assert client.get("/metrics").status_code == 401
    assert client.get("/metrics", headers={"Authorization": "Bearer é"}).status_code == 401


@pytest.mark.portable
def test_metrics_count_releases_lag_plans_and_recoveries(client, settings):
    now = timezone.now()
    east = Cluster.objects.create(name="east", synced_at=now - timedelta(hours=1))
    Cluster.objects.create(name="west", error="Unreachable.")
    for name, health in [("a", "failed"), ("b", "failed"), ("c", "healthy")]:
        Release.objects.create(cluster=east, namespace="shop", name=name, health=health)
    for state, seconds, since_failure in [
        ("succeeded", 30, None),
        ("succeeded", 5, 600),
        ("failed", 5, 5),
    ]:
        Plan.objects.create(
            state=state,
            created_at=now - timedelta(seconds=seconds),
            troubled_since=since_failure and now - timedelta(seconds=since_failure),
            finished_at=now,
            expires_at=now,
        )

    Plan.objects.exclude(troubled_since=None).update(candidate="uploaded")
    Plan.objects.create(state="succeeded", direction="adopt", finished_at=now, expires_at=now)

    found = scrape(client, settings)

    assert found["refloat_releases", "east", "failed"] == 2
    assert found["refloat_releases", "west", "failed"] == 0
    assert found["refloat_releases_by_condition", "east", "unknown"] == 3
    assert found["refloat_releases_by_condition", "east", "down"] == 0
    assert 3600 <= found["refloat_mirror_lag_seconds", "east"] < 4000
    assert found["refloat_mirror_lag_seconds", "west"] == float("inf")
    assert found["refloat_mirror_failing", "west"] == 1
    assert found["refloat_plans", "succeeded"] == 3
    assert found["refloat_time_to_recovery_seconds_bucket", "60.0"] == 1
    assert found["refloat_time_to_recovery_seconds_bucket", "900.0"] == 2
    assert found[("refloat_time_to_recovery_seconds_sum",)] == 630
