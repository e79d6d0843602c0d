"""Conditions and incidents from the running mirror, with real Helm and real controllers."""

import json
import time

import pytest
from django.db.backends.utils import CursorWrapper

from audit.trail import SYSTEM
from notifications.models import Notification
from refloat.sandbox.objects import config_map, definition, deployment, named, service
from releases.base import base_of
from releases.clusters import add_cluster, remove_cluster
from releases.evidence.logs import read_log
from releases.evidence.report import read_evidence
from releases.kube.client import KubeClient, KubeError
from releases.kube.transport import Transport
from releases.mirror import cluster_mirror, served
from releases.mirror.conditions import watch
from releases.models import Cluster, Incident, Release, Revision
from releases.search import search_releases

RECREATE = {"strategy": {"type": "Recreate"}}


@pytest.fixture(autouse=True)
def short_grace(settings):
    settings.REFLOAT_TROUBLE_AFTER = 2


@pytest.fixture
def becomes(wait_for):
    def wait(condition, reason="", **more):
        found = Release.objects.filter(condition=condition, condition_reason__contains=reason)
        return wait_for(found.filter(**more).first, what=f"{condition} {reason}")

    return wait


@pytest.fixture
def watching(start_mirror, wait_for):
    def start():
        stop = start_mirror()
        wait_for(Cluster.objects.exclude(first_synced_at=None).exists)
        return stop

    return start


def install(app, *manifests, version="1.0.0"):
    app.chart(version, *manifests)
    app.deploy()
    app.wait_ready()


def events():
    found = Notification.objects.filter(event__in=["release.down", "release.up"])
    return list(found.order_by("pk").values_list("event", flat=True))


@pytest.mark.portable
def test_a_deployed_revision_that_never_comes_up(app4, followed, watching, becomes, wait_for):
    install(app4, deployment("web", **RECREATE), service("web"))
    watching()
    becomes("serving")
    app4.chart("2.0.0", deployment("web", "broken", **RECREATE), service("web"))
    app4.deploy()
    release = becomes("down", "Deployment web has no ready pods", last_good_revision=1)
    assert (release.health, release.revision, events()) == ("healthy", 2, ["release.down"])
    wait_for(
        lambda: (
            "Pods of Deployment web cannot pull web:broken" in str(Incident.objects.get().causes)
        )
    )
    becomes("down", "Its pods cannot pull web:broken.")
    assert search_releases(Release.objects.all(), "web:broken").count() == 1
    wait_for(
        Incident.objects.get().events.filter(kind="warning", text__contains="web:broken").exists
    )

    app4.rollback(1)
    becomes("serving", health="healthy", last_good_revision=3)
    incident = Incident.objects.get()
    assert events() == ["release.down", "release.up"]
    assert incident.opened_at == release.condition_since
    assert 2 <= incident.downtime.total_seconds() <= incident.duration.total_seconds()
    timeline = [(it.state, it.revision) for it in incident.events.exclude(kind="warning")]
    assert timeline[:2] == [("deployed", 2), ("down", None)]
    assert ("deployed", 3) in timeline
    assert timeline[-1] == ("closed", None)


def test_a_bad_rollout_from_before_the_first_sync_is_found_but_not_announced(
    app4, followed, watching, becomes, wait_for
):
    install(app4, deployment("web", **RECREATE), deployment("api"))
    app4.chart("2.0.0", deployment("web", "broken", **RECREATE), deployment("api", "broken"))
    app4.deploy()
    wait_for(lambda: not app4.get("deployment", "web")["status"].get("readyReplicas"))
    watching()
    becomes("down", "Deployment web", last_good_revision=1)
    assert events() == []

    app4.patch("deployment", "web", {"spec": {"replicas": 0}})
    becomes("degraded", "Deployment api has not finished its rollout.")
    assert Incident.objects.get().closed_at is None
    app4.run_helm("uninstall", app4.name)
    becomes("unknown", "uninstalled")
    assert Incident.objects.get().closed_at


def test_a_deleted_service_is_down_until_anyone_creates_it_again(
    old_app, old_sandbox, transactional_db, watching, becomes, wait_for
):
    add_cluster(actor=SYSTEM, kubeconfig=old_sandbox.kubeconfig, namespaces=[old_app.namespace])
    install(old_app, deployment("web"), service("web"))
    watching()
    wait_for(Revision.objects.filter(came_up=True).exists)
    old_app.delete("service", "web")
    assert becomes("down", "Service web does not exist.").last_good_revision == 1
    old_app.create(service("web"))
    becomes("serving")


def test_a_failed_upgrade_that_serves_is_an_incident_without_downtime(
    app4, followed, watching, becomes
):
    install(app4, deployment("web"), service("web"))
    app4.chart("2.0.0", deployment("web", label="component"), service("web"))
    app4.deploy_fails(because="immutable")
    stop = watching()
    becomes("serving", health="failed")
    incident = Incident.objects.get()
    assert (incident.closed_at, incident.downtime.total_seconds()) == (None, 0)
    assert [it["code"] for it in incident.causes] == ["immutable_field"]
    stop()
    remove_cluster(actor=SYSTEM, name=followed.name)
    assert "no longer watches" in Incident.objects.exclude(closed_at=None).get().events.last().text


