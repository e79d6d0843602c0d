import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from access.models import Bot
from access.refusals import BadInput, Conflict, Forbidden, NotFound
from audit.models import Entry
from notifications.models import Notification
from recovery import deciding, sweeper
from recovery.deciding import approve_plan, cancel_plan, powers_over, reject_plan
from recovery.execution.errors import LeaseLost
from recovery.execution.lease import Lease
from recovery.models import Plan, Policy, State
from recovery.plans.lifecycle import transition
from recovery.plans.queries import awaiting_approval, find_plan
from recovery.policy import freeze, set_policy, thaw


@pytest.fixture
def new_plan(operator):
    def make(by=operator, scopes=None, **fields):
        plan = Plan.objects.create(
            **{
                "cluster": "prod",
                "namespace": "shop",
                "name": "app",
                "digest": "d",
                "proposer": by.user,
                "proposer_name": by.actor.name,
                "expires_at": timezone.now() + timedelta(hours=1),
                **fields,
            }
        )
        for namespace, writes in (scopes or {"shop": True}).items():
            plan.scopes.create(namespace=namespace, writes=writes)
        return plan

    return make


@pytest.fixture
def woken(monkeypatch):
    sent = []
    for module in (deciding, sweeper):
        monkeypatch.setattr(module, "wake", sent.append)
    return sent


def approve(caller, plan, **options):
    return approve_plan(caller=caller, plan=plan, digest="d", **options)


def at_once(*calls):
    def run(call):
        try:
            return call()
        except Conflict:
            return None
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        return [result for result in pool.map(run, calls) if result]


def test_a_plan_moves_only_forward_or_back_for_approval(new_plan):
    moves = {
        "proposed": "queued rejected cancelled stale",
        "queued": "proposed running cancelled stale",
        "running": "succeeded failed cancelled stale",
    }
    for number, (start, end) in enumerate(itertools.product(State, State)):
        plan = new_plan(name=f"app-{number}", state=start)
        allowed = end in moves.get(start, "").split()
        assert transition(plan, end) == allowed
        assert Plan.objects.get(pk=plan.pk).state == (end if allowed else start)
        assert Entry.objects.filter(plan=str(plan.pk)).count() == allowed


def test_the_proposer_cannot_approve_whatever_their_role(new_plan, admin):
    with pytest.raises(Forbidden, match="another person"):
        approve(admin, new_plan(by=admin))


def test_an_approval_is_bound_to_the_digest(new_plan, approver):
    plan = new_plan()
    with pytest.raises(Conflict, match="digest"):
        approve_plan(caller=approver, plan=plan, digest="another")
    assert (approve(approver, plan).state, plan.approvals.count()) == ("queued", 1)


def test_a_policy_asks_for_that_many_different_people(new_plan, approver, admin):
    plan = new_plan()
    set_policy(caller=admin, cluster="prod", approvals=2, break_glass=True)

    assert approve(approver, plan).state == "proposed"
    with pytest.raises(Forbidden, match="another approver"):
        approve(approver, plan)
    assert (list(awaiting_approval(approver)), list(awaiting_approval(admin))) == ([], [plan])
    assert approve(admin, plan).state == "queued"


def test_break_glass_needs_an_admin_a_reason_and_the_policys_leave(new_plan, admin, approver):
    with pytest.raises(Forbidden, match="Only an admin"):
        approve(approver, new_plan(by=approver), break_glass=True, reason="alone")
    plan = new_plan(by=admin)
    with pytest.raises(BadInput, match="reason"):
        approve(admin, plan, break_glass=True)
    set_policy(caller=admin, cluster="prod", approvals=2, break_glass=False)
    with pytest.raises(Forbidden, match="allows no break-glass"):
        approve(admin, plan, break_glass=True, reason="alone")
    set_policy(caller=admin, cluster="prod", approvals=2, break_glass=True)

    assert approve(admin, plan, break_glass=True, reason="alone").state == "queued"
    detail = Entry.objects.get(action="plan.approved").detail
    assert (detail["break_glass"], detail["reason"]) == (True, "alone")


def test_a_break_glass_approval_stops_counting_when_the_policy_forbids_it(new_plan, admin, client):
    plan = approve(admin, new_plan(by=admin), break_glass=True, reason="alone")
    client.force_login(admin.user)

    set_policy(caller=admin, cluster="prod", approvals=1, break_glass=False)

    assert ">0 of 1<" in client.get(plan.get_absolute_url()).text


@pytest.mark.portable
def test_a_raised_policy_sends_a_queued_plan_back_for_approval(new_plan, approver, admin):
    plan = approve(approver, new_plan())

    set_policy(caller=admin, cluster="prod", approvals=2, break_glass=True)

    plan.refresh_from_db()
    assert (plan.state, plan.approvals_needed, Lease(plan.pk).claim()) == ("proposed", 2, None)
    assert Notification.objects.filter(event="plan.proposed").count() == 1
    assert approve(admin, plan).state == "queued"


def test_the_policy_is_checked_again_as_a_plan_starts(new_plan, approver):
    plan = approve(approver, new_plan())
    Policy.objects.create(cluster="prod", approvals=2)

    assert Lease(plan.pk).claim() is None
    plan.refresh_from_db()
    assert (plan.state, plan.approvals_needed) == ("proposed", 2)


def test_break_glass_stands_in_for_more_approvals_until_it_is_turned_off(new_plan, admin, approver):
    plan = approve(admin, new_plan(by=admin), break_glass=True, reason="alone")

    for allowed, state in [(True, "queued"), (False, "proposed")]:
        set_policy(caller=admin, cluster="prod", approvals=2, break_glass=allowed)
        plan.refresh_from_db()
        assert plan.state == state
    # The proposer's own approval is not one of the two.
    assert approve(approver, plan).state == "proposed"


