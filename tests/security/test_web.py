import os
import subprocess
import sys

import pytest
import requests
from django.test import Client

from access.addresses import client_address
from tests.access.people import PASSWORD, person
from tests.support.stack import ROOT, status_of
from web.rates.counting import current_counter

pytestmark = pytest.mark.django_db


@pytest.fixture
def no_counts():
    current_counter().shared.reset()


@pytest.mark.parametrize("path", ["/signin/", "/audit/", "/nowhere/", "/api/v1/releases/"])
def test_answers_carry_a_strict_policy_and_stay_out_of_caches(client, path):
    headers = client.get(path).headers
    policy = dict(part.split(" ", 1) for part in headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'"}
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "no-store" in headers["Cache-Control"]


def test_signing_in_needs_the_forms_own_token():
    person("user")
    form = {"username": "user", "password": PASSWORD}
    assert Client(enforce_csrf_checks=True).post("/signin/", form).status_code == 403


def test_an_unknown_host_name_is_told_which_setting_to_change(client):
    page = client.get("/signin/", headers={"Host": "rebound.invalid"})
    assert page.status_code == 400
    assert "REFLOAT_PUBLIC_URL" in page.text


@pytest.mark.parametrize("path", ["/signin/", "/api/v1/plans/"])
def test_an_oversized_body_is_refused_unread(client, path):
    answer = client.post(path, CONTENT_LENGTH=str(2**31))
    assert answer.status_code == 413
    assert "MiB" in answer.text


def test_pages_are_limited_by_user(client, settings, no_counts):
    settings.REFLOAT_PAGE_RATE_LIMIT = 3
    client.force_login(person("eager").user)
    answers = [client.get("/tokens/") for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert 1 <= int(answers[-1]["Retry-After"]) <= 60
    client.force_login(person("other").user)
    assert client.get("/tokens/").status_code == 200


def test_failed_sign_ins_are_limited_by_address_and_good_ones_are_not(settings, no_counts):
    settings.REFLOAT_SIGNIN_RATE_LIMIT = 2
    person("user")

    def attempt(name, **request):
        form = {"username": name, "password": PASSWORD}
        return Client().post("/signin/", form, **request).status_code

    assert [attempt("user") for _ in range(4)] == [302] * 4
    guesses = [attempt(f"guess-{n}", HTTP_X_FORWARDED_FOR=f"127.0.1.{n}") for n in range(3)]
    assert guesses == [200, 200, 429]
    assert attempt("user", REMOTE_ADDR="127.0.0.2") == 302


@pytest.mark.parametrize(
    ("peer", "forwarded", "address"),
    [
        ("192.0.2.9", "198.51.100.1", "192.0.2.9"),
        ("127.0.0.1", "", "127.0.0.1"),
        ("127.0.0.1", "198.51.100.1", "198.51.100.1"),
        ("127.0.0.1", "203.0.113.66, 198.51.100.1, 127.0.0.2", "198.51.100.1"),
        ("::ffff:127.0.0.1", "198.51.100.1:4711", "198.51.100.1"),
        ("127.0.0.1", "[2001:db8::1]:4711", "2001:db8::1"),
        ("127.0.0.1", "2001:db8::1%<b>", "2001:db8::1"),
        ("127.0.0.1", "198.51.100.1, nonsense", "127.0.0.1"),
    ],
)
def test_only_a_trusted_proxy_says_where_a_request_came_from(
    rf, settings, peer, forwarded, address
):
    settings.REFLOAT_TRUSTED_PROXIES = ["127.0.0.0/8"]
    assert client_address(rf.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)) == address


@pytest.mark.parametrize(
    ("count", "peer", "forwarded", "address"),
    [
        (0, "10.1.0.5", "192.168.0.7", "10.1.0.5"),
        (1, "10.1.0.5", "192.168.0.7", "192.168.0.7"),
        (1, "100.64.0.5", "10.9.9.9, 192.168.0.7", "192.168.0.7"),
        (2, "10.1.0.5", "10.9.9.9, 192.168.0.7, 10.2.0.1", "192.168.0.7"),
        (2, "10.1.0.5", "192.168.0.7", "192.168.0.7"),
        (1, "10.1.0.5", "", "10.1.0.5"),
        (1, "93.184.215.14", "192.168.0.7", "93.184.215.14"),
    ],
)
def test_behind_an_ingress_only_what_the_proxies_added_is_believed(
    rf, settings, count, peer, forwarded, address
):
    settings.REFLOAT_PROXY_COUNT = count
    assert client_address(rf.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)) == address


def test_one_setting_makes_it_fit_to_run_behind_tls(new_stack):
    stack = new_stack(env={"REFLOAT_PUBLIC_URL": "https://Refloat.example.com:443/"})
    stack.start("web")
    assert "no issues" in stack.run("check", "--deploy", "--fail-level", "WARNING").stdout

    host = {"Host": "refloat.example.com"}
    assert status_of(f"{stack.url}/signin/", headers=host) == 301
    with requests.Session() as session:
        session.trust_env = False
        headers = host | {"X-Forwarded-Proto": "https"}
        page = session.get(f"{stack.url}/signin/", headers=headers, allow_redirects=False)
    assert page.status_code == 200
    assert "max-age=31536000" in page.headers["Strict-Transport-Security"]
    assert page.headers["Set-Cookie"].strip().startswith("__Host-")
    assert "Secure" in page.headers["Set-Cookie"]


@pytest.mark.slow
def test_loading_the_settings_creates_no_file(tmp_path):
    env = {"REFLOAT_DATA_DIR": str(tmp_path / "data"), "PATH": os.environ["PATH"]}
    command = [sys.executable, "-m", "refloat", "token", "--help"]
    subprocess.run(command, env=env, cwd=ROOT, check=True, capture_output=True)
    assert list(tmp_path.iterdir()) == []
