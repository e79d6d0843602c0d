"""What a plan foretells."""

from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import claim, claim_spec, config_map, deployment, secret, stateful_set
from tests.recovery.desk import BLOCKER


def test_only_pods_that_will_roll_are_said_to_and_a_lone_one_means_downtime(release):
    def workloads(tag):
        by_hand = stateful_set("vault", tag, replicas=0, updateStrategy={"type": "OnDelete"})
        return [stateful_set("db", tag, replicas=1), by_hand]

    release.breaks([BLOCKER[0], *workloads("1")], [BLOCKER[1], *workloads("2")])

    plan = release.propose(1)

    assert plan.impact["downtime"] == [
        "StatefulSet db is down while its pods are replaced: it has only one."
    ]
    assert "vault" not in str(plan.impact["restarts"])
    assert plan.still_differs == [
        "The pods of StatefulSet vault keep the old template until they are deleted."
    ]


def test_pruning_tells_of_claims_left_behind_and_of_no_namesake_of_another_kind(release):
    web = deployment("web", replicas=0, container={"envFrom": [{"secretRef": {"name": "web"}}]})
    templates = [{"metadata": {"name": "data"}, "spec": claim_spec("1Gi")}]
    dropped = [
        claim("files", "1Gi"),
        config_map("web"),
        stateful_set("db", replicas=0, volumeClaimTemplates=templates),
    ]
    release.breaks([BLOCKER[0], web, secret("web"), *dropped], [BLOCKER[1], web, secret("web")])

    impact = release.propose().impact

    assert impact["warnings"] == []
    assert impact["data"] == [
        "PersistentVolumeClaim files stays, but nothing of the release uses its data.",
        "The claims of StatefulSet db stay, but nothing takes over their data.",
    ]


def test_a_conflict_over_a_field_that_is_in_sync_will_come_again(release):
    app = release.app
    install(app, config_map("trust", bundle=""))
    app.patch("configmap", "trust", {"data": {"bundle": "filled"}}, manager="injector")
    app.deploy_fails(because="conflict")

    assert release.propose().will_fail_again == [
        "ConfigMap trust: the chart conflicts with another manager's data.bundle."
    ]
