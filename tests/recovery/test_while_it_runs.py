"""People act while a plan waits for its hook."""

import time

import pytest
from django.utils import timezone

from access.refusals import Conflict, Forbidden
from audit.models import Entry
from recovery.backups import download_backup
from recovery.deciding import cancel_plan
from recovery.execution import writer
from recovery.execution.run import Run
from recovery.models import Plan
from recovery.running_plans import extend_wait, force_stop_plan
from refloat.sandbox.api import ApiError
from refloat.sandbox.objects import config_map, deployment, hook, named
from releases.compare.restoring import restorable
from releases.kube.client import KubeError
from tests.recovery.desk import BLOCKER

V1 = [config_map("settings", a="1", b="1"), config_map("old"), deployment("web", replicas=1)]
V2 = [config_map("settings", a="2", b="1"), deployment("web", "2", replicas=1)]
OWN_RECORD = "sh.helm.release.v1.app.v3"


def gated_hook(**spec):
    made = hook("migrate", "1", "pre-upgrade", delete_policy="before-hook-creation,hook-failed")
    made["spec"]["template"]["spec"]["schedulingGates"] = [{"name": "example.com/hold"}]
    made["spec"] |= spec
    return made


def approved(release, held=None, **options):
    """A plan that runs a hook which waits, and then has all of V2 still to apply."""
    # Helm gives up on the hook, and deletes it as its policy says.
    release.breaks(V1, [*V2, held or gated_hook()], "--timeout=1s")
    return release.approve(release.propose(**options))


def lift_gate(app, wait_for):
    owner = f"controller-uid={app.uid('job', 'migrate')}"
    [pod] = wait_for(lambda: app.objects("pods", owner))
    app.patch("pod", pod["metadata"]["name"], {"spec": {"schedulingGates": None}})


def image(app):
    return app.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"]


def test_an_upgrade_that_takes_the_plans_revision_number_is_left_alone(
    release, while_waiting, wait_for
):
    app, plan, theirs = release.app, approved(release), {}

    def upgrade_by_hand():
        app.delete("secret", OWN_RECORD)
        app.chart("3.0.0", config_map("settings", a="3"), *V1[1:])
        app.deploy()
        theirs.update(app.get("secret", OWN_RECORD))
        lift_gate(app, wait_for)

    while_waiting(upgrade_by_hand)
    release.run(plan)

    assert (plan.state, plan.revision) == ("failed", None)
    assert "revision 3 was replaced by someone else" in plan.error
    assert app.get("secret", OWN_RECORD) == theirs
    assert app.get("configmap", "settings")["data"] == {"a": "3"}
    assert app.find("configmap", "old")


def test_after_an_uninstall_the_plan_brings_nothing_back(release, while_waiting):
    app, plan = release.app, approved(release)
    while_waiting(lambda: app.run_helm("uninstall", "app"))

    assert release.run(plan).state == "failed"
    assert (app.records(), app.find("deployment", "web")) == ([], None)


def test_a_hotfix_stops_the_plan_before_it_applies_anything(either, while_waiting, wait_for):
    app, plan = either.app, approved(either)

    def hotfix():
        app.kubectl("set", "image", "deployment/web", "web=example.invalid/web:hotfix")
        lift_gate(app, wait_for)

    while_waiting(hotfix)
    either.run(plan)

    assert plan.state == "failed"
    assert "spec.template.spec.containers[web].image was set by kubectl-set" in plan.error
    assert image(app).endswith(":hotfix")
    assert app.get("configmap", "settings")["data"]["a"] == "1"
    assert app.statuses() == ["deployed", "failed", "failed"]


def test_scaling_does_not_stop_the_plan_and_each_patched_object_is_backed_up(
    either, while_waiting, wait_for
):
    app, plan = either.app, approved(either)

    def scale():
        app.kubectl("scale", "deployment/web", "--replicas=2")
        lift_gate(app, wait_for)

    while_waiting(scale)

    assert (either.run(plan).state, plan.error) == ("succeeded", "")
    assert (image(app)[-2:], app.get("deployment", "web")["spec"]["replicas"]) == (":2", 2)
    backups = {
        str(each): download_backup(caller=either.approver, plan=plan, backup_id=each.pk)[1]
        for each in plan.backups.all()
    }
    assert backups.keys() == {"ConfigMap settings", "ConfigMap old", "Deployment web"}
    assert "web:1" in backups["Deployment web"]