def test_a_bot_alone_may_freeze_but_loosens_nothing(new_caller):
    bot = new_caller("chat-bot", "admin")
    Bot.objects.create(user=bot.user)

    freeze(caller=bot, reason="an incident")

    with pytest.raises(Forbidden, match="only for a person"):
        thaw(caller=bot)
    with pytest.raises(Forbidden, match="only for a person"):
        set_policy(caller=bot, cluster="prod", approvals=1, break_glass=True)


def test_a_plan_that_writes_bindings_needs_an_admin(new_plan, approver, admin):
    plan = new_plan(needs_admin=True)

    assert not powers_over(approver, plan).approve
    assert list(awaiting_approval(approver)) == []
    with pytest.raises(Forbidden, match="an admin must"):
        approve(approver, plan)
    assert approve(admin, plan).state == "queued"


@pytest.mark.parametrize("beyond", ["billing", ""])
def test_a_plan_that_reaches_beyond_a_grant_is_neither_seen_nor_approved(
    new_plan, new_caller, beyond
):
    local = new_caller("shop-admin", "admin", namespace="shop")
    inside, outside = new_plan(), new_plan(scopes={"shop": True, beyond: True})

    assert list(awaiting_approval(local)) == [inside]
    with pytest.raises(NotFound):
        find_plan(local, outside.pk)
    for decide in (reject_plan, cancel_plan):
        with pytest.raises(Forbidden):
            decide(caller=local, plan=outside, reason="no")
    with pytest.raises(Forbidden):
        approve(local, outside)


def test_an_expired_plan_goes_stale(new_plan, approver):
    first, second = (new_plan(expires_at=timezone.now()) for _ in range(2))

    with pytest.raises(Conflict, match="expired"):
        approve(approver, first)
    sweeper.sweep()

    assert {find_plan(approver, each.pk).state for each in (first, second)} == {"stale"}


def test_a_rejected_plan_stays_rejected(new_plan, approver, admin):
    plan = reject_plan(caller=approver, plan=new_plan(), reason="wrong target")

    assert plan.error == "Rejected by approver: wrong target"
    with pytest.raises(Conflict):
        approve(admin, plan)
    with pytest.raises(Conflict):
        cancel_plan(caller=admin, plan=plan, reason="too late")


@pytest.mark.portable
@pytest.mark.django_db(transaction=True)
def test_two_approvals_at_once_queue_the_plan_once(new_plan, approver, admin, woken):
    pk = new_plan().pk

    won = at_once(*(lambda c=c: approve(c, find_plan(c, pk)) for c in (approver, admin)))

    assert (len(won), woken, Entry.objects.filter(action="plan.queued").count()) == (1, [pk], 1)


@pytest.mark.portable
@pytest.mark.django_db(transaction=True)
def test_one_plan_at_a_time_is_queued_for_a_release(new_plan, approver, woken):
    plans = [new_plan() for _ in range(4)]

    won = at_once(*(lambda plan=plan: approve(approver, plan) for plan in plans))

    assert woken == [plan.pk for plan in won]
    assert sorted(Plan.objects.values_list("state", flat=True)) == [*["proposed"] * 3, "queued"]
    assert Entry.objects.filter(action="plan.approved").count() == 1


@pytest.mark.portable
@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("state", ["queued", "running"])
def test_one_of_many_workers_gets_a_plan(new_plan, state):
    plan = new_plan(state=state, lease_until=timezone.now())

    assert len(at_once(*(Lease(plan.pk).claim for _ in range(6)))) == 1


@pytest.mark.portable
def test_a_lease_passes_on_only_when_it_has_run_out_and_then_fences_its_old_holder(new_plan):
    plan = new_plan(state="queued")
    first, second = Lease(plan.pk), Lease(plan.pk)
    assert (bool(first.claim()), second.claim()) == (True, None)

    Plan.objects.update(lease_until=timezone.now())

    assert second.claim()
    with pytest.raises(LeaseLost):
        first.renew()
    assert not transition(Plan.objects.get(), State.FAILED, only_if=first.is_mine)


@pytest.mark.portable
def test_the_sweeper_wakes_lost_and_deserted_plans_but_starts_none_in_a_freeze(
    new_plan, admin, woken
):
    past, future = (timezone.now() + timedelta(minutes=each) for each in (-1, 1))
    lost = new_plan(name="lost", state="queued", woken_at=past)
    deserted = new_plan(name="deserted", state="running", woken_at=past, lease_until=past)
    new_plan(name="fresh", state="queued", woken_at=future)
    new_plan(name="held", state="running", woken_at=past, lease_until=future)

    sweeper.sweep()
    assert sorted(woken) == [lost.pk, deserted.pk]

    Plan.objects.update(woken_at=past)
    freeze(caller=admin, reason="an incident")
    sweeper.sweep()
    assert woken[2:] == [deserted.pk]


def test_the_sweeper_wakes_a_plan_that_does_not_start_ever_less_often(new_plan, woken, monkeypatch):
    start = timezone.now()
    plan = new_plan(state="queued", woken_at=start)
    plan.approvals.create(approver_name="approver", at=start)
    sent_at = []

    for second in range(200):
        monkeypatch.setattr(
            timezone, "now", lambda second=second: start + timedelta(seconds=second)
        )
        sweeper.sweep()
        sent_at += [second] * (len(woken) - len(sent_at))

    assert sent_at == [3, 6, 12, 24, 48, 96, 156]
