"""Releases that real Helm broke, and what the diagnosis says of them."""

import re
import shlex
from datetime import UTC, datetime, timedelta

import pytest

from audit.trail import SYSTEM
from refloat.sandbox import programs
from refloat.sandbox.app import Helm
from refloat.sandbox.cases import CASES
from refloat.sandbox.cases.case import install
from refloat.sandbox.node.logs import LOG
from refloat.sandbox.objects import claim, config_map, deployment, hook, secret, service
from releases.clusters import add_cluster
from releases.diagnosis.report import diagnose, recorded_causes
from releases.mirror.refresh import refresh_release

pytestmark = pytest.mark.django_db

# case: (the Helm that breaks it, its causes in order, words that must be said)
EXPECTED = {
    "admission-denied": (3, "policy_denied", "team label is required", "settings was updated"),
    "atomic-rename": (4, "invalid_manifest invalid_manifest", "Service my_web", "metadata.name"),
    "claim-terminating": (4, "being_deleted hook_failed", "files", "set the volume to Retain"),
    "crd-deleted": (4, "removed_api", "Widget one", "still reads as deployed"),
    "custom-resource-filled-field": (3, "immutable_field", "Leave spec.endpoint out", "forcing"),
    "custom-resource-not-ready": (4, "not_ready", "team/b was not found"),
    "daemonset-selector": (4, "immutable_field", "spec.selector", "None of its changes"),
    "deployment-selector": (3, "immutable_field", "Service web has no ready endpoints: its sel"),
    "duplicate-env": (4, "unpatchable", "only once"),
    "existing-resource-conflict": (3, "", "Revision 1 is deployed"),
    "forced-rollback-loop": (4, "loop invalid_manifest forced_replace", "Revisions 2, 4 and 6"),
    "generate-name-hook": (4, "hook_failed", "Helm created it as Job migrate-"),
    "hook-job-left-behind": (3, "hook_left_behind hook_failed", "before-hook-creation", "Log of"),
    "immutable-configmap": (4, "immutable_field", "a new name"),
    "job-template": (3, "immutable_field", "make the Job a hook"),
    "nodeport-rename": (4, "address_in_use", "Service web-public"),
    "other-namespace-list": (3, "missing_namespace", "kubectl create namespace", "was updated"),
    "own-webhook": (4, "not_ready", "Deployment web"),
    "pending-install": (4, "interrupted", "no Helm is still running", "fully applied"),
    "pending-upgrade": (3, "interrupted", "ConfigMap extra was created"),
    "pod-security-statefulset": (4, "hook_failed", "Job prepare"),
    "pvc-forced-replace": (4, "forced_replace", "Stop forcing: it blanks volumeName"),
    "pvc-malformed-class": (3, "invalid_manifest forced_replace", "and so did the rollback"),
    "pvc-storage-class": (4, "immutable_field", "spec.storageClassName", "copy it"),
    "quota-first-install": (3, "quota", "Secret login was created"),
    "random-password": (4, "immutable_field", "spec.serviceName"),
    "removed-api-version": (3, "removed_api", "extensions/v1beta1, but the cluster serves apps/v1"),
    "replicas-conflict": (4, "field_conflict", '"kubectl" set it', "Leave replicas out"),
    "rolebinding-roleref": (3, "immutable_field", "Role pod-reader was created"),
    "rollback-resource-not-found": (3, "hook_failed record_mismatch", "Do not delete"),
    "service-empty-cluster-ip": (3, "immutable_field", "spec.clusterIP"),
    "service-headless-to-loadbalancer": (4, "immutable_field", "Deployment metrics was updated"),
    "service-lookup-rollback": (3, "immutable_field", "spec.clusterIP"),
    "statefulset-bad-image": (3, "not_ready", "StatefulSet db", "pod db-1 cannot pull image"),
    "statefulset-claim-size": (4, "immutable_field", "volumeClaimTemplates"),
    "statefulset-service-name": (3, "immutable_field", "spec.serviceName"),
    "strategy-recreate": (4, "unpatchable", "The chart need not change"),
    "stuck-uninstalling": (4, "stuck_uninstall hook_failed", "helm uninstall app", "Job drain"),
    "unquoted-number": (3, "invalid_manifest invalid_manifest", "Secret login", "Deployment web"),
}
# The first cause by Helm's records alone, where only the cluster tells more.
RECORDED = {"atomic-rename": "", "claim-terminating": "hook_failed"}


@pytest.fixture
def look(viewer, settings):
    """look(app): its diagnosis now. Whatever is pending counts as stuck."""
    settings.REFLOAT_STUCK_AFTER = 0
    clusters = {}

    def release_of(app):
        if (kubeconfig := str(app.cluster.kubeconfig)) not in clusters:
            clusters[kubeconfig] = add_cluster(actor=SYSTEM, kubeconfig=kubeconfig)
        return refresh_release(cluster=clusters[kubeconfig], namespace=app.namespace, name=app.name)

    def diagnosis_of(app, caller=viewer):
        return diagnose(caller=caller, release=release_of(app))

    diagnosis_of.release = release_of
    return diagnosis_of


