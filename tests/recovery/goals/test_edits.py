import base64
import json

import pytest

from access.refusals import BadInput, Forbidden
from audit.models import Entry
from recovery.choices.edits.edit import Edit
from recovery.comparing import preview_plan
from recovery.deciding import reject_plan
from recovery.planning.suggested_edits import suggested_edits
from recovery.proposing import replan
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, deployment, hook, secret
from tests.recovery.desk import BLOCKER

IMAGE = "spec.template.spec.containers[web].image"
PASSWORD = "canary-live-password"


def image_of(app):
    return app.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"]


def test_an_edit_is_applied_and_recorded_with_its_value_and_helm_carries_on(either, carry_out):
    app = either.app
    app.chart("1.0.0", deployment("web", "{{ .Values.tag }}"), files={"values.yaml": "tag: v1\n"})
    app.deploy()
    app.deploy_fails("--set", "tag=v2-broken", "--wait", "--timeout", "1s")

    plan = carry_out(either, edits=[Edit("Deployment/web", IMAGE, "example.invalid/web:v2")])

    assert plan.summary == "Finish the upgrade of revision 2 with 1 edit: patch Deployment web."
    assert plan.choices["edits"][0]["set_flag"] == "--set tag=v2"
    assert f"An edit changes {IMAGE} of Deployment web" in plan.impact["warnings"][0]
    assert (image_of(app), app.statuses()[-1]) == ("example.invalid/web:v2", "deployed")
    assert "web:v2\n" in app.run_helm("get", "manifest", app.name)
    assert json.loads(app.run_helm("get", "values", app.name, "-o", "json")) == {"tag": "v2"}
    app.deploy("--reuse-values")
    assert image_of(app) == "example.invalid/web:v2"


def test_the_evident_fixes_make_a_rejected_revision_work(release, carry_out):
    def web(**container):
        return deployment("web", container=container)

    wrong = web(env=[{"name": "PORT", "value": 8080}], resources={"limits": {"memory": "64MB"}})
    release.breaks([web()], [wrong])
    compared = preview_plan(caller=release.proposer, ref=release.mirror().ref)
    suggestions = suggested_edits(compared)

    plan = carry_out(release, edits=[each.edit for each in suggestions])

    assert [each.description.split()[0] for each in suggestions] == ["Quote", "Change"]
    live = release.app.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]
    assert (live["env"][0]["value"], live["resources"]["limits"]) == ("8080", {"memory": "64Mi"})
    assert "undoes this edit" in plan.choices["edits"][0]["note"]


@pytest.mark.parametrize("tag", ["fail", "broken"])
def test_an_edited_hook_runs_again_also_if_it_never_started(release, carry_out, wait_for, tag):
    settings = config_map("settings")
    release.breaks([settings], [settings, hook("migrate", tag, "pre-upgrade")], "--timeout=1s")
    wait_for(
        lambda: [it for it in release.app.objects("pods") if "containerStatuses" in it["status"]]
    )
    path = "spec.template.spec.containers[0].image"

    carry_out(release, edits=[Edit("Job/migrate", path, "example.invalid/migrate:2")])

    assert release.app.get("job", "migrate")["status"]["succeeded"] == 1
    assert "migrate:2" in release.app.run_helm("get", "hooks", release.app.name)


def test_a_right_guess_at_a_secret_looks_like_a_wrong_one(either, propose, viewer):
    install(
        either.app,
        secret("login", password=PASSWORD),
        config_map("settings", note="none", dsn=f"db://{PASSWORD}"),
        deployment("web", replicas=0, container={"env": [{"name": "A_KEY", "value": PASSWORD}]}),
    )

    def seen(guess):
        edits = [
            Edit("Secret/login", "stringData.password", guess),
            Edit("ConfigMap/settings", "data.note", guess),
            Edit("Deployment/web", "spec.template.spec.containers[web].env[A_KEY].value", guess),
            Edit("Deployment/web", "spec.template.spec.serviceAccountName", guess),
        ]
        compared = preview_plan(caller=either.proposer, ref=either.mirror().ref, edits=edits)
        texts = [(it.live_text, it.target_text) for it in compared.comparison.resources]
        try:
            plan = propose(either, edits=edits, confirm=list(compared.offers))
        except BadInput as refusal:
            return repr([compared, texts, refusal.detail])
        steps = list(plan.steps.values_list("description", flat=True))
        return repr([compared, texts, plan.resources, plan.impact, plan.choices, steps])

    wrong = "canary-some-password"
    about_wrong = seen(wrong)

    assert PASSWORD not in about_wrong
    assert seen(PASSWORD).replace(PASSWORD, wrong) == about_wrong
    with pytest.raises(Forbidden):
        preview_plan(caller=viewer, ref=either.app.id, edits=[Edit("Secret/login", "type", "a")])


def test_an_edited_secret_is_written_exactly_and_shown_nowhere(either, propose):
    either.breaks(
        [secret("login", password="canary-one", user="admin"), BLOCKER[0]],
        [secret("login", password="canary-two", user="admin"), BLOCKER[1]],
    )
    first = propose(either, edits=[Edit("Secret/login", "stringData.password", "canary-three")])
    reject_plan(caller=either.approver, plan=first, reason="later")

    plan = either.run(either.approve(replan(caller=either.proposer, plan=first)))

    assert plan.state == "succeeded", plan.error
    data = either.app.get("secret", "login")["data"]
    assert [base64.b64decode(data[key]) for key in ("password", "user")] == [
        b"canary-three",
        b"admin",
    ]
    shown = [plan.choices, plan.resources, plan.impact, list(Entry.objects.values("detail"))]
    assert "canary" not in repr(shown)
