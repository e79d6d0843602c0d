"""Who may decide on a batch, and what follows, with plans that are only rows."""

from datetime import timedelta

import pytest
from django.db import DataError, connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from access.refusals import BadInput, Conflict, Forbidden, NotFound
from audit.trail import SYSTEM
from notifications.models import Notification
from notifications.routes import add_route
from recovery.batches import planning
from recovery.batches.models import Batch, Member
from recovery.batches.overview import overview_of
from recovery.batches.queries import batches_awaiting_approval, find_batch, is_in_failed_batch
from recovery.batches.running import close_approved_batches
from recovery.batches.tasks import sweep_batches
from recovery.choices.edits.edit import Edit
from recovery.deciding import approve_plan, cancel_plan, powers_over, reject_plan
from recovery.deciding_batches import approve_batch, cancel_batch, decisions_on, reject_batch
from recovery.execution.lease import Lease
from recovery.models import Plan
from recovery.plans.lifecycle import transition
from recovery.plans.queries import awaiting_approval
from recovery.policy import freeze, set_policy, thaw
from recovery.proposing_batches import propose_batch
from recovery.sweeper import sweep
from releases.models import Release
from tests.access.people import person

pytestmark = pytest.mark.portable

WAITING = "proposed"


def approve(caller, rows, **more):
    return approve_batch(caller=caller, batch=rows.batch, digest=rows.batch.digest, **more)


def test_the_canary_runs_alone_and_then_a_few_at_a_time(row_batch, approver, receiver):
    add_route(caller=None, name="all", kind="webhook", url=receiver.url)
    rows = row_batch(4, at_once=2)
    sweep(), sweep_batches()
    assert (rows.state, rows.states) == ("proposed", [WAITING] * 4)
    approve(approver, rows)
    assert (rows.state, rows.states) == ("running", ["queued", *[WAITING] * 3])
    rows.end(0)
    assert rows.states == ["succeeded", "queued", "queued", WAITING]
    rows.end(2, "stale")
    rows.end(1), rows.end(3)
    assert rows.state == "partial"
    proposed, ended = Notification.objects.all()
    assert (proposed.event, ended.event) == ("batch.proposed", "batch.partial")
    assert "3 succeeded, 1 stale" in ended.text
    assert "Not run: prod/team-2/app" in ended.text


def test_the_first_failure_stops_all_that_has_not_started(row_batch, approver):
    rows = row_batch(5, canary=0, at_once=4)
    approve(approver, rows)
    failing, writing, checking, queued, _ = rows.plans
    for plan in (failing, writing, checking):
        transition(plan, "running")
    writing.steps.create(position=1, operation="patch", started_at=timezone.now())
    transition(failing, "failed", error="No luck.")
    assert Lease(queued.pk).claim(is_in_failed_batch) is None
    sweep_batches()
    assert rows.states == ["failed", "running", "running", "cancelled", "cancelled"]
    assert [bool(plan.cancel_requested) for plan in rows.plans[1:3]] == [False, True]
    rows.end(2, "cancelled")
    assert rows.state == "running"
    rows.end(1)
    assert (rows.state, "team-0/app failed. No luck." in rows.batch.error) == ("failed", True)
    assert "team-0" not in rows.plans[4].error


def test_a_canary_that_does_not_serve_stops_the_batch(row_batch, approver):
    rows = row_batch(2)
    approve(approver, rows)
    rows.end(0, observed="down")
    assert (rows.state, rows.states) == ("failed", ["succeeded", "cancelled"])


def test_a_plan_of_a_batch_is_not_approved_by_itself(row_batch, admin, approver):
    rows = row_batch(3, caller=admin)
    first, second, _ = rows.plans
    for caller, more in ((approver, {}), (admin, {"break_glass": True, "reason": "Alone."})):
        with pytest.raises(Conflict, match=f"batch {rows.batch.pk}"):
            approve_plan(caller=caller, plan=first, digest=first.digest, **more)
        assert not powers_over(caller, first).approve
        assert not powers_over(caller, first).break_glass
    assert not awaiting_approval(approver).exists()
    reject_plan(caller=approver, plan=first, reason="Not mine.")
    approve(approver, rows)
    assert rows.states == ["rejected", "queued", WAITING]
    cancel_plan(caller=admin, plan=second, reason="Nor mine.")
    sweep_batches()
    assert rows.states == ["rejected", "cancelled", "queued"]


