"""The prediction against a real API server, and what a plan waits for and does first."""

import pytest

from recovery.planning.confirming import NeedsConfirmation
from recovery.plans.outcomes import result_line
from recovery.predict.helm import predict_upgrade
from refloat.sandbox.cases import CASES, dangers
from refloat.sandbox.cases.case import install
from refloat.sandbox.cases.dangers import lone_database, restrict_pods, stop_before_applying
from refloat.sandbox.objects import (
    config_map,
    deployment,
    hook,
    named,
    secret,
    service,
    stateful_set,
)
from releases.compare.comparer import Comparer
from releases.compare.result import Subject
from releases.compare.target import Target
from releases.helm.record import Record
from releases.helm.upload import parse_upload
from tests.recovery.desk import descriptions, images


def with_quota(app, wait_for, **hard):
    app.create(named("v1", "ResourceQuota", "team", spec={"hard": hard}))
    wait_for(lambda: app.get("resourcequota", "team")["status"].get("used"))


def test_a_danger_that_appears_after_the_approval_makes_the_plan_stale(release):
    app = release.app
    install(app, *lone_database("1"))
    stop_before_applying(app, *lone_database("2"))
    plan = release.approve(release.propose(skip_hooks=["prepare"]))
    assert plan.outcome["condition"] == "serving"
    restrict_pods(app)

    plan = release.run(plan)

    assert (plan.state, app.statuses()) == ("stale", ["deployed", "failed"])
    assert "The new pods of StatefulSet db cannot start" in plan.stale_changes[0]


def test_going_back_needs_no_confirmation_while_the_old_pods_still_run(release, wait_for):
    app = release.app
    install(app, deployment("web"))
    pods = app.uids("pods")
    restrict_pods(app)
    app.chart("2.0.0", deployment("web", "2"))
    app.deploy_fails("--wait", "--timeout=1s")

    with pytest.raises(NeedsConfirmation, match="PodSecurity"):
        release.propose(2)
    plan = release.recover(1)

    assert (plan.outcome["findings"], plan.outcome["observed"]) == ([], "serving")
    assert app.uids("pods") == pods


def test_a_missing_key_is_named_and_no_value_of_a_secret_is(release):
    app = release.app
    app.create(secret("outside", user="not-for-anyone"))
    source = {"secretKeyRef": {"name": "outside", "key": "password"}}
    container = {"env": [{"name": "PASSWORD", "valueFrom": source}]}
    install(app, deployment("web"))
    stop_before_applying(app, deployment("web", container=container))

    with pytest.raises(NeedsConfirmation, match="Secret outside has no key password") as refusal:
        release.propose()
    assert "not-for-anyone" not in refusal.value.detail

    app.patch("secret", "outside", {"stringData": {"password": "a"}})
    assert release.propose().outcome["condition"] == "serving"


def test_a_stuck_pod_that_the_plan_deletes_is_named(release):
    CASES["statefulset-bad-image"](release.app)

    plan = release.propose(1)

    assert "Refloat deletes the stuck pod db-1" in str(plan.impact["restarts"])
    assert "db-0" not in str(plan.impact)
    assert (plan.outcome["now"], plan.outcome["condition"]) == ("degraded", "serving")


def test_an_application_that_crashes_without_its_database_needs_no_confirmation(release, wait_for):
    app = release.app
    app.chart("1.0.0", deployment("web", "crash"), stateful_set("db", replicas=1))
    app.deploy()
    app.chart("2.0.0", deployment("web", "crash"), stateful_set("db", "broken", replicas=1))
    app.deploy_fails("--wait", "--timeout=1s")
    wait_for(lambda: release.offer("Deployment web", 2).failing)

    assert not release.offer("Deployment web", 1).failing
    waits = [each.split()[2] for each in descriptions(release.propose(1)) if "Wait" in each]

    assert waits == ["StatefulSet", "Deployment"]


