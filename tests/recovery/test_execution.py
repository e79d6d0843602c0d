import pytest
from django.utils import timezone

from access.models import Grant
from access.refusals import BadInput, Conflict
from audit.models import Entry
from recovery.deciding import cancel_plan
from recovery.execution.errors import StepFailed
from recovery.execution.handlers import recreate
from recovery.models import Plan
from recovery.policy import freeze, thaw
from recovery.proposing import replan
from recovery.recipes.service import LOAD_BALANCER_FINALIZER
from refloat.sandbox.cases import CASES
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, deployment, named, service, stateful_set
from tests.recovery.desk import BLOCKER


@pytest.fixture
def approved(release):
    """A plan that patches the ConfigMap `settings` back and recreates nothing."""
    release.breaks([config_map("a", v="1"), BLOCKER[0]], [config_map("a", v="2"), BLOCKER[1]])
    return release.approve(release.propose(1))


def test_the_new_revision_is_an_ordinary_one_with_the_old_labels_owners_and_keys(either):
    app = either.app
    app.chart("1.0.0", BLOCKER[0])
    app.deploy("--labels", "team=payments", "--set", "size=1")
    app.chart("2.0.0", BLOCKER[1])
    app.deploy_fails()
    app.rewrite_record({**app.records()[0], "from_a_newer_helm": {"a": 1}})
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner"}
    owner["uid"] = app.create(config_map("owner"))[0]["metadata"]["uid"]
    app.patch("secret", "sh.helm.release.v1.app.v1", {"metadata": {"ownerReferences": [owner]}})

    plan = either.recover(1)

    metadata, record = app.get("secret", "sh.helm.release.v1.app.v3")["metadata"], app.records()[2]
    assert (metadata["labels"]["team"], metadata["ownerReferences"]) == ("payments", [owner])
    assert (record["from_a_newer_helm"], record["config"]) == ({"a": 1}, {"size": 1})
    assert app.history()[-1]["description"] == f"Refloat plan {plan.pk}: went back to revision 1"
    app.rollback(3)
    app.run_helm("uninstall", "app")
    assert (app.find("configmap", "lock"), app.records()) == (None, [])


def test_every_step_is_on_the_record_with_the_digest(release, approved):
    release.run(approved)

    entries = list(Entry.objects.filter(plan=str(approved.pk)).order_by("pk"))
    steps = ["step.succeeded"] * approved.steps.count()
    assert [each.action for each in entries] == [
        *("plan.proposed", "plan.approved", "plan.queued", "plan.running"),
        *steps,
        "plan.succeeded",
    ]
    assert {each.detail["digest"] for each in entries} == {approved.digest}


def test_a_second_wake_up_does_nothing(release, approved):
    release.run(approved)
    release.run(approved)

    assert release.app.statuses() == ["superseded", "failed", "deployed"]


def test_an_upgrade_between_approval_and_execution_makes_the_plan_stale(release, approved):
    release.app.deploy_fails()

    plan = release.run(approved)

    assert (plan.state, len(release.app.records())) == ("stale", 3)
    assert plan.stale_changes == ["Revision 3 was written after the plan was proposed."]


def test_an_edit_makes_the_plan_stale_and_one_call_plans_again(release, approved):
    release.app.patch("configmap", "a", {"data": {"by": "hand"}})

    plan = release.run(approved)

    assert plan.stale_changes == [f"ConfigMap a in namespace {release.app.namespace} changed."]
    assert (plan.state, len(release.app.records())) == ("stale", 2)
    again = replan(caller=release.proposer, plan=plan)
    assert (again.replaces, release.run(release.approve(again)).state) == (plan, "succeeded")
    assert release.app.get("configmap", "a")["data"] == {"v": "1", "by": "hand"}


def test_status_and_an_autoscalers_replicas_do_not_make_the_plan_stale(either):
    app = either.app
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    scaler = named(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        spec={"scaleTargetRef": target, "maxReplicas": 5},
    )
    either.breaks([deployment("web"), scaler], [deployment("web", label="name"), scaler])
    plan = either.approve(either.propose())
    app.kubectl("scale", "deployment/web", "--replicas=3")
    app.kubectl("delete", "pods", "--all")
    app.patch("deployment", "web", {"metadata": {"annotations": {"example.com/seen": "now"}}})

    assert (either.run(plan).state, plan.stale_changes) == ("succeeded", [])
    assert app.get("deployment", "web")["spec"]["replicas"] == 3


@pytest.mark.parametrize("who", ["operator", "admin"])
def test_a_grant_that_was_revoked_since_the_approval_stops_the_plan(release, approved, who):
    Grant.objects.filter(user__username=who).delete()

    plan = release.run(approved)

    assert (plan.state, len(release.app.records())) == ("stale", 2)
    assert plan.stale_changes[0].startswith(f"{who} may no longer")


