import io
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import call_command
from django.urls import reverse

from access.accounts import create_user, password_link, set_enabled, set_membership
from access.administration import add_token
from access.caller import Caller
from access.identities import link_identity
from access.tokens import issue_token
from audit.trail import SYSTEM
from tests.access.people import bearer, person

pytestmark = pytest.mark.django_db


def works(client, headers):
    return client.get("/api/v1/releases/", headers=headers).status_code == 200


def test_a_password_reset_ends_the_tokens_made_before_the_link_and_until_its_use(client):
    sam = person("sam", "viewer */*")
    before = bearer(sam)
    link = password_link(actor=SYSTEM, user=sam.user, base_url="http://testserver")
    meanwhile = bearer(sam)
    assert (works(client, before), works(client, meanwhile)) == (False, True)
    chosen = dict.fromkeys(("new_password1", "new_password2"), "another long phrase")
    assert client.post(link, chosen).status_code == 302
    assert not works(client, meanwhile)


def test_a_first_password_is_no_reset():
    user = create_user(actor=SYSTEM, name="new")
    issue_token(actor=SYSTEM, user=user, name="from the host")
    password_link(actor=SYSTEM, user=user, base_url="http://testserver")
    assert user.tokens.get().state == "active"


def test_a_disabled_accounts_page_shows_what_enable_gives_back(client, admin):
    sam = person("sam", "approver prod/payments")
    set_enabled(actor=SYSTEM, user=sam.user, enabled=False)
    client.force_login(admin.user)
    page = client.get(reverse("account", args=["sam"])).text
    assert "Suspended grants" in page
    assert "<code>payments</code>" in page


def test_the_host_can_end_a_group_and_a_chat_identity():
    sam = person("sam")
    set_membership(actor=SYSTEM, user=sam.user, group="ops", member=True)
    link_identity(actor=SYSTEM, user=sam.user, provider="slack", external_id="U1")
    for words in (("leave", "sam", "ops"), ("unlink", "sam", "slack:U1")):
        call_command("user", *words, stdout=io.StringIO())
    assert (list(sam.groups), sam.user.chat_identities.count()) == ([], 0)


def test_a_token_stands_for_its_maker_only_while_the_bot_acts_by_itself(admin):
    bot, sam = person("ci", bot=True), person("sam")
    token, _ = add_token(caller=admin, name="chat", user="ci", may_delegate=True)
    assert Caller.of(bot.user, token=token).token_maker_id == admin.user.pk
    assert Caller.of(sam.user, via="ci", token=token).token_maker_id is None


def test_the_maker_of_an_older_token_is_taken_from_the_audit_trail(admin):
    bot = person("ci", bot=True)
    issue_token(actor=admin.actor, user=bot.user, name="by an admin")
    issue_token(actor=SYSTEM, user=bot.user, name="from the host")
    import_module("access.migrations.0004_makers_of_older_tokens").from_the_audit_trail(apps, None)
    makers = dict(bot.user.tokens.values_list("name", "maker"))
    assert makers == {"by an admin": admin.user.pk, "from the host": None}
