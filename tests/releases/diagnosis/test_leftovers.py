"""Failures that Helm's status hides or misnames: what is said of them, and what a plan does."""

import pytest

from recovery.deciding import approve_plan
from recovery.proposing import propose_plan
from refloat.sandbox.cases import dangers
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import (
    claim,
    config_map,
    deployment,
    hook,
    named,
    service,
    stateful_set,
)
from releases.diagnosis.report import diagnose
from releases.models import Release
from tests.releases.diagnosis.test_causes import codes, run_the_fix

pytestmark = pytest.mark.django_db


@pytest.fixture
def look(mirrored, viewer):
    return lambda app: diagnose(caller=viewer, release=mirrored(app.namespace))


@pytest.fixture
def recover(mirrored, operator, admin, run_plan):
    def run(app, target):
        ref = mirrored(app.namespace).ref
        plan = propose_plan(caller=operator, ref=ref, target=target, reason="A test.")
        plan = run_plan(approve_plan(caller=admin, plan=plan, digest=plan.digest))
        assert (plan.state, plan.error) == ("succeeded", "")
        return plan

    return run


def containers(app):
    pod = app.get("deployment", "web")["spec"]["template"]["spec"]
    return [each["image"].partition("/")[2] for each in pod["containers"]]


def test_an_atomic_rollback_that_times_out_is_not_the_upgrade_to_finish(app, mirrored, look):
    install(app, stateful_set("db", replicas=1))
    app.chart("2.0.0", stateful_set("db", "broken", replicas=1))
    app.deploy_fails("--atomic", "--timeout=3s")
    assert app.statuses()[2] == "failed"

    assert mirrored(app.namespace).revision_to_finish() == 2
    assert "upgrade (revision 2) failed, and so did the rollback" in look(app).headline


def test_an_upgrade_that_was_rolled_back_can_still_be_finished(app3, mirrored, look, recover):
    def version(tag, migration):
        migrate = hook("migrate", migration, "post-upgrade", delete_policy="hook-succeeded")
        return deployment("web", tag), migrate

    install(app3, *version("1", "1"))
    for number, migration in (("2.0.0", "fail"), ("2.0.1", "2")):
        app3.chart(number, *version("2", migration))
        app3.deploy_fails("--atomic", "--timeout=60s")
    release, diagnosis = mirrored(app3.namespace), look(app3)

    assert (release.health, release.revision_to_finish()) == ("healthy", 4)
    assert codes(diagnosis.causes) == "hook_left_behind hook_failed"
    assert "It is a rollback, after the upgrade (revision 4) failed" in diagnosis.headline
    recover(app3, 4)
    assert (containers(app3), app3.objects("jobs")) == (["web:2"], [])
    assert look(app3).causes == ()


@pytest.mark.parametrize("then", ["rollback", "upgrade"])
def test_what_a_failed_revision_added_is_removed_after_a_later_success(app3, then, look, recover):
    gate, with_sidecar = hook("check", "fail", "post-upgrade"), deployment("web")
    sidecar = {"name": "sidecar", "image": "example.invalid/sidecar:1"}
    with_sidecar["spec"]["template"]["spec"]["containers"].append(sidecar)
    # The cluster fills in the same class that the failed revision names, and it cannot be removed.
    data, explicit = claim("data", "1Gi"), claim("data", "1Gi", storageClassName="standard")
    install(app3, deployment("web"), data)
    app3.chart("2.0.0", with_sidecar, explicit, config_map("sidecar"), gate)
    app3.deploy_fails()
    if then == "rollback":
        app3.chart("2.0.1", deployment("web"), data, gate)
        app3.deploy_fails()
        app3.rollback(1)
    else:
        app3.chart("2.0.1", deployment("web"), data)
        app3.deploy()
    assert containers(app3) == ["web:1", "sidecar:1"]

    cause = look(app3).causes[0]
    assert cause.code == "unrecorded_change"
    assert "containers[sidecar]) and ConfigMap sidecar" in cause.detail
    plan = recover(app3, 1 if then == "rollback" else 3)
    assert (containers(app3), app3.find("configmap", "sidecar")) == (["web:1"], None)
    assert (plan.will_fail_again, look(app3).causes) == ([], ())


@pytest.mark.parametrize("was_mirrored", [False, True])
def test_a_deleted_pending_record_hides_no_outage(
    app3, was_mirrored, mirrored, look, recover, wait_for
):
    def web(tag):
        return deployment("web", tag, strategy={"type": "Recreate"}), service("web")

    install(app3, *web("1"))
    app3.chart("2.0.0", *web("broken"))
    app3.deploy_killed("--wait", when=lambda: containers(app3) == ["web:broken"])
    if was_mirrored:
        mirrored(app3.namespace)
    app3.delete("secret", "sh.helm.release.v1.app.v2")
    wait_for(lambda: "cannot pull image" in str(look(app3).outages))

    diagnosis = look(app3)
    assert codes(diagnosis.causes) == "not_ready unrecorded_change"
    assert "cannot pull image" in diagnosis.headline
    assert diagnosis.causes[1].inferred != was_mirrored
    recover(app3, 1)
    assert containers(app3) == ["web:1"]
    wait_for(lambda: app3.ready_endpoints("web"))


def test_a_hand_edit_is_not_blamed_on_helm_but_a_deleted_object_is_named(app3, look):
    install(app3, config_map("settings", a="1"), config_map("other"))
    app3.patch("configmap", "settings", {"data": {"a": "2"}})
    assert look(app3).causes == ()
    app3.delete("configmap", "other")
    assert [it.title for it in look(app3).causes] == ["The cluster no longer has ConfigMap other"]


