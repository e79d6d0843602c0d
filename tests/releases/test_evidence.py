"""Pods, events and logs, from the real API server and the simulated node."""

import json

import pytest

from access.refusals import BadInput, Forbidden, NotFound, Unavailable
from audit.models import Entry
from refloat.sandbox.cases.case import install
from refloat.sandbox.node.logs import LOG
from refloat.sandbox.objects import config_map, deployment, hook, secret
from releases import stored_records
from releases.diagnosis.report import diagnose
from releases.evidence.logs import read_log
from releases.evidence.report import read_evidence
from releases.models import Cluster
from tests.access.people import bearer

PRINTED = (
    '{"level": "error", "msg": "login with from-\x1b[31moutside\x1b[0m refused"}\n'
    "cache: qz7Kx7wqz\nLOG_LEVEL is debugging\npassword=never-stored\n"
)


@pytest.fixture
def crashing(app3, mirrored, viewer, wait_for):
    """A release whose pod `web` runs out of memory, beside another release's failing pod."""
    app3.create(secret("outside", any="from-outside"), deployment("web-other", "crash"))
    app3.create(config_map("cache", conf="requirepass qz7Kx7wqz"))
    sources = [{"secretRef": {"name": "outside"}}, {"configMapRef": {"name": "cache"}}]
    container = {"envFrom": sources, "env": [{"name": "LOG_LEVEL", "value": "debugging"}]}
    app3.chart("1.0.0", deployment("web", "oomkill", container=container), deployment("fine"))
    app3.deploy()
    release = mirrored(app3.namespace)

    def settled():
        found = read_evidence(caller=viewer, release=release)
        return found.events and [it.state for it in found.pods] == ["CrashLoopBackOff", "Running"]

    wait_for(settled)
    pod = read_evidence(caller=viewer, release=release).pods[0].name
    app3.patch("pod", pod, {"metadata": {"annotations": {LOG: PRINTED}}})
    return release, pod


def test_the_api_shows_a_viewer_the_pods_and_an_operator_the_masked_log(
    crashing, client, viewer, operator, app3
):
    release, pod = crashing
    url, as_viewer = f"/api/v1/releases/{release.ref}/", bearer(viewer)

    found = client.get(f"{url}pods/", headers=as_viewer).json()

    failing, fine = found["pods"]
    assert (failing["owner"], failing["restarts"], fine["ready"]) == ("Deployment web", 6, True)
    ended = failing["containers"][0]["last_termination"]
    assert (ended["exit_code"], ended["reason"]) == (137, "OOMKilled")
    assert {(it["name"], it["reason"]) for it in found["events"]} == {(pod, "BackOff")}

    assert client.get(f"{url}logs/", {"pod": pod}, headers=as_viewer).status_code == 403
    log = client.get(f"{url}logs/", {"pod": pod, "previous": "true"}, headers=bearer(operator))
    assert log.json()["text"].splitlines() == [
        '{"level": "error", "msg": "login with [hidden] refused"}',
        "cache: [hidden]",
        "LOG_LEVEL is debugging",
        "password=[hidden]",
    ]
    [entry] = Entry.objects.filter(action="logs.read")
    assert (entry.actor, entry.release) == ("operator", release.ref)
    assert entry.detail == {
        "pod": pod,
        "container": "web",
        "previous": True,
        "scopes": [app3.namespace],
    }
    assert read_log(caller=operator, release=release, pod=pod, lines=1).text == "password=[hidden]"

    other = app3.objects("pods", "app=web-other")[0]["metadata"]["name"]
    for refusal, asked in [
        (NotFound, {"pod": other}),
        (NotFound, {"pod": "../secrets/outside"}),
        (NotFound, {"pod": pod, "container": "absent"}),
        (NotFound, {"pod": fine["name"], "previous": True}),
        (BadInput, {"pod": pod, "lines": 1001}),
    ]:
        with pytest.raises(refusal):
            read_log(caller=operator, release=release, **asked)
    assert Entry.objects.filter(action="logs.read").count() == 2


def test_the_last_good_revisions_pods_are_listed_after_many_failures(
    app4, mirrored, viewer, monkeypatch
):
    monkeypatch.setattr(stored_records, "RECENT", 1)
    app4.chart("1.0.0", deployment("web"))
    app4.deploy()
    app4.wait_ready()
    app4.chart("2.0.0", deployment("renamed", replicas=-1))
    app4.deploy_fails(because="replicas")

    found = read_evidence(caller=viewer, release=mirrored(app4.namespace))

    assert [pod.owner for pod in found.pods] == ["Deployment web"]