def test_an_autoscaler_does_not_stop_a_plan_that_sets_the_replicas(release, after_write):
    app = release.app
    old, new = deployment("web", replicas=1), deployment("web", "2", replicas=2)
    release.breaks([old, BLOCKER[0]], [new, BLOCKER[1]])
    plan = release.approve(release.propose(1))
    path, scale = f"{app.path('deployment', 'web')}/scale", {"spec": {"replicas": 3}}
    scale |= {"metadata": {"name": "web", "namespace": app.namespace}}
    after_write("POST", "secrets", lambda: app.api.request("PUT", path, scale, fieldManager="keda"))

    assert (release.run(plan).state, plan.error) == ("succeeded", "")
    assert (image(app)[-2:], app.get("deployment", "web")["spec"]["replicas"]) == (":1", 3)


def test_a_plan_whose_change_was_undone_does_not_succeed(release, after_write):
    app = release.app
    release.breaks([config_map("a", v="1"), BLOCKER[0]], [config_map("a", v="2"), BLOCKER[1]])
    plan = release.approve(release.propose(1))
    after_write("PATCH", "configmaps", lambda: app.patch("configmap", "a", {"data": {"v": "2"}}))

    assert release.run(plan).state == "failed"
    assert "changed after the plan wrote it: data.v was set by kubectl-patch" in plan.error


def test_a_plan_whose_pruned_object_was_put_back_does_not_succeed(release, after_write):
    app = release.app
    release.breaks([config_map("old"), BLOCKER[0]], BLOCKER[1:])
    plan, old = release.approve(release.propose()), restorable(app.get("configmap", "old"))
    after_write("DELETE", "configmaps/old", lambda: app.create(old))

    assert release.run(plan).state == "failed"
    assert "ConfigMap old was created by kubectl-create" in plan.error


