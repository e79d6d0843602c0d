import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, get_commands
from kombu import Connection

from refloat import cli
from refloat.processes.address import Address
from refloat.settings import runtime
from refloat.settings.environment import env


def refused(stack, *arguments, **env):
    done = stack.run(*arguments, env=env, check=False)
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return done.stderr


def test_help_lists_exactly_the_commands_that_exist():
    own = {name for name, app in get_commands().items() if app.split(".")[0] in cli.PACKAGES}
    assert own == {name for name, listed in cli.COMMANDS.items() if not listed.source}
    for name in cli.COMMANDS:
        assert cli.refloat.get_command(None, name).name == name


@pytest.mark.parametrize("words", [["--help"], ["list", "--help"], ["help", "propose"]])
def test_the_help_and_the_client_load_neither_django_nor_kubernetes(words):
    command = [sys.executable, "-X", "importtime", "-m", "refloat", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout.startswith("Usage: refloat")
    assert imported & {"click", "django", "kubernetes"} == {"click"}


def test_help_and_version_leave_no_data_behind(new_stack):
    stack = new_stack(pristine=True)
    assert "serve" in stack.run("--help", env={"REFLOAT_LOG_FORMAT": "wrong"}).stdout
    assert stack.run("--version").stdout.startswith("refloat ")
    assert "--bind" in stack.run("serve", "--help").stdout
    assert not stack.data_dir.exists()


def test_mistakes_are_explained_without_a_traceback(new_stack, tmp_path):
    stack = new_stack(pristine=True)
    (tmp_path / "file").touch()
    assert "Did you mean `serve`?" in refused(stack, "server")
    assert "REFLOAT_STUCK_AFTER must be" in refused(stack, "serve", REFLOAT_STUCK_AFTER="15m")
    assert "REFLOAT_DATA_DIR" in refused(stack, "migrate", REFLOAT_DATA_DIR=tmp_path / "file")
    assert "OIDC_ISSUER must" in refused(stack, "serve", REFLOAT_OIDC_ISSUER="https://[issuer]")
    assert "refloat: gone: No such file" in refused(stack, "restore", "gone")
    with socket.create_server(("127.0.0.1", 0)) as busy:
        for command in ("serve", "demo"):
            assert "port is in use" in refused(stack, command, "--bind", Address.of(busy))


def test_a_database_that_is_down_is_named_without_its_password(new_stack):
    with Address("127.0.0.1", 0).claim() as closed:
        url = f"postgres://refloat:canary-password@{Address.of(closed)}/refloat"
        message = refused(new_stack(), "migrate", REFLOAT_DATABASE_URL=url)
    assert "The database cannot be used" in message
    assert "canary-password" not in message


def test_first_commands_may_race_and_print_only_their_answer(new_stack):
    stack = new_stack(pristine=True)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda user: stack.run("token", user, "--role", "viewer"), "abc"))
    assert [(len(done.stdout.split()), done.stderr) for done in runs] == [(1, "")] * 3
    stack.run("audit", "verify")


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("8000", "http://127.0.0.1:8000"),
        (":8000", "http://127.0.0.1:8000"),
        ("localhost:80", "http://localhost:80"),
        ("0.0.0.0:8000", "http://127.0.0.1:8000"),
        ("[::]:8000", "http://[::1]:8000"),
    ],
)
def test_an_address_is_read(text, url):
    assert Address.parse(text).url == url


@pytest.mark.parametrize("text", ["", "localhost", "a:b", ":70000", "::1:80", "http://a:80", ":-1"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(CommandError, match="HOST:PORT"):
        Address.parse(text)


@pytest.mark.parametrize(
    ("value", "read"),
    [
        ("soon", env.int),
        ("-1", env.int),
        ("1.5", env.int),
        ("0", lambda name: env.positive(name, default=1)),
        ("xml", lambda name: env.choice(name, "text", "json")),
        ("{", env.json),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, value, read):
    monkeypatch.setenv("REFLOAT_X", value)
    with pytest.raises(ImproperlyConfigured, match="REFLOAT_X must"):
        read("REFLOAT_X")


def test_a_setting_is_literal_may_be_empty_and_may_come_from_a_file(monkeypatch, tmp_path):
    monkeypatch.setenv("REFLOAT_X", "$HOME")
    assert env.str("REFLOAT_X") == "$HOME"
    monkeypatch.setenv("REFLOAT_X", "a, b, ")
    assert env.list("REFLOAT_X") == ["a", "b"]
    monkeypatch.setenv("REFLOAT_X", "")
    assert env.int("REFLOAT_X", default=3) == 3
    (tmp_path / "x").write_text("7\n")
    monkeypatch.setenv("REFLOAT_X_FILE", str(tmp_path / "x"))
    assert env.int("REFLOAT_X") == 7


@pytest.mark.parametrize(
    ("read", "url"),
    [
        (runtime._database, "mysql://user:canary@db/refloat"),
        (runtime._database, "postgres://user:canary@db:port/refloat"),
        (runtime._database, "postgres://user:canary@db"),
        (runtime._database, "sqlite://:memory:"),
        (runtime._broker, "amqp://user:canary@broker"),
        (runtime._broker, "redis://:canary/x@broker/0"),
        (runtime._broker, "redis://:12/canary@broker/0"),
        (runtime._broker, "valkey://:canary@broker/refloat"),
    ],
)
def test_a_bad_url_is_named_and_not_repeated(read, url):
    with pytest.raises(ImproperlyConfigured, match=r"REFLOAT_\w+_URL") as raised:
        read(url)
    assert "canary" not in str(raised.value)


def test_a_brokers_certificate_is_verified():
    connection = Connection(runtime._broker("valkeys://broker.invalid/0"))
    assert connection.ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