def test_an_approval_must_be_allowed_for_every_plan(row_batch, operator, approver, admin):
    rows = row_batch("prod/shop/app", "prod/blog/roles")
    partial = person("partial", "viewer */*", "admin prod/blog")
    bot = person("bot", "admin */*", bot=True)
    for caller in (operator, partial, approver, bot):
        with pytest.raises(Forbidden):
            approve(caller, rows)
        assert not decisions_on(caller, rows.batch).approve
        assert not batches_awaiting_approval(caller).exists()
    with pytest.raises(Conflict, match="digest"):
        approve_batch(caller=admin, batch=rows.batch, digest=rows.plans[0].digest)
    for decide in (reject_batch, cancel_batch):
        with pytest.raises(Forbidden):
            decide(caller=partial, batch=rows.batch, reason="No.")
    assert not any(plan.approvals.exists() for plan in rows.plans)
    assert list(batches_awaiting_approval(admin)) == [rows.batch]
    assert approve(admin, rows).state == "running"


def test_the_strictest_cluster_decides_when_it_starts(row_batch, approver, admin):
    set_policy(caller=admin, cluster="prod", approvals=2, break_glass=False)
    rows = row_batch("staging/shop/app", "prod/shop/app")
    assert (approve(approver, rows).state, rows.states) == ("proposed", [WAITING] * 2)
    with pytest.raises(Forbidden, match="You have approved"):
        approve(approver, rows)
    assert approve(admin, rows).state == "running"

    own = row_batch("staging/blog/app", "prod/blog/app", caller=admin)
    with pytest.raises(Forbidden, match="no break-glass"):
        approve(admin, own, break_glass=True, reason="Alone.")
    own = row_batch("staging/blog/other", caller=admin)
    assert approve(admin, own, break_glass=True, reason="Alone.").state == "running"


@pytest.mark.parametrize("queued_first", [False, True])
def test_a_raised_policy_sends_it_back_for_approval(row_batch, approver, admin, queued_first):
    rows = row_batch(2)
    approve(approver, rows)
    transition(rows.plans[0], "running")
    if queued_first:
        rows.end(0)
    set_policy(caller=admin, cluster="prod", approvals=2, break_glass=True)
    sweep_batches() if queued_first else rows.end(0)
    assert (rows.state, rows.states) == ("proposed", ["succeeded", WAITING])
    assert (approve(admin, rows).state, rows.states) == ("running", ["succeeded", "queued"])


def test_a_plan_that_missed_an_approval_while_it_was_queued_gets_it(row_batch, approver, admin):
    rows = row_batch(2)
    approve(approver, rows)
    # As when another cluster's policy is raised while the first plan is queued.
    Batch.objects.update(state="proposed")
    approve(admin, rows)
    set_policy(caller=admin, cluster="prod", approvals=2, break_glass=True)
    sweep_batches()
    assert (rows.state, rows.states) == ("proposed", [WAITING] * 2)
    assert approve(admin, rows).state == "running"
    assert [plan.approvals.count() for plan in rows.plans] == [2, 2]


def test_nobody_approves_a_batch_in_which_no_plan_waits(row_batch, approver, admin, viewer):
    rows = row_batch(3, canary=0, at_once=2)
    approve(approver, rows)
    for plan in rows.plans[:2]:
        transition(plan, "running")
    set_policy(caller=admin, cluster="prod", approvals=2, break_glass=True)
    rows.end(0)
    cancel_plan(caller=admin, plan=rows.plans[2], reason="Not this one.")
    assert rows.state == "proposed"
    assert not decisions_on(viewer, rows.batch).approve
    with pytest.raises(Conflict, match="No plan"):
        approve(viewer, rows)


def test_a_plan_that_the_database_refuses_is_left_out(row_batch, operator, monkeypatch):
    store = planning._propose

    def refuse_the_first(batch, member, join):
        if member.position == 1:
            raise DataError
        store(batch, member, join)

    monkeypatch.setattr(planning, "_propose", refuse_the_first)
    rows = row_batch(2)
    assert (rows.state, rows.states) == ("proposed", [WAITING])
    assert "database refused" in overview_of(operator, rows.batch).left_out[0].left_out


def test_it_obeys_the_freeze(row_batch, approver, admin):
    rows = row_batch(2)
    freeze(caller=admin, reason="Holidays.")
    assert (approve(approver, rows).state, rows.states) == ("queued", [WAITING] * 2)
    thaw(caller=admin)
    sweep_batches()
    assert rows.states == ["queued", WAITING]


def test_it_waits_for_another_plan_on_the_same_release(row_batch, approver, plan_row):
    rows, other = row_batch("prod/shop/app", "prod/blog/app"), plan_row(state="running")
    approve(approver, rows)
    assert rows.states == [WAITING] * 2
    transition(other, "failed")
    sweep_batches()
    assert rows.states == ["queued", WAITING]


