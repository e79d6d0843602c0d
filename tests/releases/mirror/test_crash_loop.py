"""On the real node, where a container that crashes is ready for a moment each time."""

import pytest

from notifications.models import Notification
from refloat.sandbox.objects import deployment, service
from releases.models import Cluster, Incident, Release
from tests.recovery.real_node.workloads import running


@pytest.fixture(scope="module")
def sandbox(real_sandbox):
    return real_sandbox


def test_a_crash_loop_is_one_outage(app4, followed, start_mirror, wait_for, settings):
    settings.REFLOAT_TROUBLE_AFTER = 6
    start_mirror()
    wait_for(Cluster.objects.exclude(first_synced_at=None).exists)
    app4.chart("1.0.0", deployment("web", container=running("sleep 2; exit 1")), service("web"))
    app4.deploy()

    def has_crashed_after(restarts):
        found = (
            it for pod in app4.objects("pods") for it in pod["status"].get("containerStatuses", ())
        )
        return any(it["restartCount"] >= restarts and not it["ready"] for it in found)

    wait_for(lambda: has_crashed_after(3), 180)

    assert Release.objects.get().condition == "down"
    assert list(Notification.objects.values_list("event", flat=True)) == ["release.down"]
    incident = Incident.objects.get()
    assert (incident.closed_at, incident.reopenings) == (None, 0)
