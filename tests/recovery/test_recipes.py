import random

import pytest

from recovery.recipes.labels import relabelling
from recovery.recipes.statefulset import claims_lost
from refloat.sandbox.objects import deployment, service, stateful_set
from releases.compare.renewal import keeps_count, renewed
from releases.workloads.selectors import Selector
from tests.recovery.desk import relabelled


def expression(operator, *values):
    return {"matchExpressions": [{"key": "a", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("selector", "labels", "expected"),
    [
        ({"matchLabels": {"a": "1"}}, {"a": "1", "b": "2"}, True),
        ({"matchLabels": {"a": "1"}}, {"a": "2"}, False),
        (expression("In", "1", "2"), {"a": "2"}, True),
        (expression("In", "1"), {}, False),
        (expression("NotIn", "1"), {}, True),
        (expression("NotIn", "1"), {"a": "1"}, False),
        (expression("Exists"), {"a": ""}, True),
        (expression("DoesNotExist"), {"a": ""}, False),
    ],
)
def test_selectors_match_as_in_kubernetes(selector, labels, expected):
    assert Selector.of(selector).matches(labels) == expected


@pytest.mark.parametrize("seed", range(50))
def test_added_labels_keep_pods_with_their_owner_and_changed_ones_hand_them_over(seed):
    rng = random.Random(seed)

    def workload():
        labels = {key: rng.choice("xy") for key in rng.sample("abcd", rng.randint(1, 4))}
        made = relabelled(deployment("web"), **labels)
        selected = rng.sample(sorted(labels), rng.randint(1, len(labels)))
        made["spec"]["selector"] = {"matchLabels": {key: labels[key] for key in selected}}
        return made, labels

    (live, labels), (desired, _) = workload(), workload()

    plan = relabelling(live, desired, [])

    assert Selector.of(live["spec"]["selector"]).matches(labels | plan.added)
    assert Selector.of(desired["spec"]["selector"]).matches(labels | plan.added | plan.changed)
    assert bool(plan.changed) != Selector.of(desired["spec"]["selector"]).matches(
        labels | plan.added
    )


@pytest.mark.parametrize(
    ("spec", "address", "node_ports"),
    [
        ({"type": "NodePort"}, "127.96.0.9", [30080]),
        ({"type": "NodePort", "clusterIP": ""}, "127.96.0.9", [30080]),
        ({"type": "NodePort", "ports": [{"name": "http", "port": 81}]}, "127.96.0.9", [30080]),
        ({"type": "NodePort", "ports": [{"port": 80, "nodePort": 31000}]}, "127.96.0.9", [31000]),
        (
            {"type": "NodePort", "ports": [{"name": "http", "port": 8}, {"name": "b", "port": 80}]},
            "127.96.0.9",
            [None, 30080],
        ),
        ({"clusterIP": "None"}, "None", [None]),
        ({"clusterIP": "127.96.0.10"}, "127.96.0.10", [None]),
        ({"type": "ExternalName"}, None, [None]),
        ({"ipFamilies": ["IPv6"]}, None, [None]),
    ],
)
def test_a_service_keeps_what_was_allocated_where_the_target_allows(spec, address, node_ports):
    ports = [{"name": "http", "port": 80, "nodePort": 30080}]
    live = service("web", type="NodePort", clusterIP="127.96.0.9", ipFamilies=["IPv4"], ports=ports)

    desired = service("web", **spec)
    made = renewed(desired, live, desired)["spec"]

    assert made.get("clusterIP") == address
    assert [port.get("nodePort") for port in made["ports"]] == node_ports


@pytest.mark.parametrize(
    ("policy", "after", "loses"),
    [
        ("Delete", {"replicas": 2}, False),
        ("Delete", {"replicas": 3}, False),
        ("Delete", {"replicas": 1}, True),
        ("Delete", {"replicas": 0}, True),
        ("Delete", {"replicas": 2, "ordinals": {"start": 1}}, True),
        ("Retain", {"replicas": 0}, False),
    ],
)
def test_claims_are_lost_with_any_ordinal_that_goes_under_delete(policy, after, loses):
    live = stateful_set("db", volumeClaimTemplates=[{"metadata": {"name": "data"}}])
    retention = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}

    assert bool(claims_lost(live, stateful_set("db", **after, **retention))) == loses


@pytest.mark.parametrize(
    ("rendered_before", "rendered_now", "keeps"),
    [(None, None, True), (2, None, True), (2, 2, True), (2, 3, False), (None, 3, False)],
)
def test_a_replacement_keeps_the_live_replicas_unless_the_chart_changed_them(
    rendered_before, rendered_now, keeps
):
    origin, desired = (deployment("web", replicas=it) for it in (rendered_before, rendered_now))

    assert keeps_count(desired, origin) == keeps