def test_a_cancel_wins_while_a_webhook_keeps_failing_the_delete(release, while_waiting, wait_for):
    app = release.app
    release.breaks(BLOCKER[:1], BLOCKER[1:])
    plan, uid = release.approve(release.propose()), app.uid("configmap", "lock")
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    real = "!request.dryRun || request.name == 'kube-root-ca.crt'"
    down = {
        "name": "down.example.com",
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "rules": [rule | {"operations": ["DELETE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": app.namespace}},
        "matchConditions": [{"name": "real", "expression": real}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = "ValidatingWebhookConfiguration"
    app.create(named("admissionregistration.k8s.io/v1", kind, app.namespace, webhooks=[down]))

    def is_refusing():
        try:
            app.api.request(
                "DELETE", app.path("configmap", "kube-root-ca.crt"), {"dryRun": ["All"]}
            )
        except ApiError as error:
            return "down.example.com" in str(error)

    def cancel_and_repair():
        cancel_plan(caller=release.proposer, plan=plan, reason="wrong release")
        app.kubectl("delete", kind, app.namespace)
        wait_for(lambda: not is_refusing())

    wait_for(is_refusing)
    while_waiting(cancel_and_repair)

    assert (release.run(plan).state, app.uid("configmap", "lock")) == ("cancelled", uid)
    assert [each.state for each in plan.steps.all()] == ["succeeded", "cancelled", "skipped"]
    assert app.statuses() == ["deployed", "failed", "failed"]


def test_after_a_cancel_a_hook_whose_old_job_was_deleted_does_not_run(release, after_write):
    app, migrate = release.app, hook("migrate", "1", "pre-install,pre-rollback")
    release.breaks([BLOCKER[0], migrate], BLOCKER[1:])
    plan = release.approve(release.propose(1))
    after_write(
        "DELETE", "jobs", lambda: cancel_plan(caller=release.proposer, plan=plan, reason="wrong")
    )

    assert (release.run(plan).state, app.find("job", "migrate")) == ("cancelled", None)


def test_a_suspended_hook_is_waited_for_until_someone_resumes_it(release, while_waiting):
    app, suspended, seen = release.app, hook("migrate", "1", "pre-upgrade"), []
    suspended["spec"]["suspend"] = True
    suspended["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = "hook-failed"
    plan = approved(release, suspended)

    def resume():
        seen.append(plan.steps.get(state="running").result)
        app.patch("job", "migrate", {"spec": {"suspend": False}})

    while_waiting(resume)

    assert release.run(plan).state == "succeeded"
    assert "is suspended" in seen[0]
    assert app.get("job", "migrate")["status"]["succeeded"] == 1


def test_a_timeout_leaves_the_job_running_and_the_next_plan_awaits_it(release):
    plan = approved(release, timeout=1)

    assert (release.run(plan).state, "did not finish" in plan.error) == ("failed", True)
    assert "deletionTimestamp" not in release.app.get("job", "migrate")["metadata"]
    assert release.propose().steps.get(position=2).operation == "await_hook"


def test_a_jobs_deadline_sets_the_default_timeout_and_the_digest_covers_it(release):
    plan = approved(release, gated_hook(activeDeadlineSeconds=3600))

    assert plan.timeout == 3630
    assert release.propose().digest == plan.digest != release.propose(timeout=3600).digest


def test_an_approver_extends_a_running_wait(release, while_waiting, wait_for):
    plan = approved(release, timeout=30)
    with pytest.raises(Conflict, match="not waiting"):
        extend_wait(caller=release.approver, plan=plan, seconds=600)

    def extend():
        # The time is up, but the worker has not looked yet.
        plan.steps.filter(state="running").update(deadline=timezone.now())
        with pytest.raises(Forbidden):
            extend_wait(caller=release.proposer, plan=plan, seconds=600)
        extend_wait(caller=release.approver, plan=plan, seconds=600)
        while_waiting(lambda: while_waiting(lambda: lift_gate(release.app, wait_for)))

    while_waiting(extend)

    assert (release.run(plan).state, plan.error) == ("succeeded", "")
    assert Entry.objects.get(action="plan.wait_extended").detail["seconds"] == 600


def test_two_short_outages_in_an_extended_wait_are_not_one_long_one(
    release, while_waiting, wait_for, monkeypatch
):
    plan = approved(release, timeout=30)
    read, clock, faults = Run.read, time.monotonic, []

    def read_or_fail(run, path):
        if faults:
            raise faults.pop()
        return read(run, path)

    def first_outage():
        extend_wait(caller=release.approver, plan=plan, seconds=600)
        faults.append(KubeError("The API server is restarting.", 503))
        # The first sleep is the one before the step starts over.
        while_waiting(lambda: while_waiting(second_outage))

    def second_outage():
        monkeypatch.setattr(time, "monotonic", lambda: clock() + 60)
        faults.append(KubeError("The API server is restarting.", 503))
        lift_gate(release.app, wait_for)

    monkeypatch.setattr(Run, "read", read_or_fail)
    while_waiting(first_outage)

    assert (release.run(plan).state, plan.error, faults) == ("succeeded", "", [])


def test_a_force_stop_ends_a_plan_whose_own_record_is_damaged(release, after_write):
    release.breaks(BLOCKER[:1], BLOCKER[1:])
    plan = release.approve(release.propose())

    def damage_and_stop():
        # The worker has not noted the record yet.
        Plan.objects.update(revision=3, record_uid=release.app.uid("secret", OWN_RECORD))
        release.app.patch("secret", OWN_RECORD, {"data": {"release": "eA=="}})
        force_stop_plan(caller=release.approver, plan=plan, reason="it hangs")

    after_write("POST", "secrets", damage_and_stop)

    assert release.run(plan).state == "failed"
    assert "Revision 3 could not be marked failed" in plan.error


def test_a_force_stop_just_before_the_record_arrives_leaves_none_pending(release, monkeypatch):
    release.breaks(BLOCKER[:1], BLOCKER[1:])
    plan, perform = release.approve(release.propose()), writer.perform

    def stop_then_perform(client, write):
        if write.method == "POST":
            force_stop_plan(caller=release.approver, plan=plan, reason="it hangs")
        return perform(client, write)

    monkeypatch.setattr(writer, "perform", stop_then_perform)

    assert (release.run(plan).state, plan.revision) == ("failed", None)
    assert release.app.statuses() == ["deployed", "failed"]


def test_an_admin_force_stops_a_plan_and_its_worker_writes_no_more(
    release, approver, while_waiting, wait_for
):
    app, plan = release.app, approved(release)

    def force_stop():
        with pytest.raises(Forbidden):
            force_stop_plan(caller=approver, plan=plan, reason="it hangs")
        force_stop_plan(caller=release.approver, plan=plan, reason="it hangs")
        assert app.statuses() == ["deployed", "failed", "failed"]
        lift_gate(app, wait_for)

    while_waiting(force_stop)

    assert release.run(plan).state == "failed"
    assert plan.error.endswith("Force-stopped by admin: it hangs")
    assert Entry.objects.get(action="plan.force_stopped").actor == "admin"
    assert image(app).endswith(":1")