def test_a_plan_whose_worker_died_before_its_first_write_is_checked_again(release, approved):
    now = timezone.now()
    Plan.objects.update(state="running", lease_until=now)
    approved.steps.filter(position=1).update(state="running", started_at=now)
    release.app.patch("configmap", "a", {"data": {"by": "hand"}})

    assert (release.run(approved).state, len(release.app.records())) == ("stale", 2)


def test_a_deletion_that_is_held_past_the_time_out_is_still_followed_by_its_create(
    release, settings, monkeypatch
):
    app, held = release.app, {"metadata": {"finalizers": [LOAD_BALANCER_FINALIZER]}}
    release.breaks([service("web")], [service("web", clusterIP="None")])
    app.patch("service", "web", held)
    settings.REFLOAT_WAIT_SECONDS = 1
    plan = release.approve(release.propose())
    wait = recreate.wait_until_gone

    def let_go_after_a_time_out(run, step, uid):
        try:
            wait(run, step, uid)
        except StepFailed:
            app.patch("service", "web", {"metadata": {"finalizers": None}})
            run.plan.timeout = 60
            raise

    monkeypatch.setattr(recreate, "wait_until_gone", let_go_after_a_time_out)

    assert release.run(plan).state == "succeeded"
    assert app.get("service", "web")["spec"]["clusterIP"] == "None"


def test_a_freeze_holds_an_approved_plan_until_the_thaw(release, approved, admin):
    freeze(caller=admin, reason="an incident")
    assert (release.run(approved).state, len(release.app.records())) == ("queued", 2)

    thaw(caller=admin)
    assert release.run(approved).state == "succeeded"


def test_a_cancel_during_a_recreate_lets_it_finish_and_stops_before_the_next_step(
    release, after_write
):
    app = release.app
    release.breaks([BLOCKER[0], deployment("web")], [BLOCKER[1], deployment("web", label="name")])
    plan, uid = release.approve(release.propose()), app.uid("deployment", "web")
    after_write(
        "DELETE",
        "configmaps",
        lambda: cancel_plan(caller=release.proposer, plan=plan, reason="wrong release"),
    )

    release.run(plan)

    assert (plan.state, plan.error) == ("cancelled", "Cancelled by operator: wrong release")
    assert app.get("configmap", "lock")["data"] == {"a": "2"}
    assert app.uid("deployment", "web") == uid
    assert app.statuses() == ["deployed", "failed", "failed"]


def test_the_plan_stops_when_a_revision_above_its_own_appears(release, approved, after_write):
    after_write("POST", "secrets", lambda: release.app.rollback(1))

    plan = release.run(approved)

    assert (plan.state, "Someone else wrote revision 4" in plan.error) == ("failed", True)
    statuses = release.app.statuses()
    assert (statuses[-1], statuses.count("deployed"), statuses[2]) == ("deployed", 1, "failed")


def test_helm_is_locked_out_while_the_plan_runs(release, approved, after_write):
    errors = []
    after_write("POST", "secrets", lambda: errors.append(release.app.deploy_fails()))

    assert release.run(approved).state == "succeeded"
    assert "another operation" in errors[0]


def test_no_plan_is_proposed_while_helm_may_still_be_at_work(release):
    CASES["pending-upgrade"](release.app)

    with pytest.raises(Conflict, match="may still be running"):
        release.propose()


def test_a_failing_workload_that_matches_the_target_needs_confirming(release, wait_for):
    install(release.app, deployment("web"))
    release.app.chart("2.0.0", deployment("web", "broken"))
    release.app.deploy_fails("--wait", "--timeout", "1s")
    wait_for(lambda: release.offer("Deployment web").failing)

    with pytest.raises(BadInput, match="web:broken"):
        release.propose()
    plan = release.leave_unwell(confirm=["Deployment web"])

    confirmed, danger = plan.impact["warnings"]
    assert confirmed == "Deployment web is confirmed as failing, and is not waited for."
    assert danger.startswith("The new pods of Deployment web cannot start")


def test_an_abandoned_resource_keeps_its_old_document_so_the_old_chart_still_applies(either):
    app = either.app
    either.breaks([config_map("a", v="1"), BLOCKER[0]], [config_map("a", v="2"), BLOCKER[1]])

    plan = either.recover(None, {"ConfigMap lock": "abandon"})

    assert plan.still_differs == ["ConfigMap lock is abandoned."]
    assert "abandoned ConfigMap lock" in app.history()[-1]["description"]
    assert either.survey().comparison.ok
    assert {each.verdict for each in either.survey().comparison.resources} == {"in_sync"}
    app.chart("3.0.0", config_map("a", v="3"), BLOCKER[0])
    app.deploy()


def test_a_workload_that_has_long_been_unready_need_not_be_waited_for(release, settings, wait_for):
    vault = stateful_set("vault", "unready", replicas=1)
    release.app.chart("1.0.0", vault)
    release.app.deploy_fails("--wait", "--timeout", "1s")
    assert not release.offer("StatefulSet vault").failing

    settings.REFLOAT_WAIT_SECONDS = 1
    wait_for(lambda: release.offer("StatefulSet vault").failing)

    release.leave_unwell(confirm=["StatefulSet vault"])
