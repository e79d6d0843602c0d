import io
from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.db.models import F
from django.test import Client

from access.accounts import demo_accounts, first_admin_link
from access.caller import Caller
from access.refusals import BadInput
from audit.models import Entry
from tests.access.people import PASSWORD, actions, person

pytestmark = pytest.mark.django_db
NEW = "another long phrase"


def sign_in(client, name="user", password=PASSWORD, *, address="127.0.0.1", **more):
    form = {"username": name, "password": password, **more}
    return client.post("/signin/", form, REMOTE_ADDR=address)


def choose(client, link, password=NEW):
    return client.post(link, {"new_password1": password, "new_password2": password})


def user_command(*arguments):
    call_command("user", *arguments, stdout=(out := io.StringIO()))
    return out.getvalue().strip()


def lock_out(client):
    spellings = ["user", "USER", " user ", "\uff55ser", "User"]
    return [
        sign_in(client, name, "a wrong guess", address=f"127.0.0.{number + 2}").status_code
        for number, name in enumerate(spellings)
    ]


def test_the_first_admin_chooses_a_password_through_a_link_that_works_once(client):
    first_admin_link("http://testserver")
    name, link = first_admin_link("http://testserver")
    assert not User.objects.get().has_usable_password()
    assert "too short" in choose(client, link, "short").text

    assert choose(client, link).url == "/"
    assert Caller.of(get_user(client)).is_admin
    assert choose(Client(), link, "somebody else's phrase").status_code == 400
    assert first_admin_link() is None
    assert sign_in(Client(), name, NEW).url == "/"


def test_an_existing_account_called_admin_is_not_promoted():
    call_command("token", "admin", "--role", "viewer", stdout=io.StringIO())
    assert first_admin_link()[0] == "admin-2"
    assert not Caller.of(User.objects.get(username="admin")).is_admin


def test_the_demo_has_two_people_and_new_passwords_each_time():
    earlier, accounts = demo_accounts(), demo_accounts()
    assert [sign_in(Client(), *account).status_code for account in accounts] == [302, 302]
    assert sign_in(Client(), *earlier[0]).status_code == 200


@pytest.mark.parametrize("code", ["", "1", "1.x-y", "999.abc-def", "9" * 30 + ".a-b", "².a"])
def test_a_made_up_link_opens_nothing(client, code):
    first_admin_link()
    assert client.get("/password/choose/", {"code": code}).status_code == 400


def test_five_wrong_passwords_lock_the_account_whatever_the_address_or_spelling(client):
    person("user"), person("other")
    assert lock_out(client) == [200, 200, 200, 200, 429]
    refused = sign_in(client)
    assert "locked for 15 minutes" in refused.text
    assert get_user(client).is_anonymous
    assert actions("user") == ["user.signin_failed"] * 4 + ["user.locked_out"]
    assert "wrong guess" not in str(list(AccessAttempt.objects.values()))
    assert sign_in(Client(), "other").url == "/"

    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert sign_in(client).url == "/"


def test_an_unknown_name_is_answered_like_a_known_one(client):
    assert lock_out(client) == [200, 200, 200, 200, 429]
    assert not Entry.objects.exists()


def test_the_command_line_is_the_way_back_in(client):
    person("user")
    lock_out(client)
    choose(Client(), user_command("password", "user"))
    assert sign_in(client, password=NEW).url == "/"


@pytest.mark.parametrize("bind", ["9000", "0.0.0.0:9000", "[::]:9000", "localhost:9000"])
def test_a_link_names_a_host_that_refloat_answers_to(settings, bind):
    settings.REFLOAT_BIND = bind
    assert user_command("add", "user").startswith("http://localhost:9000/password/")


def test_a_bot_gets_no_password():
    person("bot", bot=True)
    with pytest.raises(BadInput, match="bot account"):
        user_command("password", "bot")


def test_disabling_an_account_ends_its_session(client):
    choose(client, user_command("add", "user", "--role", "viewer"))
    assert client.get("/audit/").status_code == 200
    user_command("disable", "user")
    assert client.get("/audit/").status_code == 302
    assert sign_in(client, password=NEW).status_code == 200


def test_enabling_an_account_again_does_not_revive_its_sessions(client):
    person("user"), person("other")
    sign_in(client), sign_in(other := Client(), "other")
    user_command("disable", "user")
    user_command("enable", "user")
    assert (client.get("/audit/").status_code, other.get("/audit/").status_code) == (302, 200)


def test_changing_the_password_signs_other_browsers_out(client):
    person("user")
    sign_in(client), sign_in(other := Client())
    client.post(
        "/password/", {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW}
    )
    assert (client.get("/audit/").status_code, other.get("/audit/").status_code) == (200, 302)


@pytest.mark.parametrize(
    ("then", "lands"),
    [
        ("/audit/?plan=1", "/audit/?plan=1"),
        ("https://elsewhere.invalid/", "/"),
        ("//elsewhere.invalid/", "/"),
        ("/\\elsewhere.invalid/", "/"),
        ("javascript:alert(1)", "/"),
        ("/audit/\r\nSet-Cookie: a=b", "/audit/%0D%0ASet-Cookie:%20a=b"),
    ],
)
def test_signing_in_leads_only_to_refloats_own_pages(client, then, lands):
    person("user")
    assert sign_in(client, next=then).url == lands


def test_signing_in_and_out_is_on_the_record(client):
    person("user")
    sign_in(client)
    assert client.get("/signout/").status_code == 405
    client.post("/signout/")
    assert list(Entry.objects.values_list("action", "actor", "address")) == [
        ("user.signed_out", "user", "127.0.0.1"),
        ("user.signed_in", "user", "127.0.0.1"),
    ]


def test_only_the_browsers_own_cookie_opens_its_session_and_only_until_sign_out(client):
    def opens(cookie):
        return Client(headers={"Cookie": f"sessionid={cookie}"}).get("/audit/").status_code == 200

    person("user")
    client.cookies["sessionid"] = planted = "p" * 32
    cookie = sign_in(client).cookies["sessionid"].value
    assert [opens(key) for key in (cookie, planted, Session.objects.get().pk)] == [
        True,
        False,
        False,
    ]
    client.post("/signout/")
    assert not opens(cookie)


def test_an_expired_sign_in_redirects_the_whole_page(client):
    htmx = {"HX-Request": "true", "HX-Current-URL": "http://testserver/audit/"}
    assert client.get("/tokens/", headers=htmx)["HX-Redirect"] == "/signin/?next=/audit/"
