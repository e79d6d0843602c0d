"""On a control plane of its own: a second node would stall every other test's DaemonSets."""

import pytest

from refloat.sandbox.objects import named, workload
from tests.recovery.desk import BLOCKER

pytestmark = pytest.mark.slow


@pytest.fixture
def sandbox(own_sandbox):
    return own_sandbox


def agent(tag):
    return workload("DaemonSet", "agent", tag, pod={"tolerations": [{"operator": "Exists"}]})


def test_one_dead_node_does_not_hold_up_a_daemon_sets_rollout(release, settings, wait_for):
    app = release.app
    release.breaks([BLOCKER[0], agent("1")], [BLOCKER[1], agent("broken")])
    status = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    app.create(named("v1", "Node", "dead", status=status))
    wait_for(lambda: app.get("daemonset", "agent")["status"]["currentNumberScheduled"] == 2)

    plan = release.leave_unwell(1)

    assert plan.steps.get(operation="wait").result.startswith("Ready on every node except dead")
    assert app.get("daemonset", "agent")["status"]["numberReady"] == 1
    assert (plan.outcome["condition"], plan.outcome["observed"]) == ("degraded", "degraded")
    settings.REFLOAT_WAIT_SECONDS = 0
    assert not release.offer("DaemonSet agent").failing
