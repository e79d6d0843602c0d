"""When a wait for a workload is over."""

from datetime import UTC, datetime, timedelta

import pytest

from refloat.sandbox.objects import (
    deployment,
    named,
    workload,
)
from releases.workloads import trouble
from tests.recovery.outcome.states import (
    name_of,
    placed,
    pods_of,
    snapshot_of,
)


@pytest.mark.parametrize(
    ("generation", "waiting", "dead", "unavailable", "answer"),
    [
        ("2", "", {"b"}, 1, "Ready on every node except b (not ready)."),
        ("2", "", set(), 1, ""),
        ("2", "ImagePullBackOff", {"b"}, 1, ""),
        ("1", "", {"b"}, 2, ""),
        ("1", "", {"b"}, 1, "1 of its pods keep the old template"),
    ],
)
def test_a_daemon_set_is_judged_by_its_live_nodes(generation, waiting, dead, unavailable, answer):
    strategy = {"rollingUpdate": {"maxUnavailable": unavailable}}
    agent = workload("DaemonSet", "agent", updateStrategy=strategy)
    annotations = {"deprecated.daemonset.template.generation": "2"}
    agent["metadata"] |= {"generation": 2, "annotations": annotations}
    agent["status"] = {"observedGeneration": 2, "desiredNumberScheduled": 2}
    [here] = pods_of(agent, waiting=waiting, labels={"pod-template-generation": generation})
    [there] = pods_of(agent, first=1, waiting="ContainerCreating")
    here["spec"]["nodeName"], there["spec"]["nodeName"] = "a", "b"

    down = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    nodes = [named("v1", "Node", each, status=down) for each in dead]
    snapshot = snapshot_of(placed(agent), *nodes, pods=[here, there])
    said = trouble.ready_on_live_nodes(snapshot, name_of(agent))

    assert answer in said
    assert bool(said) == bool(answer)


@pytest.mark.parametrize(
    ("minutes", "exit_code", "probe", "crashed", "doubted"),
    [
        (1, None, {}, False, True),
        (1, None, {"readinessProbe": {}}, False, False),
        (5, 1, {}, True, False),
        (5, 0, {}, False, False),
        (60, 1, {}, False, False),
    ],
)
def test_a_container_that_has_only_just_started_is_not_believed(
    monkeypatch, minutes, exit_code, probe, crashed, doubted
):
    # Minutes for seconds, so that a slow machine changes nothing.
    monkeypatch.setattr(trouble, "SECONDS_AFTER_A_CRASH", 600)
    monkeypatch.setattr(trouble, "SECONDS_AFTER_A_START", 180)
    [pod] = pods_of(deployment("web", container=probe))
    pod["status"]["containerStatuses"][0] |= {
        "containerID": "containerd://1",
        "state": {
            "running": {"startedAt": (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()}
        },
        "lastState": {"terminated": {"exitCode": exit_code}},
    }

    snapshot = snapshot_of(pods=[pod])
    assert bool(trouble.recent_crash(snapshot, name_of(deployment("web")))) == crashed
    assert bool(trouble.seconds_to_prove(snapshot, name_of(deployment("web")))) == doubted
