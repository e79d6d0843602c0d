"""The action `migrate`, as far as objects go. real_node/test_migrate.py looks at the files."""

import re
import shlex

import pytest

from access.refusals import BadInput
from recovery.deciding import cancel_plan
from recovery.execution.data_move import copying
from recovery.steps.actions import Action
from refloat.sandbox.objects import claim, deployment, job, named, pod_spec
from tests.recovery.storage import (
    CLAIM,
    DATABASE,
    MOUNTS_DATA,
    check_moved,
    check_put_back,
    database,
    late_binding_class,
    migrating,
    on_disk,
    state_of,
    volumes,
)

FAST = {"storageClassName": "fast"}


def run_the_command(app, text):
    [command] = re.findall("`kubectl (.*?)`", text)
    app.kubectl(*shlex.split(command))


@pytest.fixture
def broken(release):
    release.breaks(on_disk(), on_disk(**FAST))
    return release


@pytest.fixture
def during_copy(monkeypatch, settings):
    """during_copy(action): does it once, while a copy that never ends is running."""
    settings.REFLOAT_COPY_IMAGE = "example.invalid/copy:forever"

    def arrange(action):
        due = [action]
        progress = copying.progress

        def acting(run, *where):
            while due:
                due.pop()(run.plan)
            return progress(run, *where)

        monkeypatch.setattr(copying, "progress", acting)

    return arrange


def test_a_claim_moves_and_helm_carries_on_from_there(either):
    app = either.app
    either.breaks(on_disk(replicas=2), on_disk(replicas=2, **FAST))
    app.patch("pvc", "data", {"metadata": {"labels": {"backup": "nightly"}}})
    before = volumes(app)
    assert either.offer(CLAIM).recommended == Action.PATCH
    with pytest.raises(BadInput, match=r"confirm it.*Deployment web is down"):
        either.propose(actions={CLAIM: "migrate"})

    plan = either.recover(**migrating(CLAIM))

    check_moved(app, before)
    assert "Deployment web is down" in plan.impact["downtime"][0]
    assert (plan.still_differs, plan.will_fail_again) == ([], [])
    assert f"kubectl patch pv {before['data']} " in plan.steps.get(operation="migrate").result
    assert app.get("deployment", "web")["spec"]["replicas"] == 2
    app.chart("3.0.0", *on_disk("32Mi", replicas=3, **FAST))
    app.deploy()
    moved = app.get("pvc", "data")
    assert moved["spec"]["storageClassName"] == "fast"
    assert moved["metadata"]["labels"]["backup"] == "nightly"


def test_a_stateful_sets_claims_move_with_those_of_pods_that_are_scaled_away(release):
    app = release.app
    target = database(
        "8Mi", accessModes=["ReadWriteMany"], storageClassName=late_binding_class(app)
    )
    [keeping] = database()
    del keeping["spec"]["persistentVolumeClaimRetentionPolicy"]
    del target[0]["spec"]["persistentVolumeClaimRetentionPolicy"]
    others = [claim("data-db-5", "16Mi"), claim("data-db-backup", "16Mi")]
    release.breaks([keeping], target, meanwhile=lambda: (app.create(*others), app.wait_ready()))
    before = volumes(app)

    plan = release.recover(**migrating(DATABASE))

    assert volumes(app)["data-db-backup"] == before["data-db-backup"]
    app.delete("pvc", "data-db-backup")
    del before["data-db-backup"]
    check_moved(app, before)
    assert {each["spec"]["accessModes"][0] for each in app.objects("pvc")} == {"ReadWriteMany"}
    assert (plan.still_differs, release.ownerless()) == ([], [])
    app.deploy()


def test_a_cron_job_is_suspended_meanwhile_and_its_finished_pods_do_not_block(release, wait_for):
    app = release.app
    template = {"spec": pod_spec("backup", "1", restartPolicy="Never", **MOUNTS_DATA)}
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": {"template": template}}}
    backup = named("batch/v1", "CronJob", "backup", spec=spec)
    release.breaks([*on_disk(), backup], [*on_disk(**FAST), backup])
    app.create(named("v1", "Pod", "done", spec=template["spec"]))
    wait_for(lambda: app.get("pod", "done")["status"]["phase"] == "Succeeded")
    before = volumes(app)

    plan = release.recover(**migrating(CLAIM))

    check_moved(app, before)
    assert "CronJob backup" in plan.impact["downtime"][0]
    cron_job = app.get("cronjob", "backup")
    assert (cron_job["spec"]["suspend"], cron_job["metadata"]["generation"]) == (False, 3)


@pytest.mark.parametrize(("image", "why"), [("fail", "code 1"), ("broken", "cannot pull image")])
def test_a_failed_copy_puts_everything_back_and_deletes_no_volume(
    broken, settings, wait_for, image, why
):
    settings.REFLOAT_COPY_IMAGE = f"example.invalid/copy:{image}"
    app, before = broken.app, volumes(broken.app)

    plan = broken.attempt(**migrating(CLAIM))

    assert (plan.state, why in plan.error) == ("failed", True)
    check_put_back(app, before)
    unused = plan.error.partition("kubectl patch pv ")[2].split()[0]
    assert state_of(app, unused)[1] == "Retain"
    run_the_command(app, plan.error)
    wait_for(lambda: not app.find("pv", unused))
    app.chart("3.0.0", *on_disk(replicas=2))
    app.deploy()