def test_what_refloat_may_not_read_is_named_and_an_unmaskable_log_is_refused(
    crashing, sandbox, operator, tmp_path
):
    release, pod = crashing
    kinds = ["namespaces", "pods", "pods/log", "deployments", "replicasets"]
    rules = [{"apiGroups": ["", "apps"], "resources": kinds, "verbs": ["get", "list"]}]
    path = sandbox.restricted_kubeconfig(tmp_path / "kubeconfig", rules=rules)
    Cluster.objects.update(kubeconfig=str(path), context="")
    release.cluster.refresh_from_db()

    found = read_evidence(caller=operator, release=release)

    assert len(found.pods) == 2
    assert found.unchecked == (
        f"Refloat's account has no permission to list the events in namespace {release.namespace}.",
    )
    with pytest.raises(Unavailable, match="could not hide"):
        read_log(caller=operator, release=release, pod=pod)


def test_a_hooks_log_needs_the_operator_role_in_its_own_namespace(
    app3, mirrored, new_namespace, new_caller, operator, viewer
):
    migration = hook("migrate", "fail", "pre-upgrade")
    migration["metadata"]["namespace"] = new_namespace()
    install(app3, config_map("settings"))
    app3.chart("2.0.0", config_map("settings"), migration)
    app3.deploy_fails()
    release = mirrored(app3.namespace)
    tenant = new_caller("tenant", "operator", namespace=app3.namespace)

    [pod] = read_evidence(caller=viewer, release=release).pods
    assert (pod.is_hook, pod.state) == (True, "Error")
    hidden = read_evidence(caller=tenant, release=release)
    assert (hidden.pods, hidden.events, len(hidden.unchecked)) == ((), (), 1)
    with pytest.raises(NotFound):
        read_log(caller=tenant, release=release, pod=pod.name)
    with pytest.raises(Forbidden):
        read_log(caller=viewer, release=release, pod=pod.name)

    # An open page repeats its diagnosis, which is audited once.
    for _ in range(2):
        [cause] = diagnose(caller=operator, release=release).causes
        assert "gave up with exit code 1" in json.dumps(cause.evidence)
    assert Entry.objects.filter(action="logs.read").count() == 1
    assert "gave up" in read_log(caller=operator, release=release, pod=pod.name).text


def test_a_viewer_sees_which_values_changed(app3, mirrored, client, viewer):
    env = [{"name": "LOG_LEVEL", "value": "{{ .Values.log }}"}]
    web = deployment("web", "{{ .Values.image.tag }}", replicas=0, container={"env": env})
    defaults = {"values.yaml": "image: {tag: '1.4'}\nlog: info\nlogin: first-one\n"}
    app3.chart("1.0.0", web, secret("login", any="{{ .Values.login }}"), files=defaults)
    app3.deploy()
    app3.deploy("--set-string", "image.tag=1.5,log=debug,login=second-one", "--set", "workers=3")
    ref = mirrored(app3.namespace).ref

    diff = client.get(f"/api/v1/releases/{ref}/revisions/2/diff/", headers=bearer(viewer)).json()

    assert diff["values"] == [
        {"path": "image.tag", "before": "1.4", "after": "1.5"},
        {"path": "log", "before": "info", "after": "debug"},
        {"path": "login", "before": "[hidden]", "after": "[hidden, changed]"},
        {"path": "workers", "before": None, "after": 3},
    ]
    assert "value: debug" in diff["resources"][1]["diff"]
    client.force_login(viewer.user)
    for tab in ("", "revisions/?from=1&to=2"):
        page = client.get(f"/releases/{ref}/{tab}").content.decode()
        assert "<del>info</del> → <ins>debug</ins>" in page
        assert "second-one" not in page


def test_a_workload_that_was_recorded_under_a_removed_api_group_has_pods(app3, mirrored, viewer):
    install(app3, deployment("web"))
    [record] = app3.records()
    manifest = record["manifest"].replace("apps/v1", "extensions/v1beta1")
    app3.rewrite_record(record | {"manifest": manifest})
    found = read_evidence(caller=viewer, release=mirrored(app3.namespace))
    assert {pod.owner for pod in found.pods} == {"Deployment web"}
