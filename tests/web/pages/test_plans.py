"""The list of plans and batches, and what a plan's page offers, from the database alone."""

import pytest
from django.utils import timezone

from recovery.batches.models import Batch
from recovery.batches.shapes import sort_into_shapes
from releases.helm.history import RECOVERY_PREFIX
from releases.models import Release


@pytest.mark.portable
def test_plans_and_batches_are_one_list_with_three_views(client, approver, operator, plan_row):
    first, member = plan_row("cart", state="rejected"), plan_row("web")
    fields = {"direction": "back", "canary": 1, "at_once": 1, "requested": 1, "state": "proposed"}
    batch = Batch.objects.create(proposer=operator.user, reason="Bad image", **fields)
    batch.members.create(position=1, cluster="prod", namespace="shop", name="web", plan=member)
    last = plan_row("db")
    client.force_login(approver.user)
    for path, rows in {
        "/plans/": [last, batch, first],
        "/approvals/": [last, batch],
        "/batches/": [batch],
        "/plans/?q=shop/web": [batch, member],
        "/plans/?q=image": [batch],
        "/plans/?q=rejected": [first],
        "/plans/?state=rejected": [first],
    }.items():
        assert client.get(path).context["rows"] == rows, path


def test_a_viewer_is_offered_nothing_that_takes_an_operator(client, viewer, operator, release_row):
    release_row("a"), release_row("b")
    offers = {
        "/": "Propose a batch",
        "/batches/": "Propose a batch",
        "/batches/new/": "Propose the batch",
        "/releases/prod/shop/a/": 'id="change-values"',
    }
    for caller in (viewer, operator):
        client.force_login(caller.user)
        for path, words in offers.items():
            assert (words in client.get(path).text) == (caller is operator), path


def test_a_plan_that_has_ended_offers_only_what_can_be_done(
    client, operator, release_row, plan_row
):
    release = release_row(revision=9, last_good_revision=9, condition="down")
    plan = plan_row(state="failed", revision=9, candidate="expired")
    written = f"{RECOVERY_PREFIX}{plan.pk} failed"
    release.revisions.create(number=9, description=written, payload=b"")
    client.force_login(operator.user)

    def offered():
        page = client.get(plan.get_absolute_url()).text
        offers = ("Undo this plan", "Plan again", "Go back to", "Check the candidate")
        return [each for each in offers if each in page]

    assert offered() == ["Undo this plan", "Plan again"]
    release.revisions.create(number=10, succeeded=True, payload=b"")
    Release.objects.update(revision=10)
    assert offered() == ["Go back to"]


def test_a_controller_is_named_only_while_it_is_paused(client, viewer, release_row, plan_row):
    release_row("app", "healthy")
    path = plan_row(state="succeeded", revision=2).get_absolute_url()
    client.force_login(viewer.user)
    assert "resume" not in client.get(path).text.lower()
    Release.objects.update(paused_at=timezone.now(), paused_controller="Flux")
    assert "Flux is still paused. Resume it" in client.get(path).text


def test_a_plan_says_why_the_one_before_was_rejected_and_each_risk_once(client, viewer, plan_row):
    plan_row(state="rejected", error="Rejected by ada: Not during the sale.")
    plan_row("other", state="rejected", error="Rejected by ada: Another release.")
    plan = plan_row(impact={"warnings": ["It stops."], "downtime": ["It stops."], "data": []})
    client.force_login(viewer.user)
    page = client.get(plan.get_absolute_url()).text
    assert "Not during the sale." in page
    assert (page.count("It stops."), "Data at risk" in page) == (1, False)


def test_generated_pod_names_are_no_difference_between_plans(plan_row):
    pods = [
        "web-7d9c6b5f4-x2x7q, web-7d9c6b5f4-zzzzz",
        "web-66f8d7c9b8-4kq9m, web-66f8d7c9b8-b2c4d",
        "web-66f8d7c9b8-4kq9m",
    ]
    plans = [plan_row(impact={"restarts": [f"Replaced: the pods {it} of web."]}) for it in pods]
    assert [len(differences) for _, _, differences in sort_into_shapes(plans)] == [0, 0, 1]
