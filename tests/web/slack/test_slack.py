import json
from urllib.parse import urlencode

import pytest
import requests
from django.core.cache import cache
from django.utils import timezone

from access.accounts import set_enabled
from audit.models import Entry
from audit.trail import SYSTEM
from recovery.models import Plan
from refloat.sandbox.cases import CASES
from refloat.sandbox.waiting import wait_for
from releases.models import Release
from tests.support.api import Api
from tests.support.slack import FORM, SECRET, Slack, buttons, valid, words
from web.slack import deferred
from web.slack.models import DeferredCommand
from web.slack.views import WORKING, Acknowledgement


@pytest.fixture
def plan(release_row, plan_row):
    release_row(summary="<!channel> it broke")
    return plan_row(summary="Recreate Deployment web")


@pytest.mark.parametrize("path", ["commands", "interactions"])
@pytest.mark.parametrize("wrong", [{"secret": "another"}, {"age": 310}, {"age": -310}])
def test_a_wrong_signature_or_date_is_refused(slack, path, wrong):
    assert slack.post(path, *slack.sign({"text": "list"}, **wrong)).status_code == 401


def test_a_wrong_secret_is_named_in_the_log_which_a_stranger_cannot_flood(slack, caplog):
    cache.clear()
    for _ in range(3):
        slack.post("commands", *slack.sign({"text": "list"}, secret="another"))
    assert caplog.text.count("Check REFLOAT_SLACK_SIGNING_SECRET") == 1


def test_an_altered_unsigned_or_repeated_request_is_refused(slack, settings):
    body, headers = slack.sign({"user_id": "UVIEWER", "text": "list"}, age=280)
    odd = {"X-Slack-Request-Timestamp": "²", "X-Slack-Signature": "é"}
    attempts = [(body + "x", headers), (body, {}), (body, odd), (body, headers), (body, headers)]
    assert [slack.post("commands", *it).status_code for it in attempts] == [401, 401, 401, 200, 401]
    settings.REFLOAT_SLACK_SIGNING_SECRET = ""
    assert slack.post("commands", body, headers).status_code == 404


def test_each_person_sees_what_their_grants_allow(slack, plan):
    answer = slack.command("UVIEWER", "list")
    assert answer["response_type"] == "ephemeral"
    assert "prod/shop/app is failed" in words(answer)
    assert "<!channel>" not in json.dumps(answer)
    assert f"Plan {plan.pk} for" in words(slack.command("UVIEWER", "show app"))
    assert "Recreate Deployment web" in words(slack.command("UVIEWER", "plans"))
    for text in ("list", "plans", "show prod/shop/app", f"show {plan.pk}"):
        assert "grants" in words(slack.command("UOUT", text))
        assert "slack:UNEW is not linked" in words(slack.command("UNEW", text))


def test_a_long_list_says_how_much_it_leaves_out(slack, release_row):
    for number in range(30):
        release_row(f"app-{number}", summary="x" * 400)
    assert "10 of 30" in words(slack.command("UVIEWER", "list shop"))


def test_an_unclear_command_gets_help(slack, release_row):
    release_row("my.app"), release_row("my.app", namespace="other")
    assert "Say which" in words(slack.command("UVIEWER", "show my.app"))
    assert "is failed" in words(slack.command("UVIEWER", "show shop/my\N{ONE DOT LEADER}app"))
    for text in ("", "help", "show", "approve 1"):
        assert "commands" in words(slack.command("UVIEWER", text))


@pytest.mark.parametrize("action", ["approve", "reject"])
def test_a_button_decides_only_for_an_approver_and_only_on_its_digest(slack, plan, action):
    button = buttons(slack.command("UVIEWER", f"show {plan.pk}"))[action]
    other_digest = {**button, "value": f"{plan.pk}:{'e' * 64}"}
    for user, pressed in [("UOPERATOR", button), ("UNEW", button), ("UAPPROVER", other_digest)]:
        refusal = slack.press(user, pressed)
        assert (refusal["response_type"], refusal["replace_original"]) == ("ephemeral", False)
    assert Plan.objects.get().state == "proposed"

    answer = slack.press("UAPPROVER", button)
    assert Plan.objects.get().state == {"approve": "queued", "reject": "rejected"}[action]
    assert answer["replace_original"]
    assert list(buttons(answer)) == ["open"]
    assert "so it cannot be" in words(slack.press("UAPPROVER", button))


def test_a_rejection_by_command_records_its_reason_person_and_carrier(slack, plan, approver):
    slack.command("UAPPROVER", f"reject {plan.pk} wait for R&amp;D")
    entry = Entry.objects.get(action="plan.rejected")
    assert (entry.actor, entry.via) == (approver.actor.name, "(slack)")
    assert entry.detail["reason"] == "wait for R&D"


@pytest.mark.parametrize("ending", ["queued", "rejected", "cancelled"])
def test_an_acknowledged_decision_outlives_the_server(slack, plan, receiver, monkeypatch, ending):
    shown = buttons(slack.command("UVIEWER", f"show {plan.pk}"))
    # A server that dies on sending the acknowledgement never closes it.
    monkeypatch.setattr(Acknowledgement, "close", lambda self: None)
    if ending == "cancelled":
        form = {"user_id": "UAPPROVER", "text": f"cancel {plan.pk} not now", **slack.envelope()}
        response = slack.post("commands", *slack.sign(form))
    else:
        response, _ = slack.click("UAPPROVER", shown["approve" if ending == "queued" else "reject"])
    assert (response.status_code, receiver.received) == (200, [])
    assert Plan.objects.get().state == ending