def test_missing_objects_and_custom_resources_degrade_a_release(
    app4, followed, watching, becomes, operator
):
    crd = definition("Widget", group := f"{app4.namespace}.example.com")
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["x-kubernetes-preserve-unknown-fields"] = True
    app4.create(crd)
    app4.chart("1.0.0", named(f"{group}/v1", "Widget", "a"), config_map("settings"))
    app4.deploy()
    watching()
    becomes("serving")
    app4.delete("configmap", "settings")
    becomes("degraded", "ConfigMap settings does not exist.")
    not_ready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    path = f"/apis/{group}/v1/namespaces/{app4.namespace}/widgets/a"
    app4.cluster.api.request("PATCH", path, not_ready)
    becomes("degraded", "Widget a reports Ready=False.")
    assert not Incident.objects.exists()

    operated = deployment("theirs", "crash")
    owner = {"apiVersion": f"{group}/v1", "kind": "Widget", "name": "a", "controller": True}
    owner["uid"] = app4.cluster.api.request("GET", path)["metadata"]["uid"]
    operated["metadata"]["ownerReferences"] = [owner]
    app4.create(operated)
    release = becomes("down", "Deployment theirs has no ready pods. Its pods crash")
    [pod] = read_evidence(caller=operator, release=release).pods
    assert pod.owner == "Widget a"
    assert read_log(caller=operator, release=release, pod=pod.name).text


def test_an_install_is_not_down_until_it_ends(shelf, followed, watching, becomes, settings):
    settings.REFLOAT_TROUBLE_AFTER = 0
    watching()
    shelf.put(1, "pending-install", manifest=json.dumps(deployment("web")))
    becomes("unknown", "still installing")
    assert (events(), Incident.objects.count()) == ([], 0)
    shelf.put(1, "failed", manifest=json.dumps(deployment("web")))
    becomes("down", "Deployment web does not exist.")


def test_an_incident_shows_how_the_upgrade_that_began_it_ended(shelf, synced, goes):
    shelf.put(1, ago=600)
    shelf.put(2, "pending-upgrade", ago=120)
    goes(synced(), "down", 1)
    record = shelf.storage.record_of(shelf.api.find(shelf.storage.path("app", 2)))
    shelf.put(2, "failed", info=record.raw["info"] | {"status": "failed"})
    synced()
    states = Incident.objects.get().events.values_list("state", flat=True)
    assert list(states) == ["deployed", "failed", "down"]


def test_nothing_stays_green_in_a_cluster_that_cannot_be_read(
    release_row, transactional_db, tmp_path, start_mirror, becomes
):
    for condition in ("serving", "down"):
        release_row(condition, "healthy", condition=condition)
    Cluster.objects.update(kubeconfig=str(tmp_path / "gone"))
    start_mirror()
    assert becomes("unknown", "cannot read the cluster").name == "serving"
    assert Release.objects.get(name="down").condition == "down"


@pytest.mark.parametrize(("status", "meanwhile"), [(503, "down"), (403, "unknown")])
def test_an_outage_is_not_forgotten_while_a_watch_fails(
    app4, followed, watching, becomes, wait_for, monkeypatch, status, meanwhile
):
    monkeypatch.setattr(watch, "REFUSED_RETRY_SECONDS", 0.2)
    monkeypatch.setattr(watch, "RETRY_SECONDS", 0.05)
    install(app4, service("web"), deployment("web"))
    stop = watching()
    becomes("serving")
    app4.delete("service", "web")
    becomes("down")
    stop()
    real, failing, refused = KubeClient.watch, {"/services"}, []

    def faulty(self, path, *rest, **options):
        if path.endswith(tuple(failing)):
            refused.append(path)
            raise KubeError("Not now.", status)
        return real(self, path, *rest, **options)

    monkeypatch.setattr(KubeClient, "watch", faulty)
    watching()
    # Nothing must happen, for longer than an improvement takes to count.
    wait_for(lambda: len(refused) > 20)
    becomes(meanwhile)
    assert Incident.objects.get().closed_at is None

    app4.create(service("web"))
    failing.clear()
    assert becomes("serving").down_since is None
    assert events() == ["release.down", "release.up"]


def test_a_missing_permission_is_named(
    app4, sandbox, tmp_path, transactional_db, watching, becomes, monkeypatch
):
    monkeypatch.setattr(watch, "REFUSED_RETRY_SECONDS", 0.5)
    rules = [
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["get", "list"]},
    ]
    path = sandbox.restricted_kubeconfig(tmp_path / "few", rules=rules, namespaces=[app4.namespace])
    add_cluster(actor=SYSTEM, kubeconfig=path, namespaces=[app4.namespace])
    install(app4, deployment("web"))
    watching()
    becomes("unknown", f"list and watch deployments.apps in namespace {app4.namespace}.")
    assert Cluster.objects.get().error == ""


