import base64
import json

import pytest

from access.refusals import BadInput
from audit.models import Entry
from recovery.comparing import preview_plan
from recovery.secret_changes import secret_changes
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, definition, deployment, hook, named, secret, service
from releases.candidates import submit_candidate
from tests.recovery.desk import descriptions

DRY_RUN = ("--dry-run=server", "-o", "json")


def upload(desk, text):
    desk.mirror()
    return submit_candidate(caller=desk.proposer, ref=desk.app.id, upload=text.encode()).pk


def test_an_immutable_change_goes_through_without_ever_failing(either, carry_out):
    app = either.app
    install(app, deployment("web"), secret("login", password="canary-1"), config_map("old"))
    env = {"env": [{"name": "MODE", "value": "{{ .Values.mode }}"}]}
    app.chart(
        "2.0.0",
        deployment("web", "2", label="name", container=env),
        secret("login", password="canary-2"),
        hook("migrate", "1", "pre-upgrade"),
    )
    candidate = upload(either, app.deploy(*DRY_RUN, "--set", "mode=fast"))

    plan = carry_out(either, goal="deploy", candidate=candidate)

    assert plan.summary == (
        "Deploy the uploaded chart app 2.0.0: patch Secret login, recreate Deployment web, "
        "prune ConfigMap old, run 1 hook."
    )
    assert app.statuses() == ["superseded", "deployed"]
    assert app.history()[-1]["chart"] == "app-2.0.0"
    assert json.loads(app.run_helm("get", "values", app.name, "-o", "json")) == {"mode": "fast"}
    assert base64.b64decode(app.get("secret", "login")["data"]["password"]) == b"canary-2"
    assert app.get("job", "migrate")["status"]["succeeded"] == 1
    generation = app.get("deployment", "web")["metadata"]["generation"]
    app.deploy("--reuse-values", "--no-hooks")
    assert app.get("deployment", "web")["metadata"]["generation"] == generation


def test_a_first_install(either, carry_out):
    app = either.app
    hooks = hook("seed", "1", "pre-install"), hook("migrate", "fail", "pre-upgrade")
    app.chart("1.0.0", config_map("settings", a="1"), service("web"), *hooks)

    plan = carry_out(either, goal="deploy", candidate=upload(either, app.deploy(*DRY_RUN)))

    assert (plan.revision, app.statuses()) == (1, ["deployed"])
    assert list(app.uids("jobs")) == ["seed"]
    app.chart("2.0.0", config_map("settings", a="2"))
    app.deploy()
    assert (app.get("configmap", "settings")["data"], app.find("service", "web")) == (
        {"a": "2"},
        None,
    )


def test_only_a_whole_record_is_deployed_and_it_tests_no_secret(release, propose):
    app = release.app
    install(app, secret("login", password="canary-live"), config_map("settings", note="a"))

    def seen(guess):
        app.chart("2.0.0", secret("login", password=guess), config_map("settings", note="b"))
        fields = {"goal": "deploy", "candidate": upload(release, app.deploy(*DRY_RUN))}
        compared = preview_plan(caller=release.proposer, ref=app.id, **fields)
        plan = propose(release, **fields, confirm=list(compared.offers))
        return repr([compared, plan.summary, plan.resources, plan.impact])

    assert seen("canary-live") == seen("canary-else")
    with pytest.raises(
        BadInput, match=f"helm upgrade --install app CHART -n {app.namespace} --dry"
    ):
        propose(release, goal="deploy", candidate=upload(release, app.template()))


def test_a_first_install_creates_the_crds_and_the_namespace_if_asked(
    desk, app, new_app, propose, carry_out
):
    name, group = f"{app.namespace}-new", f"{app.namespace}.example.invalid"
    release, crd = desk(new_app(app.helm, namespace=name)), definition("Disk", group)
    release.app.chart("1.0.0", deployment("web"), files={"crds/disk.yaml": json.dumps(crd)})
    fields = {"goal": "deploy", "candidate": upload(release, release.app.deploy(*DRY_RUN))}
    with pytest.raises(BadInput, match=f"Create the namespace {name} first"):
        propose(release, **fields)

    try:
        carry_out(release, **fields, create_namespace=True)

        created = app.get("customresourcedefinition", f"disks.{group}")
        assert "annotations" not in created["metadata"]
        assert "CustomResourceDefinition" not in release.app.records()[-1]["manifest"]
        release.app.deploy()
    finally:
        app.kubectl(
            "delete", f"crd/disks.{group}", f"ns/{name}", "--ignore-not-found", "--wait=false"
        )


def test_only_an_approver_learns_which_secret_values_change(release, propose, viewer, client):
    app = release.app
    install(app, secret("login", user="canary-a", password="canary-1"))
    app.chart("2.0.0", secret("login", user="canary-a", password="canary-2"))
    plan = propose(
        release,
        goal="deploy",
        candidate=upload(release, app.deploy(*DRY_RUN)),
        confirm=["Secret/login"],
    )

    assert not any("Values in" in each for each in plan.impact["warnings"])
    assert [secret_changes(caller=it, plan=plan) for it in (viewer, release.proposer)] == [(), ()]
    assert not Entry.objects.filter(action="secrets.compared").exists()
    for _ in range(2):
        (told,) = secret_changes(caller=release.approver, plan=plan)
    assert (told.changed, told.same) == (("data.password",), ("data.user",))
    for caller, is_told in ((release.approver, True), (viewer, False)):
        client.force_login(caller.user)
        assert ("these change" in client.get(plan.get_absolute_url()).text) == is_told
    assert Entry.objects.get(action="secrets.compared").actor == "admin"


def test_a_plan_names_a_namespace_that_is_not_the_releases(release, propose, new_namespace):
    app, other = release.app, new_namespace()
    app.chart("1.0.0", named("v1", "ConfigMap", "far", metadata={"namespace": other}))

    plan = propose(release, goal="deploy", candidate=upload(release, app.deploy(*DRY_RUN)))

    assert plan.summary.endswith(f"create ConfigMap far. It writes to the namespace {other}.")
    assert f"Create ConfigMap far (in the namespace {other})" in descriptions(plan)
