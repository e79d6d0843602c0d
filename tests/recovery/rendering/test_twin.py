"""The same change by Refloat and by `helm upgrade` gives the same release."""

import json
import subprocess

import pytest
import requests

from audit.trail import COMMAND_LINE
from recovery.choices.edits.edit import Edit
from refloat.sandbox.processes import Child, free_ports
from refloat.sandbox.realnode import debian
from releases.charts.packages import chart_versions
from releases.charts.repositories import add_repository
from releases.helm.given_values import given_values
from releases.helm.manifest import parse_manifest
from tests.recovery.rendering.charts import write_shop

SETS = "port=6000,limit=20000000,extra.enabled=true,sessions.size=128,greeting=null"
PORT = "spec.template.spec.containers[web].ports[0].containerPort"


def password(app):
    return app.get("secret", "login")["data"]["password"]


def outcome(app):
    record = app.records()[-1]
    texts = [record["manifest"], *(each["manifest"] for each in record["hooks"])]
    bodies = [
        it.body for text in texts for it in parse_manifest(text.replace(password(app), "own"))
    ]
    rollouts = {
        it["metadata"]["name"]: it["metadata"]["generation"] for it in app.objects("deploy")
    }
    live = {it["metadata"]["name"]: it["data"] for it in app.objects("configmaps")}
    live.pop("kube-root-ca.crt", None)
    chart = {key: record["chart"][key] for key in ("metadata", "values", "schema")}
    return bodies, record["config"], chart, rollouts, live, app.statuses()


@pytest.fixture
def registry(db, tmp_path, wait_for):
    """A real OCI registry, already added."""
    address = f"127.0.0.1:{free_ports(1)[0]}"
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    config = {"version": "0.1", "storage": storage, "http": {"addr": address}}
    (tmp_path / "registry.yml").write_text(json.dumps(config))
    program = debian.root(("docker-registry",)) / "usr/bin/docker-registry"
    server = Child([program, "serve", tmp_path / "registry.yml"], log=tmp_path / "registry.log")

    def answers():
        try:
            return requests.get(f"http://{address}/v2/", timeout=5).ok
        except requests.ConnectionError:
            return False

    try:
        wait_for(answers)
        add_repository(actor=COMMAND_LINE, name="registry", url=f"oci://{address}/charts")
        yield f"oci://{address}/charts"
    finally:
        server.kill()


def test_values_and_then_a_chart_version(either, new_app, repository, change, settings):
    ours, twin = either.app, new_app(either.app.helm)
    settings.REFLOAT_HELM = str(ours.helm.path)
    for app in (ours, twin):
        write_shop(app)
        app.deploy("--set", "greeting=hi,auth.token=canary-token")
    repository.publish(ours.latest)
    before = password(ours)

    plan = change(either, values=given_values(sets=[SETS]), exact_integers=True)
    twin.deploy("--reset-then-reuse-values", "--set", SETS)

    assert outcome(ours) == outcome(twin)
    assert outcome(ours)[3] == {"web": 2, "worker": 1}
    assert plan.summary.startswith("Deploy revision 1 with 5 new values")
    assert "canary" not in repr([plan.choices, plan.resources, plan.impact])

    for app in (ours, twin):
        write_shop(app, "1.1.0", tag="v2")
    repository.publish(ours.latest)

    plan = change(either, chart_version="1.1.0")
    # Helm itself would now print the stored number as 2e+07.
    twin.deploy("--reset-then-reuse-values", "--set", "limit=20000000")

    assert outcome(ours) == outcome(twin)
    assert password(ours) == before
    rendering = plan.choices["rendering"]
    assert (rendering["origin"], rendering["digest"][:7]) == ("the repository stable", "sha256:")
    assert [*rendering["values"]] == [
        {"path": "tag", "before": "v1", "after": "v2", "is_default": True}
    ]


def test_a_chart_comes_from_an_oci_registry(either, registry, change, settings, tmp_path):
    app = either.app
    settings.REFLOAT_HELM = str(app.helm.path)
    for version in ("1.10.0", "1.9.0"):
        app.run_helm("package", write_shop(app, version, tag=version), "-d", tmp_path)
        push = [app.helm.path, "push", tmp_path / f"app-{version}.tgz", registry, "--plain-http"]
        subprocess.run(push, env=app.environment, check=True, capture_output=True)
    app.deploy()

    found = chart_versions(caller=either.proposer, release=either.mirror())
    change(either, chart_version="1.10.0")

    assert ([it.version for it in found.results], found.problems) == (["1.10.0", "1.9.0"], [])
    assert app.history()[-1]["chart"] == "app-1.10.0"
    assert "worker:1.10.0" in app.run_helm("get", "manifest", app.name)


def test_every_field_follows_an_edit_that_comes_from_a_value(release, change):
    app = release.app
    write_shop(app, subcharts=False, limit=5432)
    app.deploy()

    plan = change(release, edits=[Edit("Deployment/web", PORT, 6000)])

    web = app.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]
    assert (web["ports"][0]["containerPort"], web["env"][0]["value"]) == (6000, "6000")
    data = app.get("configmap", "settings")["data"]
    assert (data["port"], data["limit"]) == ("6000", "5432")
    assert plan.choices["edits"][0]["set_flag"] == "--set port=6000"
    assert app.records()[-1]["config"] == {"port": 6000}

    # Its hook is still named after revision 1, and that must not make the chart look wrong.
    change(release, values={"tag": "v2"})

    assert app.get("configmap", "migrate-3")["data"]["port"] == "6000"