def test_each_way_of_ending_early(row_batch, operator, approver):
    rejected, expired, cancelled, restored = (row_batch(f"a/{n}/x", f"a/{n}/y") for n in "abcd")
    reject_batch(caller=approver, batch=rejected.batch, reason="No.")
    assert (rejected.state, rejected.states) == ("rejected", ["rejected"] * 2)

    Plan.objects.filter(namespace="b").update(expires_at=timezone.now())
    sweep()
    with pytest.raises(Conflict) as refusal:
        approve(approver, expired)
    assert (refusal.value.code, expired.state) == ("stale", "stale")

    approve(approver, cancelled)
    transition(cancelled.plans[0], "running")
    cancel_batch(caller=operator, batch=cancelled.batch, reason="Stop.")
    assert (cancelled.state, cancelled.states) == ("running", ["running", "cancelled"])
    assert "Stop." in cancelled.plans[0].cancel_requested
    cancelled.end(0, "cancelled", revision=3)
    assert cancelled.state == "cancelled"
    with pytest.raises(Conflict):
        cancel_batch(caller=operator, batch=cancelled.batch, reason="Again.")

    approve(approver, restored)
    close_approved_batches(actor=SYSTEM, reason="Restored.")
    assert (restored.state, restored.states) == ("cancelled", ["cancelled"] * 2)


def test_planning_is_cancelled_or_taken_over_without_a_second_plan(row_batch, operator, approver):
    rows = row_batch(2, planned=False)
    with pytest.raises(Conflict, match="planning"):
        approve(approver, rows)
    slow = planning._claim(rows.batch)
    planning.plan_some(rows.batch.pk)
    assert (rows.state, len(rows.plans)) == ("planning", 1)
    Member.objects.update(claimed_until=timezone.now() - timedelta(seconds=1))
    planning.plan_some(rows.batch.pk)
    planning._plan_or_leave_out(rows.batch, slow)
    assert (rows.state, Plan.objects.count()) == ("proposed", 2)

    rows = row_batch(2, planned=False, direction="back")
    slow = planning._claim(rows.batch)
    cancel_batch(caller=operator, batch=rows.batch, reason="Wrong ones.")
    planning._plan_or_leave_out(rows.batch, slow)
    assert (rows.state, Plan.objects.count()) == ("cancelled", 2)


def test_grants_decide_what_is_left_out_and_who_sees_it(row_batch, viewer, outsider):
    proposer = person("proposer", "operator prod/shop", "operator prod/blog", "viewer prod/wiki")
    rows = row_batch(*(f"prod/{it}/app" for it in ("shop", "blog", "wiki", "hr")), caller=proposer)
    wiki, hr = overview_of(proposer, rows.batch).left_out
    assert ("operator role" in wiki.left_out, "no such release" in hr.left_out) == (True, True)
    both = person("both", "viewer prod/shop", "viewer prod/blog")
    assert overview_of(both, find_batch(both, rows.batch.pk)).left_out == []
    for caller in (outsider, person("one", "admin prod/shop")):
        with pytest.raises(NotFound):
            find_batch(caller, rows.batch.pk)
    for caller, refusal in ((viewer, Forbidden), (outsider, NotFound)):
        with pytest.raises(refusal):
            propose_batch(caller=caller, releases=["prod/shop/app"], reason="a test")


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"releases": [f"a/b/{number}" for number in range(501)]}, "1 to 500"),
        ({"releases": []}, "1 to 500"),
        ({"releases": ["shop/app"]}, "CLUSTER/NAMESPACE/NAME"),
        ({"releases": ["a/b/c\0"]}, "CLUSTER/NAMESPACE/NAME"),
        ({"at_once": 0}, "at once"),
        ({"canary": -1}, "canaries"),
        ({"direction": "up"}, "finish, back"),
        ({"edits": [Edit("Job/a", "spec.x")] * 1000}, "edits"),
        ({"timeout": 0}, "seconds"),
    ],
)
def test_a_bad_request_is_refused(operator, request_, words):
    with pytest.raises(BadInput, match=words):
        propose_batch(caller=operator, **{"releases": ["a/b/c"], "reason": "r", **request_})


def test_watching_a_batch_costs_the_same_queries_at_any_size(row_batch, approver):
    def queries(rows):
        with CaptureQueriesContext(connection) as asked:
            overview_of(approver, rows.batch), decisions_on(approver, rows.batch)
        return len(asked)

    small, large = row_batch(2), row_batch(20)
    queries(small)
    assert queries(small) == queries(large)


def test_a_batch_does_not_go_on_past_a_canary_with_a_new_alert(row_batch, approver):
    rows = row_batch(3, at_once=1)
    approve_batch(caller=approver, batch=rows.batch, digest=rows.batch.digest)
    canary = Release.objects.get(namespace="team-0")
    fields = {"cluster": canary.cluster, "since": timezone.now()}
    canary.alerts.create(name="Old", fingerprint="1", **fields)
    started = timezone.now()
    canary.alerts.create(name="Errors", fingerprint="2", **fields)

    rows.end(0, started_at=started)

    assert (rows.state, rows.states[1:]) == ("failed", ["cancelled"] * 2)
    assert "the alert Errors has fired since" in rows.batch.error
