"""Incidents for tests that read nothing but the database."""

from datetime import timedelta

import pytest
from django.utils import timezone

from releases.kube.identity import Identity
from releases.mirror.conditions.store import save_condition
from releases.models import Release
from releases.workloads.judge import Condition, Health, Problem, Symptom, health_of


@pytest.fixture
def goes():
    """goes(release, "down" or "serving", minutes_ago): stores what the mirror would."""

    def store(release, condition, minutes_ago=0, *, name="web"):
        identity = Identity("apps", "Deployment", release.namespace, name)
        problem = Problem(identity, Condition.DOWN, Symptom.NO_PODS, "has no ready pods")
        since = timezone.now() - timedelta(minutes=minutes_ago)
        # An incident closes only on a condition that is newer than the release's revision.
        Release.objects.filter(pk=release.pk, changed_at__gt=since).update(changed_at=since)
        return save_condition(
            cluster=release.cluster,
            pk=release.pk,
            state=health_of([problem]) if condition == "down" else Health(Condition.SERVING, ""),
            since=since,
            quiet=False,
        )

    return store