def test_a_forged_record_learns_nothing_about_another_namespace(
    new_app, helm4, shelf, followed, watching, becomes
):
    other = new_app(helm4)
    add_cluster(actor=SYSTEM, name=followed.name, reach=[other.namespace], update=True)
    other.create(deployment("web"))
    metadata = f"{{name: web, namespace: {other.namespace}}}"
    shelf.put(1, manifest=f"{{apiVersion: apps/v1, kind: Deployment, metadata: {metadata}}}")
    watching()
    reason = becomes("down").condition_reason
    assert reason == "A resource outside the release's namespace does not exist."


def test_a_quiet_cluster_costs_no_request_and_a_restart_no_write(
    app4, followed, watching, wait_for, monkeypatch, settings
):
    settings.REFLOAT_TROUBLE_AFTER = 300
    monkeypatch.setattr(cluster_mirror, "CHECK_SECONDS", 0.2)
    # Other tests add and remove CRDs in this cluster.
    monkeypatch.setattr(served, "_DISCOVERY_LAG_SECONDS", 0)
    install(app4, deployment("web"), service("web"))
    watching()
    wait_for(Revision.objects.filter(came_up=True).exists)
    requests, writes, open_, execute = [], [], Transport.open, CursorWrapper.execute

    def opening(self, method, path, query, *rest):
        requests.extend([path] * ("watch" not in query))
        return open_(self, method, path, query, *rest)

    def executing(self, sql, params=None):
        if not sql.startswith("SELECT") and "releases_re" in sql:
            writes.append(sql)
        return execute(self, sql, params)

    monkeypatch.setattr(Transport, "open", opening)
    monkeypatch.setattr(CursorWrapper, "execute", executing)
    [pod] = app4.uids("pod")
    app4.delete("pod", pod)
    app4.wait_ready()
    time.sleep(1)
    assert (requests, writes) == ([], [])


def test_a_service_that_is_empty_by_design_is_no_outage(
    app4, followed, watching, becomes, wait_for
):
    app4.chart("1.0.0", deployment("web"), service("web"), service("web-replica"))
    app4.deploy()
    watching()
    wait_for(Revision.objects.filter(came_up=True).exists)
    assert (becomes("serving").last_good_revision, Incident.objects.count()) == (1, 0)


def test_one_outage_is_one_incident_with_each_of_its_causes(app4, followed, watching, becomes):
    install(app4, deployment("web", **RECREATE), service("web"))
    app4.chart("2.0.0", deployment("web", label="name", **RECREATE), service("web"))
    app4.deploy_fails()
    watching()
    becomes("serving", health="failed")
    for tag, cause in (("broken", "cannot pull web:broken"), ("oomkill", "run out of memory")):
        app4.chart("3.0.0", deployment("web", tag, **RECREATE), service("web"))
        app4.deploy()
        becomes("down", cause, last_good_revision=1)
    incident = Incident.objects.get(closed_at=None)
    assert (Incident.objects.count(), incident.events.filter(kind="cause").count()) == (1, 2)


def test_a_revision_that_is_down_now_is_not_the_one_to_go_back_to(
    app4, followed, watching, becomes, wait_for
):
    needs = {"envFrom": [{"configMapRef": {"name": "outside"}}]}
    app4.create(config_map("outside"))
    install(app4, deployment("web"))
    install(app4, deployment("web", "2", container=needs), version="2.0.0")
    watching()
    wait_for(Revision.objects.filter(number=2, came_up=True).exists)

    app4.delete("configmap", "outside")
    app4.kubectl("delete", "pods", "--all")
    release = becomes("down", last_good_revision=1)
    assert base_of(release)[1].version == 2
    app4.create(config_map("outside"))
    becomes("serving", last_good_revision=2)


def test_a_failure_is_dated_when_helm_gave_up(shelf, synced):
    shelf.put(1, ago=900)
    shelf.put(2, "failed", ago=400)
    shelf.patch(2, {"metadata": {"labels": {"modifiedAt": str(gave_up := int(time.time()) - 100)}}})
    assert (
        synced().changed_at.timestamp() == Incident.objects.get().opened_at.timestamp() == gave_up
    )


def test_an_approved_uninstall_is_no_outage(shelf, followed, watching, becomes, settings):
    settings.REFLOAT_TROUBLE_AFTER = 0
    manifest = json.dumps(deployment("web"))
    shelf.put(2, "pending-upgrade", "Refloat plan 1: uninstalling", manifest=manifest)
    watching()
    becomes("unknown", "uninstalling")
    shelf.put(2, "failed", "Refloat plan 1 failed: no", manifest=manifest)
    becomes("down", "Deployment web does not exist.")
