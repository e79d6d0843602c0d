"""A plan ends as it said, or says that it did not."""

import pytest

from access.refusals import Conflict
from recovery.plans.notices import plan_facts
from recovery.proposing import replan
from refloat.sandbox.objects import config_map, deployment, service
from tests.recovery.desk import BLOCKER

RECORD = "/secrets/sh.helm.release.v1.app.v3"


def test_an_object_and_pods_that_are_not_as_shown_lead_the_result(release, after_write):
    app = release.app
    release.breaks([deployment("web"), BLOCKER[0]], [deployment("web"), BLOCKER[1]])
    (pod,) = app.uids("pods")

    def meddle():
        app.patch("configmap", "lock", {"metadata": {"labels": {"by": "a-hand"}}})
        app.delete("pod", pod)
        app.wait_ready()

    after_write("PUT", RECORD, meddle)
    plan = release.attempt()

    changed, replaced = plan.outcome["deviations"]
    assert changed.startswith("ConfigMap lock is not as the plan showed it: metadata.labels.by was")
    assert replaced == f"Pods of Deployment web were replaced unannounced: {pod}."
    assert plan_facts(plan)[1] == f"Not as planned: {changed}"
    assert "a-hand" not in changed


def test_a_plan_that_leaves_the_release_down_has_failed(release, after_write, monkeypatch, client):
    monkeypatch.setattr("recovery.execution.observing.SETTLE_SECONDS", 1)
    app, web = release.app, [deployment("web"), service("web"), config_map("a")]
    release.breaks([*web, BLOCKER[0]], [*web, BLOCKER[1]])
    after_write("PUT", RECORD, lambda: app.delete("deployment", "web"))

    plan = release.attempt()

    assert (plan.state, app.statuses()[-1]) == ("failed", "deployed")
    assert plan.error.startswith("Not recovered: revision 3 is deployed, but the release is down.")
    assert (
        "The plan said that the release would be serving, but it is down."
        in plan.outcome["deviations"]
    )
    client.force_login(release.approver.user)
    page = client.get(plan.get_absolute_url()).text
    assert page.index("Not as planned") < page.index("Not recovered")
    assert ("Undo this plan" in page, "Plan again" in page) == (True, False)
    with pytest.raises(Conflict, match="would change nothing"):
        replan(caller=release.proposer, plan=plan)