def codes(causes):
    return " ".join(cause.code for cause in causes)


def run_the_fix(app, cause):
    [command] = re.findall("`kubectl (.*?)`", cause.fix)
    app.kubectl(*shlex.split(command))


@pytest.mark.cluster
@pytest.mark.parametrize("name", CASES)
def test_each_case_gets_its_causes(name, new_app, look, request):
    helm, expected, *words = EXPECTED[name]
    old = CASES[name].kubernetes == programs.OLD_KUBERNETES
    app = new_app(Helm(helm), cluster=request.getfixturevalue("old_sandbox" if old else "sandbox"))
    CASES[name](app)
    if name.startswith("pending"):
        app.wait_ready()

    diagnosis = look(app)

    assert codes(diagnosis.causes) == expected, diagnosis
    for each in words:
        assert each in repr(diagnosis)
    assert "not-a-real-password" not in repr(diagnosis)
    assert all(cause.title and cause.detail and cause.fix for cause in diagnosis.causes)
    recorded = codes(recorded_causes(look.release(app))[:1])
    assert recorded == RECORDED.get(name, codes(diagnosis.causes[:1]))


@pytest.mark.parametrize("name", ["quota-first-install", "other-namespace-list"])
def test_the_command_for_a_person_removes_the_obstacle(name, app4, look, wait_for, request):
    CASES[name](app4)
    request.addfinalizer(lambda: app4.cluster.delete_namespace(f"{app4.namespace}-b"))
    run_the_fix(app4, *look(app4).causes)
    wait_for(lambda: "no longer in the way" in look(app4).causes[0].detail)


def test_an_obstacle_that_helm_never_reached_is_a_cause_too(app3, look):
    install(app3, deployment("web"))
    app3.chart("2.0.0", deployment("web", label="name"), hook("check", "fail", "pre-upgrade"))
    app3.deploy_fails()
    first, second = look(app3).causes
    assert (first.code, second.code) == ("hook_failed", "immutable_field")
    assert "the next attempt would fail on it" in second.detail


def failing_hook(log, **options):
    made = hook("migrate", "fail", "pre-upgrade", **options)
    made["spec"]["template"]["metadata"] = {"annotations": {LOG: log}}
    return made


def test_a_failed_hooks_log_is_shown_without_the_secrets_that_its_pod_uses(app, look, operator):
    app.create(secret("outside", url="canary-from-outside"))
    install(app, config_map("settings"))
    migration = failing_hook("no such table: orders\nconnected to canary-from-outside\n")
    migration["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [
        {"secretRef": {"name": "outside"}}
    ]
    app.chart("2.0.0", config_map("settings"), migration)
    app.deploy_fails()

    [cause] = look(app, operator).causes

    assert "no such table" not in str(look(app).causes)
    assert cause.title == "The pre-upgrade hook Job migrate failed"
    shown = {each["label"].split()[0]: each["text"] for each in cause.evidence}
    assert shown["Log"] == "no such table: orders\nconnected to [hidden]"
    assert "exited with code 1" in cause.detail


def test_a_deleted_hook_is_said_to_be_gone_and_its_events_are_shown(app3, look, wait_for):
    install(app3, config_map("settings"))
    app3.chart("2.0.0", config_map("settings"), failing_hook("lost", delete_policy="hook-failed"))
    app3.deploy_fails()
    wait_for(lambda: "BackoffLimitExceeded: " in str(look(app3).causes[0].evidence[1:]))
    assert "deleted, and its logs with it" in look(app3).causes[0].detail


def test_nothing_outside_the_callers_grants_is_looked_at(
    app3, look, new_namespace, new_caller, operator
):
    elsewhere = {"namespace": new_namespace()}
    install(app3, config_map("settings"))
    migration = failing_hook("words from elsewhere")
    front = service("front"), deployment("front", "broken")
    for each in (migration, *front):
        each["metadata"] |= elsewhere
    migration["metadata"]["annotations"]["helm.sh/hook"] = "post-upgrade"
    app3.chart("2.0.0", config_map("settings"), *front, migration)
    app3.deploy_fails()
    tenant = new_caller("tenant", "operator", namespace=app3.namespace)

    whole, partial = look(app3, operator), look(app3, tenant)

    assert "words from elsewhere" in repr(whole)
    assert (len(whole.outages), len(whole.applied)) == (1, 2)
    assert "words from elsewhere" not in repr(partial)
    assert (partial.outages, partial.applied) == ((), ())
    assert "outside your grants" in partial.causes[0].detail
    assert "outside your grants" in partial.unchecked[0]