def test_an_unsigned_certificate_check_is_answered_and_does_nothing(slack, plan):
    form = {"user_id": "UAPPROVER", "text": f"reject {plan.pk} no", **slack.envelope()}
    response = slack.post("commands", urlencode(form | {"ssl_check": "1"}), {})
    assert (response.status_code, response.content) == (200, b"")
    assert slack.post("commands", urlencode(form | {"ssl_check": "0"}), {}).status_code == 401
    assert Plan.objects.get().state == "proposed"


@pytest.fixture
def accepted(slack, release_row, receiver):
    release_row()
    form = {"user_id": "UOPERATOR", "text": "back app because", **slack.envelope()}
    assert slack.post("commands", *slack.sign(form)).json()["text"] == WORKING
    assert not receiver.received
    return DeferredCommand.objects.get()


@pytest.mark.portable
def test_a_stored_command_runs_once_and_its_answer_is_sent_until_slack_takes_it(accepted, receiver):
    receiver.answers = [(503, {})]
    deferred.run_deferred(accepted)
    deferred.run_deferred(accepted)
    assert len(receiver.received) == 1
    # Run again, it would now say that there is no such release.
    Release.objects.all().delete()
    deferred.run_deferred(DeferredCommand.objects.get())
    assert ["no good revision" in words(post.json) for post in receiver.received] == [True, True]
    assert not DeferredCommand.objects.exists()


def test_a_stored_command_has_the_rights_of_when_it_runs(accepted, receiver, operator):
    set_enabled(actor=SYSTEM, user=operator.user, enabled=False)
    deferred.run_deferred(accepted)
    assert "not linked to an active" in words(receiver.received[0].json)


def test_a_command_that_nobody_waits_for_any_more_does_not_run(accepted, receiver):
    accepted.created_at = timezone.now() - deferred.EXPIRY
    deferred.run_deferred(accepted)
    assert (receiver.received, DeferredCommand.objects.count()) == ([], 0)


def test_an_answer_goes_only_to_slack(slack, plan, new_receiver):
    elsewhere = new_receiver()
    button = buttons(slack.command("UVIEWER", f"show {plan.pk}"))["approve"]
    response, _ = slack.click("UAPPROVER", button, response_url=f"{elsewhere.url}/")
    assert response.status_code == 400
    assert not elsewhere.received
    assert Plan.objects.get().state == "proposed"


@pytest.mark.parametrize("payload", ["", "[]", "{", '{"type": "block_actions", "actions": []}'])
def test_a_malformed_interaction_is_a_400(slack, payload):
    assert slack.post("interactions", *slack.sign({"payload": payload})).status_code == 400


LINK = """
from django.contrib.auth.models import User
from access.identities import link_identity
from audit.trail import SYSTEM
for account, name in people.items():
    user = User.objects.get(username=name)
    link_identity(actor=SYSTEM, user=user, provider="slack", external_id=account)
"""


def test_a_whole_recovery_runs_from_slack(new_stack, app4, namespace, receiver, new_receiver):
    channel = new_receiver()
    env = {"REFLOAT_SLACK_SIGNING_SECRET": SECRET, "REFLOAT_SLACK_ORIGINS": receiver.url}
    stack = new_stack(namespaces=[app4.namespace], env=env)
    operator, approver = stack.user("operator"), stack.user("approver")
    stack.shell(LINK, people={"UOPERATOR": operator.username, "UAPPROVER": approver.username})
    admin = Api(stack.url, stack.token("admin"))
    stack.start("serve")
    admin.post("notifications/routes/", name="ops", kind="slack", url=channel.url)
    wait_for(lambda: admin.get("clusters/")["results"][0]["synced_at"])

    def post(path, body, headers):
        url = f"{stack.url}/chat/slack/{path}/"
        return requests.post(url, body, headers={**headers, "Content-Type": FORM}, timeout=60)

    def posted(count):
        return valid(wait_for(lambda: channel.received[count - 1 :], 180)[0].json)

    slack = Slack(post, receiver)
    CASES["deployment-selector"](app4)
    assert f"{app4.namespace}/{app4.name}" in words(posted(1))
    assert "awaits approval" in words(slack.command("UOPERATOR", f"finish {app4.name} Go on"))
    approve = buttons(posted(2))["approve"]

    # The acknowledgement comes although the answer cannot be delivered yet.
    receiver.open.clear()
    assert slack.click("UAPPROVER", approve)[0].status_code == 200
    assert "Slack did not take" not in stack.logs
    receiver.open.set()

    assert "Recovery finished" in words(posted(3))
    assert app4.statuses()[-1] == "deployed"
    [entry] = admin.every("audit/", action="plan.approved")
    assert (entry["actor"], entry["via"]) == (approver.username, "(slack)")
    assert len(channel.received) == 3