def test_a_cancel_during_the_copy_puts_everything_back(broken, during_copy, operator):
    during_copy(lambda plan: cancel_plan(caller=operator, plan=plan, reason="Too slow."))
    before = volumes(broken.app)

    plan = broken.attempt(**migrating(CLAIM))

    assert plan.state == "cancelled"
    check_put_back(broken.app, before)


def test_a_writer_that_is_started_during_the_copy_ends_it_and_keeps_its_replicas(
    broken, during_copy
):
    app, before = broken.app, volumes(broken.app)
    during_copy(lambda plan: app.patch("deployment", "web", {"spec": {"replicas": 3}}))

    plan = broken.attempt(**migrating(CLAIM))

    assert "started Deployment web again" in plan.error
    check_put_back(app, before)
    assert app.get("deployment", "web")["spec"]["replicas"] == 3


def test_after_someone_runs_helm_it_says_how_to_start_the_application(broken, during_copy):
    app, before = broken.app, volumes(broken.app)
    record = app.get("secret", "sh.helm.release.v1.app.v1")
    labels = record["metadata"]["labels"] | {"version": "4"}
    record["metadata"] = {"name": "sh.helm.release.v1.app.v4", "labels": labels}
    during_copy(lambda plan: app.create(record))

    plan = broken.attempt(**migrating(CLAIM))

    assert plan.state == "failed"
    assert before["data"] in plan.error
    run_the_command(app, plan.error)
    assert app.get("deployment", "web")["spec"]["replicas"] == 1


def test_a_new_claim_that_is_refused_after_the_delete_gives_way_to_the_old(broken, wait_for):
    allowed = "object.metadata.name != 'data' || object.spec.storageClassName == 'standard'"
    broken.refuse_for_real(wait_for, "", "persistentvolumeclaims", allowed)
    before = volumes(broken.app)

    plan = broken.attempt(**migrating(CLAIM))

    assert "not for real" in plan.error
    check_put_back(broken.app, before)


def test_a_class_that_gives_no_volume_fails_before_anything_is_stopped(release):
    app = release.app
    fields = {"provisioner": "kubernetes.io/no-provisioner"}
    app.create(named("storage.k8s.io/v1", "StorageClass", app.namespace, **fields))
    release.breaks(on_disk(), on_disk(storageClassName=app.namespace))
    before, pods = volumes(app), app.uids("pods")

    plan = release.attempt(**migrating(CLAIM), timeout=2)

    assert "to get its volume" in plan.error
    check_put_back(app, before)
    assert app.uids("pods") == pods


def test_it_is_not_available_while_anything_else_mounts_the_claim(broken, wait_for):
    app, running = broken.app, job("report", "forever")
    running["spec"]["template"]["spec"] |= MOUNTS_DATA
    app.create(deployment("other", replicas=0, pod=MOUNTS_DATA), running)
    wait_for(lambda: app.objects("pods", "job-name=report"))

    why = broken.offer(CLAIM).withheld[Action.MIGRATE]

    assert "mounted by Deployment other, Pod report-" in why
    with pytest.raises(BadInput, match="Deployment other"):
        broken.propose(**migrating(CLAIM))


def test_it_is_not_available_where_the_copy_may_not_run_as_root(broken, wait_for):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    broken.app.patch("namespace", broken.app.namespace, {"metadata": {"labels": labels}})

    assert "PodSecurity" in wait_for(lambda: broken.offer(CLAIM).withheld.get(Action.MIGRATE))


@pytest.mark.parametrize(
    ("both", "target", "why"),
    [
        ({"volumeMode": "Block"}, FAST, "block volume"),
        ({}, {"storageClassName": "absent"}, "StorageClass absent does not exist"),
    ],
)
def test_it_is_not_available_for(release, both, target, why):
    release.breaks(on_disk(**both)[:1], on_disk(**both, **target)[:1])

    assert why in release.offer(CLAIM).withheld[Action.MIGRATE]


def test_a_stateful_set_whose_claims_only_grow_needs_no_move(release):
    release.breaks(database(), database("32Mi", storageClassName="standard"))

    offer = release.offer(DATABASE)

    assert Action.MIGRATE not in [*offer.actions, *offer.withheld]


def test_stopping_pods_whose_replacements_cannot_start_is_a_danger(release, wait_for):
    """The failed upgrade has already set the new image, and only the old pod still serves."""
    app, image = release.app, "example.invalid/web:broken"
    release.breaks(on_disk(), on_disk(container={"image": image}, **FAST))
    wait_for(lambda: any(each["reason"] == "Failed" for each in app.objects("events")))

    with pytest.raises(BadInput, match="Its ready pods stop, so it goes down"):
        release.propose(**migrating(CLAIM))
