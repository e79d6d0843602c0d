import pytest

from access.accounts import set_enabled
from access.administration import add_token
from access.caller import Caller
from access.refusals import Conflict, Forbidden
from audit.trail import SYSTEM
from notifications.delivery import deliver_due
from notifications.models import Delivery
from notifications.routes import add_route
from recovery.batches.queries import approvals_of, batches_awaiting_approval
from recovery.batches.running import advance
from recovery.deciding_batches import approve_batch, cancel_batch, reject_batch
from recovery.plans.authority import lapsed_grants
from recovery.plans.lifecycle import go_stale
from recovery.policy import set_policy
from tests.access.people import person

pytestmark = pytest.mark.portable


def approve(caller, rows):
    return approve_batch(caller=caller, batch=rows.batch, digest=rows.batch.digest)


def test_a_disabled_approver_does_not_count(row_batch, admin, approver):
    set_policy(caller=admin, cluster="prod", approvals=2, break_glass=False)
    rows, leaver = row_batch(2), person("leaver", "approver */*")
    approve(leaver, rows)
    set_enabled(actor=SYSTEM, user=leaver.user, enabled=False)
    assert approvals_of(rows.batch) == []
    assert approve(approver, rows).state == "proposed"
    assert approve(admin, rows).state == "running"
    assert [lapsed_grants(plan) for plan in rows.plans] == [[], []]


def test_a_running_batch_waits_for_another_approver_if_its_own_is_disabled(
    row_batch, admin, approver
):
    approve(approver, rows := row_batch(3))
    set_enabled(actor=SYSTEM, user=approver.user, enabled=False)
    rows.end(0)
    assert (rows.state, rows.states) == ("proposed", ["succeeded", "proposed", "proposed"])
    approve(admin, rows)
    rows.end(1), rows.end(2)
    assert rows.state == "succeeded"


def test_a_stale_batch_gives_the_real_reason(row_batch):
    rows = row_batch(1)
    go_stale(rows.plans[0], ["sam may no longer propose this plan."])
    advance(rows.batch.pk)
    assert rows.state == "stale"
    assert "sam may no longer propose" in rows.batch.error


def test_whoever_made_a_bots_token_cannot_approve_its_batch(row_batch, admin, approver):
    bot = person("ci", "operator */*", bot=True)
    token, _ = add_token(caller=admin, name="pipeline", user="ci")
    rows = row_batch(1, caller=Caller.of(bot.user, token=token))
    assert not batches_awaiting_approval(admin)
    with pytest.raises(Forbidden, match="You made the token"):
        approve(admin, rows)
    assert approve(approver, rows).state == "running"


def test_what_an_open_batch_already_does_is_not_proposed_again(row_batch, operator):
    first = row_batch(2)
    with pytest.raises(Conflict, match=f"Batch {first.batch.pk} already does this"):
        row_batch(2)
    assert [plan.namespace for plan in row_batch(3).plans] == ["team-2"]
    assert len(row_batch(2, direction="back").plans) == 2
    cancel_batch(caller=operator, batch=first.batch, reason="no")
    assert len(row_batch(2).plans) == 2


@pytest.mark.parametrize(
    ("end", "event"), [(cancel_batch, "cancelled"), (reject_batch, "rejected")]
)
def test_those_who_were_asked_hear_of_the_end(row_batch, approver, receiver, end, event):
    add_route(caller=None, name="ops", kind="webhook", url=receiver.url, events=["plan.proposed"])
    end(caller=approver, batch=row_batch(2).batch, reason="wrong chart")
    assert deliver_due() == 2
    assert receiver.received[1].json["type"] == f"batch.{event}"
    assert "by approver: wrong chart" in receiver.received[1].json["text"]


def test_an_undelivered_message_holds_back_only_its_own_batch(row_batch, operator, receiver):
    add_route(caller=None, name="ops", kind="webhook", url=receiver.url)
    stuck = row_batch("prod/shop/a")
    receiver.answers.append((500, {}))
    assert deliver_due() == 0
    cancel_batch(caller=operator, batch=stuck.batch, reason="no")
    later = row_batch("prod/shop/b")
    assert deliver_due() == 1
    assert Delivery.objects.get(state="sent").notification.data["batch"] == later.batch.pk


def test_a_batch_from_a_filtered_triage_keeps_to_the_filter(client, operator, release_row):
    same = {"chart": "web", "chart_version": "2.0.0", "cause": "immutable", "failure": "selector"}
    for cluster in ("prod", "staging"):
        for namespace in ("a", "b"):
            release_row("web", cluster=cluster, namespace=namespace, **same)
    client.force_login(operator.user)
    link = "/batches/new/?cluster=staging&amp;like=staging%2Fa%2Fweb"
    assert link in client.get("/?cluster=staging").text
    form = client.get(link.replace("&amp;", "&")).context
    assert {each.ref for each in form["releases"]} == {"staging/a/web", "staging/b/web"}