@pytest.mark.parametrize("labels", [None, {"tier": "gold"}], ids=["in sync", "patchable"])
def test_a_null_that_helm_sends_every_time_is_foretold_to_fail_again(app3, labels, look, recover):
    install(app3, claim("data", "1Gi", storageClassName=None), deployment("web"))
    volume = app3.get("pvc", "data")["spec"]["volumeName"]
    data = claim("data", "1Gi", labels=labels, storageClassName=None)
    app3.chart("2.0.0", data, deployment("web", "2"))
    app3.deploy_fails(because="immutable")

    [cause] = look(app3).causes
    assert cause.fix.startswith("Leave spec.storageClassName out of the chart")
    assert Release.objects.get().summary == cause.title
    [reason] = recover(app3, 2).will_fail_again
    assert "spec.storageClassName" in reason
    assert app3.get("pvc", "data")["spec"]["volumeName"] == volume
    app3.deploy_fails(because="immutable")


def test_a_dropped_namespace_is_named_with_what_blocks_its_deletion(app, look, wait_for, request):
    work = f"{app.namespace}-work"
    settings = named("v1", "ConfigMap", "settings", metadata={"namespace": work})
    install(app, named("v1", "Namespace", work), settings)
    held = {"namespace": work, "finalizers": ["example.com/cleanup"]}
    app.create(named("v1", "ConfigMap", "held", metadata=held))
    path = app.path("configmap", "held", namespace=work)
    request.addfinalizer(lambda: app.api.request("PATCH", path, {"metadata": {"finalizers": None}}))
    app.chart("2.0.0", settings)
    app.deploy()
    wait_for(lambda: "ConfigMap held" in str(look(app).causes), timeout=90)
    app.rollback_fails(1)

    [cause] = look(app).causes

    assert cause.title == f"Namespace {work} is being deleted"
    assert cause.detail.startswith("Revision 2 no longer renders it")
    assert "the finalizer example.com/cleanup on ConfigMap held" in cause.detail


def test_a_terminating_claim_comes_first_and_its_fix_saves_the_volume(app3, look):
    dangers.claim_terminating(app3)
    [claimed] = app3.objects("pvc")

    cause = look(app3).causes[0]

    assert f"PersistentVolumeClaim {claimed['metadata']['name']} is being deleted" in cause.title
    assert "is destroyed with all its data" in cause.detail
    run_the_fix(app3, cause)
    assert "is set to Retain, so the data stays" in look(app3).causes[0].detail
    app3.kubectl("delete", "pv", claimed["spec"]["volumeName"], "--wait=false")


def test_a_stateful_sets_terminating_claim_is_found_in_a_deployed_release(app3, look):
    template = {"metadata": {"name": "data"}, "spec": claim("data", "1Gi")["spec"]}
    install(app3, stateful_set("db", replicas=1, volumeClaimTemplates=[template]))
    app3.kubectl("delete", "pvc", "data-db-0", "--wait=false")
    [cause] = look(app3).causes
    assert cause.title.startswith("PersistentVolumeClaim data-db-0 is being deleted")


def test_a_custom_resource_that_is_not_ready_is_named_with_its_message(app4, look):
    dangers.custom_resource_not_ready(app4)
    [cause] = look(app4).causes
    assert cause.title == "SyncedKey login is not ready: team/b was not found"


def test_a_hook_without_a_name_is_called_by_its_prefix(app3, look):
    dangers.generate_name_hook(app3)
    assert "hook Job migrate-" in look(app3).causes[0].title


def sized(limit):
    return deployment("web", replicas=0, container={"resources": {"limits": {"memory": limit}}})


def typed(type_):
    return named("v1", "Secret", "login", type=type_)


FIXES = {
    "quantity": (
        sized("1Gi"),
        sized("1GB"),
        "containers[web].resources.limits.memory to a quantity",
    ),
    "map": (config_map("a", b="1"), config_map("a", b={"c": 1}), "data.b to a string"),
    "number": (config_map("a", b="1"), config_map("a", b=1), "Render data.b with `quote`"),
    "shrink": (claim("a", "2Gi"), claim("a", "1Gi"), 'requests.storage back to "2Gi"'),
    "type": (typed("Opaque"), typed("example.com/other"), 'set type back to "Opaque"'),
    "policy": (
        stateful_set("db", replicas=0),
        stateful_set("db", replicas=0, podManagementPolicy="Parallel"),
        'spec.podManagementPolicy back to "OrderedReady"',
    ),
}


@pytest.mark.parametrize("name", FIXES)
def test_a_fix_is_about_the_field_that_was_refused(name, app, look):
    before, after, words = FIXES[name]
    install(app, before)
    app.chart("2.0.0", after)
    app.deploy_fails()
    [cause] = look(app).causes
    assert words in cause.fix
    assert ("quote" in cause.fix) == (name == "number")


def test_a_forced_replace_names_this_helms_flag_and_each_blanked_field(app, look):
    install(app, claim("data", "1Gi"), client_side=True)
    app.chart("2.0.0", claim("data", "1Gi", labels={"tier": "gold"}))
    app.deploy_fails(*app.helm.force)
    [cause] = look(app).causes
    assert f"blanks storageClassName and volumeName. Drop {app.helm.force[0]}," in cause.fix