def test_a_record_cannot_pass_an_ordinary_pod_off_as_its_hook(app3, look, operator):
    install(app3, config_map("settings"))
    app3.chart("2.0.0", config_map("settings"), failing_hook("private words"))
    app3.deploy_fails()
    assert "private words" in repr(look(app3, operator))
    app3.patch("job", "migrate", {"metadata": {"annotations": None}})
    assert "private words" not in repr(look(app3, operator))


def test_a_time_out_that_was_rolled_back_is_explained_by_the_events_left(app3, look, wait_for):
    install(app3, deployment("web"), deployment("web-api"))
    app3.chart("2.0.0", deployment("web", "broken"), deployment("web-api"))
    app3.deploy_fails("--wait", "--timeout=2s")
    wait_for(lambda: "cannot pull image" in look(app3).headline)
    app3.kubectl("rollout", "undo", "deployment/web")
    app3.wait_ready()

    [cause] = look(app3).causes

    assert (cause.title, cause.inferred) == ("Deployment web did not become ready", True)
    assert "web:broken" in str(cause.evidence)


def test_a_time_out_on_what_is_ready_by_now_says_that_it_is_a_guess(app3, look):
    install(app3, deployment("web"))
    app3.chart("2.0.0", deployment("web", "slow"))
    app3.deploy_fails("--wait", "--timeout=1s")
    app3.wait_ready()
    [cause] = look(app3).causes
    assert cause.inferred
    assert "The revision changed Deployment web" in cause.detail
    assert look.release(app3).summary == "Helm timed out, probably waiting for Deployment web"


def test_a_service_is_down_only_if_it_should_have_pods(app3, look, wait_for):
    scheduler = service(app3.namespace)
    scheduler["metadata"]["namespace"] = "kube-system"
    parked = [service("parked"), deployment("parked", replicas=0)]
    manual = service("manual", selector=None)
    app3.chart(
        "1.0.0",
        service("up"),
        deployment("up"),
        *parked,
        manual,
        scheduler,
        service("down"),
        deployment("down", "broken"),
    )
    app3.deploy()
    wait_for(lambda: app3.ready_endpoints("up") and "cannot pull" in str(look(app3).outages))
    [outage] = look(app3).outages
    assert outage.startswith("Service down has no ready endpoints: pod down-")
    app3.run_helm("uninstall", app3.name)


def test_a_pending_revision_is_only_taken_for_dead_once_it_is_old(app3, look, settings):
    CASES["pending-install"](app3)
    app3.wait_ready()
    settings.REFLOAT_STUCK_AFTER = 900
    assert codes(look(app3).causes) == "in_progress"
    [record], earlier = app3.records(), datetime.now(UTC) - timedelta(hours=1)
    record["info"]["last_deployed"] = earlier.isoformat()
    app3.rewrite_record(record, at=earlier)
    [cause] = look(app3).causes
    assert (cause.code, cause.inferred) == ("interrupted", True)


def mounting(name, volume):
    mounts = {"volumeMounts": [{"name": "data", "mountPath": "/data"}]}
    return deployment(name, container=mounts, pod={"volumes": [{"name": "data", **volume}]})


def test_a_pod_that_waits_for_a_volume_names_what_is_missing(app3, look, wait_for):
    db = mounting("db", {"persistentVolumeClaim": {"claimName": "data"}})
    web = mounting("web", {"secret": {"secretName": "tls"}})
    app3.chart("1.0.0", claim("data", "1Gi", storageClassName="absent"), db, web)
    app3.deploy_fails("--wait", "--timeout=1s")

    wait_for(
        lambda: (
            [cause.title.partition(": a pod ")[2] for cause in look(app3).causes]
            == [
                'waits for the claim data: storageclass.storage.k8s.io "absent" not found',
                'cannot mount a volume: secret "tls" not found',
            ]
        )
    )

    app3.chart("2.0.0", claim("data", "1Gi", storageClassName="fast"), db)
    app3.deploy_fails()
    cause = look(app3).causes[0]
    assert (cause.code, "holds no data" in cause.fix) == ("immutable_field", True)
    run_the_fix(app3, cause)
    app3.deploy("--wait")


def test_a_placeholder_that_a_controller_filled_in_stays_in_the_way_of_helm_4(app4, look):
    install(app4, config_map("trust", bundle=""))
    app4.patch("configmap", "trust", {"data": {"bundle": "filled"}}, manager="injector")
    app4.deploy_fails(because="conflict")

    [cause] = look(app4).causes

    assert cause.title == "Another manager owns data.bundle of ConfigMap trust"
    assert cause.fix.startswith("Leave data.bundle out of the chart")
