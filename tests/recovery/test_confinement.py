"""`cluster add -n` holds although Refloat's account and the people's grants reach everywhere."""

import io
import json

import pytest
from django.core.management import CommandError, call_command

from access.administration import add_token
from access.caller import Caller
from access.refusals import Conflict, Forbidden, Refusal
from recovery.deciding import approve_plan
from recovery.models import Plan
from recovery.proposing import propose_plan
from recovery.suggesting import find_ways
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import config_map, named
from releases.candidates import submit_candidate
from releases.kube.client import KubeError, Write
from releases.mirror.refresh import refresh_release
from releases.models import Cluster
from tests.access.people import person
from tests.recovery.desk import BLOCKER


def cluster_command(*words):
    call_command("cluster", *words, stdout=(printed := io.StringIO()), stderr=io.StringIO())
    return printed.getvalue()


def update(*words):
    cluster_command("add", "part", "--update", *words)
    return Cluster.objects.get()


@pytest.fixture
def confined(db, sandbox, app4):
    return update(f"--kubeconfig={sandbox.kubeconfig}", "-n", app4.namespace)


@pytest.fixture
def deploy(confined, app4, operator):
    install(app4, config_map("settings", a="1"))

    def propose(*objects, caller=operator):
        app4.chart("2.0.0", config_map("settings", a="2"), *objects)
        refresh_release(cluster=Cluster.objects.get(), namespace=app4.namespace, name=app4.name)
        ref, upload = f"part/{app4.namespace}/app", app4.deploy("--dry-run=server", "-o", "json")
        candidate = submit_candidate(caller=caller, ref=ref, upload=upload.encode()).pk
        return propose_plan(caller=caller, ref=ref, reason="x", goal="deploy", candidate=candidate)

    return propose


def test_no_way_is_suggested_that_writes_beyond(confined, app4, operator):
    def role(version):
        labels = {"labels": {"version": version}}
        return named("rbac.authorization.k8s.io/v1", "ClusterRole", app4.namespace, metadata=labels)

    install(app4, BLOCKER[0], role("a"))
    fail_upgrade(app4, BLOCKER[1], role("b"), because="immutable")
    release = refresh_release(cluster=confined, namespace=app4.namespace, name="app")

    ways = find_ways(caller=operator, release=release)

    assert ([it.way for it in ways.suggestions], ways.need_choices) == (["finish"], ["back"])


def test_the_client_sends_nothing_beyond(confined, app4):
    client, own = confined.connect(), f"/api/v1/namespaces/{app4.namespace}"
    for path in (own, f"{own}/secrets", "/api/v1/nodes", "/apis/apps/v1", "/version"):
        assert client.read(path).ok, path
    for path in (
        "/api/v1/namespaces/default/secrets",
        "/api/v1/secrets",
        "/apis/apps/v1/daemonsets",
    ):
        assert "confined" in client.read(path).message, path
        with pytest.raises(KubeError, match="confined"):
            client.watch(path, "0", metadata_only=True)
    volume = named("v1", "PersistentVolume", app4.namespace)
    for write in (
        Write("POST", "/api/v1/namespaces/default/configmaps", config_map(app4.namespace)),
        Write("POST", "/api/v1/persistentvolumes", volume),
        Write("DELETE", own, None),
    ):
        assert "confined" in client.send(write).message
    assert client.send(Write("POST", f"{own}/configmaps", config_map("inside"))).ok


def test_another_namespace_takes_reach(deploy, new_namespace, approver, run_plan):
    elsewhere = config_map("dashboard")
    elsewhere["metadata"]["namespace"] = other = new_namespace()
    with pytest.raises(Refusal, match=f"cluster add part --update --reach {other}"):
        deploy(elsewhere)
    cluster, plan = update("--reach", other), deploy(elsewhere)
    approve_plan(caller=approver, plan=plan, digest=plan.digest)
    assert run_plan(plan).state == "succeeded"
    assert cluster.connect().get(f"/api/v1/namespaces/{other}/configmaps/dashboard")


def test_a_cluster_scoped_write_takes_a_setting_until_the_plan_starts(
    deploy, app4, approver, run_plan
):
    priority = named("scheduling.k8s.io/v1", "PriorityClass", app4.namespace, value=1)
    with pytest.raises(Forbidden, match="--cluster-scoped"):
        deploy(priority)
    update("--cluster-scoped")
    plan = deploy(priority)
    approve_plan(caller=approver, plan=plan, digest=plan.digest)
    update("--no-cluster-scoped")
    assert (run_plan(plan).state, app4.statuses()) == ("stale", ["deployed"])


def test_a_namespace_is_not_dropped_under_a_running_plan(deploy, app4):
    plan = deploy()
    Plan.objects.update(state="running")

    with pytest.raises((Conflict, CommandError), match=f"Plan {plan.pk} is running"):
        update("-n", "default")

    assert Cluster.objects.get().namespaces == [app4.namespace]
    assert update("-n", "default", "-n", app4.namespace).covers("default")


def test_an_update_changes_only_what_it_names(confined, app4, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    update("--impersonate=sso:")
    update("--reach", "a,b")
    assert update("--impersonate").access == confined.access
    [listed] = json.loads(cluster_command("list", "-o", "json"))
    assert (listed["namespaces"], listed["reach"]) == ([app4.namespace], ["a", "b"])
    assert " sso:NAME " in cluster_command("list")
    changed = update("--no-impersonate", "--all-namespaces", "--reach=")
    assert (changed.impersonate, changed.namespaces, changed.reach) == (False, [], [])


def test_whoever_made_a_bots_token_cannot_approve_its_plan(deploy, admin, approver):
    bot = person("ci", "operator */*", bot=True)
    token, _ = add_token(caller=admin, name="pipeline", user="ci")
    plan = deploy(caller=Caller.of(bot.user, token=token))
    with pytest.raises(Forbidden, match="You made the token"):
        approve_plan(caller=admin, plan=plan, digest=plan.digest)
    assert approve_plan(caller=approver, plan=plan, digest=plan.digest).state == "queued"
