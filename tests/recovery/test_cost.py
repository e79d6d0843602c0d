"""What a plan asks of the database and the API server, since a batch pays it for each release."""

from collections import Counter

import pytest

from recovery.execution.executor import execute
from recovery.execution.run import Run
from recovery.proposing import propose_plan
from refloat.sandbox.objects import deployment, service
from releases.kube.client import KubeClient
from tests.recovery.desk import BLOCKER


@pytest.fixture
def requests(monkeypatch):
    """Within a namespace, by method."""
    counted, exchange = Counter(), KubeClient._exchange

    def count(client, method, path, *rest, **options):
        counted[method] += "/namespaces/t" in path
        return exchange(client, method, path, *rest, **options)

    monkeypatch.setattr(KubeClient, "_exchange", count)
    return counted


def test_a_release_that_has_not_changed_is_not_saved_again(release, django_assert_num_queries):
    release.breaks(BLOCKER[:1], BLOCKER[1:])
    stamp = release.mirror().stamp
    with django_assert_num_queries(3):
        assert release.mirror().stamp == stamp
    release.app.rollback(1)
    assert release.mirror().revision == 3


def test_going_back_stays_within_its_budget(
    release, requests, monkeypatch, settings, django_assert_max_num_queries
):
    settings.REFLOAT_LEASE_SECONDS = 3600
    release.breaks(*([BLOCKER[n], service("web"), deployment("web", str(n))] for n in (0, 1)))
    release.app.wait_ready()
    release.mirror()
    # So that a slow rollout takes no more looks than a quick one.
    monkeypatch.setattr(Run, "sleep", lambda *_: release.app.wait_ready())
    requests.clear()

    with django_assert_max_num_queries(35):
        plan = propose_plan(caller=release.proposer, ref=release.app.id, target=1, reason="Cost")
    assert requests.total() <= 13
    release.approve(plan)
    requests.clear()
    with django_assert_max_num_queries(230):
        execute(plan.pk)

    plan.refresh_from_db()
    assert plan.state == "succeeded"
    assert requests.total() <= 55
