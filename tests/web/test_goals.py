"""Edits, deploys, undos and uninstalls, from the API, from Slack and from the pages."""

import re

import pytest

from access.refusals import BadInput
from recovery.models import Plan
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, hook, secret
from tests.recovery.desk import Desk
from tests.recovery.storage import on_disk
from tests.support.slack import words
from tests.web.api.conftest import LocalApi
from web.slack.commands import run_command

DRY_RUN = ("--dry-run=server", "-o", "json")
EDIT = {"resource": "ConfigMap/settings", "path": "data.mode", "value": "safe"}


@pytest.fixture
def release(app3, mirrored, operator, admin, run_plan):
    install(app3, config_map("settings", mode="fast"))
    desk = Desk(app3, mirrored, operator, admin, run_plan)
    desk.mirror()
    return desk


def carry_out(release, plan_id=None):
    plan = Plan.objects.get(pk=plan_id) if plan_id else Plan.objects.first()
    plan = release.run(release.approve(plan))
    assert plan.state == "succeeded", plan.error
    return (release.app.find("configmap", "settings") or {}).get("data")


def upload(release, api):
    release.app.chart("2.0.0", config_map("settings", mode="new"))
    text = release.app.deploy(*DRY_RUN)
    return api.post(f"releases/{release.app.id}/candidates/", text, expect=201)


def test_the_api(release):
    api, ref = LocalApi(release.proposer.user), release.app.id

    def propose(expect=201, **fields):
        return api.post("plans/", {"release": ref, "reason": "So.", **fields}, expect=expect)

    for wrong in (
        {**EDIT, "path": "metadata.name"},
        {**EDIT, "path": "a[["},
        {"path": "a"},
        1,
        None,
    ):
        assert propose(400, edits=[wrong])["code"] == "bad_input"
    assert "Null removes" in propose(400, edits=[{"resource": "a", "path": "b"}])["detail"]
    removal = api.post("plans/preview/", {"release": ref, "edits": [{**EDIT, "value": None}]})
    assert [(it["before"], it["after"]) for it in removal["edits"]] == [("fast", None)]

    first, second = propose(edits=[EDIT]), propose(edits=[EDIT])
    assert [each["id"] for each in second["open_plans"]] == [first["id"]]
    assert len(api.get(f"releases/{ref}/diff/")["open_plans"]) == 2
    assert (first["edits"][0]["after"], carry_out(release, first["id"])) == (
        "safe",
        {"mode": "safe"},
    )

    undo = propose(goal="undo", undo=first["id"])
    assert (undo["goal"], undo["undo"], carry_out(release)) == (
        "undo",
        first["id"],
        {"mode": "fast"},
    )

    candidate = upload(release, api)
    propose(goal="deploy", candidate=candidate["id"], actions={"ConfigMap/settings": "patch"})
    assert (candidate["deployable"], carry_out(release)) == (True, {"mode": "new"})

    assert propose(400, goal="uninstall")["code"] == "needs_confirmation"
    propose(goal="uninstall", confirm=["uninstall"])
    assert (carry_out(release), release.app.records()) == (None, [])


def test_slack(release):

    def say(text):
        return words(run_command(release.proposer, text))

    assert "with 1 edit" in say("edit app ConfigMap/settings data.mode “very safe” Too fast.")
    assert (Plan.objects.first().reason, carry_out(release)) == ("Too fast.", {"mode": "very safe"})
    assert "Undo plan" in say(f"undo {Plan.objects.first().pk} Wrong.")
    assert carry_out(release) == {"mode": "fast"}
    candidate = upload(release, LocalApi(release.proposer.user))
    assert "Deploy the uploaded chart" in say(f"deploy {candidate['id']} Fixed.")
    with pytest.raises(BadInput, match="type its name again"):
        say("uninstall app It never worked.")
    deploy = Plan.objects.first()
    answer = say("uninstall app app It never worked.")
    assert "Uninstall the release" in answer
    assert f"Also open: plan {deploy.pk} by operator" in answer


def test_the_pages_for_a_deploy_and_its_undo(release, client):
    client.force_login(release.proposer.user)
    candidate = upload(release, LocalApi(release.proposer.user))
    deploy, form = f"/candidates/{candidate['id']}/deploy/", {"do": "propose", "reason": "So."}

    assert deploy in client.get(f"/candidates/{candidate['id']}/?live=1").text
    page = client.get(deploy).text
    assert ("Propose the deploy" in page, "<span>Target</span>" in page) == (True, True)
    undo = client.post(deploy, form).url + "undo/"
    assert "is proposed. Wait until it has ended" in client.get(undo).text
    assert carry_out(release) == {"mode": "new"}

    assert "Propose the undo" in client.get(undo).text
    assert client.post(undo, form).status_code == 302
    assert carry_out(release) == {"mode": "fast"}


def test_data_is_moved_from_slack_once_the_name_is_typed_again(app3, mirrored, operator, admin):
    release = Desk(app3, mirrored, operator, admin, None)
    release.breaks(on_disk(), on_disk(storageClassName="fast"))
    release.mirror()
    command = "migrate app PersistentVolumeClaim/data"

    with pytest.raises(BadInput, match="type the name again"):
        run_command(operator, f"{command} Too slow.")
    answer = words(run_command(operator, f"{command} data Too slow."))

    assert "migrate PersistentVolumeClaim data" in answer
    assert "Deployment web is down" in answer
    assert Plan.objects.get().reason == "Too slow."


def test_a_failed_plan_offers_three_ways_on_and_plan_again_asks_to_confirm(release, client):
    app, api = release.app, LocalApi(release.proposer.user)
    app.chart("2.0.0", config_map("settings", mode="fast"), secret("old", a="1"))
    app.deploy()
    app.chart("3.0.0", config_map("settings", mode="new"), hook("check", "fail", "pre-upgrade"))
    release.mirror()
    candidate = api.post(f"releases/{app.id}/candidates/", app.deploy(*DRY_RUN), expect=201)
    fields = {"goal": "deploy", "candidate": candidate["id"], "confirm": ["Secret/old"]}
    fields |= {"release": app.id, "reason": "So.", "actions": {"Secret/old": "prune"}}
    plan = Plan.objects.get(pk=api.post("plans/", fields, expect=201)["id"])
    assert release.run(release.approve(plan)).state == "failed"
    release.mirror()
    client.force_login(release.proposer.user)
    url = plan.get_absolute_url()

    page = client.get(url).text
    assert all(f'id="{each}"' in page for each in ("go-back", "undo", "replan"))
    refused = client.post(url, {"do": "replan"}).text
    assert ("The plan will prune Secret old." in refused, "(key " in refused) == (True, False)
    boxes = re.findall(r'name="confirm" value="(\w+)"', refused)
    again = client.post(url, {"do": "replan", "confirm": boxes})
    assert again.url == Plan.objects.get(replaces=plan).get_absolute_url()