def test_to_abandon_a_workload_that_is_gone_is_no_recovery(release):
    app, abandon = release.app, {"Deployment web": "abandon"}
    install(app, deployment("web"))
    app.delete("deployment", "web")

    with pytest.raises(NeedsConfirmation, match="Deployment web does not exist"):
        release.propose(1, abandon)
    plan = release.leave_unwell(1, abandon, confirm=abandon)

    assert (plan.outcome["condition"], plan.outcome["observed"]) == ("down", "down")


def test_the_old_workload_is_pruned_after_the_new_one_is_ready_unless_that_needs_its_room(
    release, wait_for
):
    app = release.app
    install(app, deployment("web"))
    stop_before_applying(app, deployment("next"))
    wait, prune = "Wait until Deployment next is ready", "Back up and delete Deployment web"
    assert descriptions(release.propose())[-3:-1] == [wait, prune]

    app.delete("job", "prepare")
    with_quota(app, wait_for, pods="1")
    create = {"Deployment next": "create"}
    plan = release.recover(None, create, confirm=create, skip_hooks=["prepare"])

    assert descriptions(plan)[-3:-1] == [prune, wait]
    assert "needs its room in the quota team" in str(plan.impact["downtime"])
    assert images(app) == ["next:1"]


def test_a_service_stays_on_the_old_workload_if_the_renamed_one_never_gets_ready(release):
    app = release.app
    install(app, service("web"), deployment("web"))
    stop_before_applying(
        app, service("web", selector={"app": "next"}), deployment("next", "broken")
    )

    plan = release.attempt(skip_hooks=["prepare"], timeout=1)

    assert (plan.state, "Deployment next" in plan.error) == ("failed", True)
    assert app.get("service", "web")["spec"]["selector"] == {"app": "web"}
    assert app.ready_endpoints("web") == 1


def test_a_plan_waits_for_a_custom_resource_that_it_changes(release):
    dangers.custom_resource_not_ready(release.app)

    plan = release.attempt(1, timeout=1)

    assert (plan.state, "team/b was not found" in plan.error) == ("failed", True)
    assert plan.outcome["observed"] == "degraded"


def test_a_kept_field_is_part_of_the_result(release, client):
    CASES["pvc-storage-class"](release.app)
    client.force_login(release.proposer.user)
    plan = release.propose()
    assert "will serve after this plan" in client.get(plan.get_absolute_url()).text

    plan = release.run(release.approve(plan))

    page = client.get(plan.get_absolute_url()).text
    assert "Recovered: revision 3 is deployed." in page
    assert "PersistentVolumeClaim data keeps its live spec.storageClassName." in page
    assert result_line(plan).endswith("The release serves, but some of it differs from the target.")
    assert plan.outcome["differences"] == [
        "PersistentVolumeClaim data differs from the target in spec.storageClassName."
    ]


def test_a_hook_with_a_generated_name_that_failed_runs_again_or_is_skipped(desk, app3):
    release = desk(app3)
    migration = hook("migrate", "fail", "pre-upgrade", delete_policy="hook-succeeded")
    migration["metadata"]["generateName"] = f"{migration['metadata'].pop('name')}-"
    release.breaks([deployment("web")], [deployment("web", "2"), migration])

    assert release.attempt().state == "failed"
    assert len(app3.uids("jobs")) == 2
    plan = release.recover(skip_hooks=["migrate-"])

    assert descriptions(plan)[1].startswith("Skip the pre-upgrade hook Job migrate-")
    assert len(app3.uids("jobs")) == 2


def test_the_same_rules_judge_what_helm_would_do(app4, kube):
    uses = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
    web = deployment("web", container=uses)
    install(app4, service("web"), config_map("settings"), web)
    app4.chart("2.0.0", service("web", selector={"app": "wbe"}), web)
    good = Record(app4.records()[0])
    target = Target.of_candidate(parse_upload(app4.template().encode()).documents)
    comparison = Comparer(kube, Subject("app", app4.namespace, target, (good,), good)).compare()

    outcome = predict_upgrade(kube, comparison)

    assert [(each.rule, each.reference) for each in outcome.dangers] == [
        ("replacement", "ConfigMap/settings"),
        ("traffic", "Service/web"),
    ]
    assert outcome.predicted.condition == "down"
