"""Refloat as its users run it: real processes, with their own data folder and environment."""

import itertools
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import requests

from refloat.sandbox import programs
from refloat.sandbox.processes import TETHER, free_ports
from refloat.sandbox.waiting import wait_for

ROOT = Path(__file__).parents[2]
STUCK_AFTER = 5
PATIENCE = 120

DEFAULTS = {
    "REFLOAT_STUCK_AFTER": str(STUCK_AFTER),
    "REFLOAT_WEB_PROCESSES": "1",
    "REFLOAT_API_RATE_LIMIT": "0",
    "REFLOAT_PAGE_RATE_LIMIT": "0",
    "REFLOAT_SIGNIN_RATE_LIMIT": "0",
}

# Runs each line of JSON that it is sent as Python, and answers with that code's `result`.
CONSOLE = """
import json, os, sys, traceback
answers, sys.stdout = sys.stdout, sys.stderr
import django; django.setup()
from django.db import close_old_connections
from refloat.database import migrate; migrate()
for line in sys.stdin:
    code, names = json.loads(line)
    try:
        close_old_connections()
        exec(code, names)
        answer = {"result": names.get("result")}
    except Exception:
        answer = {"error": traceback.format_exc()}
    print(json.dumps(answer, default=str), file=answers, flush=True)
"""

# Unlike `refloat migrate`, it ties the database to no keys.
MAKE_TABLES = """
import django; django.setup()
from refloat.database import apply_migrations; apply_migrations()
django.db.connection.close()
"""

NEW_ACCOUNT = """
from django.contrib.auth.models import User
from access.grants import give_grant
from access.tokens import issue_token
from audit.trail import SYSTEM

user = User.objects.create_user(username, password=password)
if role:
    give_grant(actor=SYSTEM, user=user, role=role, namespace=namespace or "*")
result = issue_token(actor=SYSTEM, user=user, name="test")[1]
"""

ADD_CLUSTER = """
from audit.trail import SYSTEM
from releases.clusters import add_cluster

result = add_cluster(actor=SYSTEM, **options).name
"""


@dataclass(frozen=True)
class Account:
    username: str
    password: str | None
    token: str


class Process:
    """One `refloat` process. It cannot outlive the tests."""

    def __init__(self, command, *, env, log, url=None, cwd=None):
        self.command, self.env, self.log, self.url = command, env, log, url
        self.cwd = cwd or log.parent
        self._spawn()

    def _spawn(self):
        with self.log.open("ab") as output:
            self._offset = output.tell()
            self._popen = subprocess.Popen(
                ["/bin/sh", "-c", TETHER, "sh", *self.command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=self.env,
                cwd=self.cwd,
                start_new_session=True,
            )

    @property
    def pid(self):
        return self._popen.pid

    @property
    def running(self):
        return self._popen.poll() is None

    @property
    def output(self):
        """What it has printed since its latest start."""
        return self.log.read_bytes()[self._offset :].decode(errors="replace")

    def wait_until_ready(self):
        def ready():
            if self.url is None and " is ready." in self.output:
                return True
            assert self.running, f"It ended with {self._popen.returncode}:\n{self.output}"
            return self.url is not None and status_of(f"{self.url}/healthz") == 200

        try:
            wait_for(ready, PATIENCE)
        except TimeoutError:
            pytest.fail(f"It did not become ready:\n{self.output}")
        return self

    def wait(self, timeout=PATIENCE):
        """Waits until it ends, and returns its status."""
        return self._popen.wait(timeout)

    def send(self, number):
        self._popen.send_signal(number)

    def kill(self):
        """SIGKILL, to this process alone."""
        self.send(signal.SIGKILL)
        self.wait()

    def pause(self):
        self.send(signal.SIGSTOP)

    def resume(self):
        self.send(signal.SIGCONT)

    def stop(self):
        """SIGTERM; returns its status."""
        self.send(signal.SIGTERM)
        return self.wait()

    def restart(self):
        """Kills it if it still runs, and starts it again as it was started."""
        self.close()
        self._spawn()
        return self.wait_until_ready()

    def close(self):
        """Ends it and all that it started."""
        if not self._popen.stdin.closed:
            # The tether keeps the group, and so its number, alive until the pipe closes.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
            self._popen.stdin.close()
        self._popen.wait()


class Stack:
    """One installation of Refloat. Nothing runs until it is started.

    Unless it is `pristine`, its SQLite database has its tables already, which saves seconds.
    """

    def __init__(self, folder, *, kubeconfig=None, env=None, pristine=False):
        self.folder = folder
        self.data_dir = folder / "data"
        self.cluster = None
        self.url = f"http://127.0.0.1:{free_ports(1)[0]}"
        self.processes = []
        self.env = {
            **{name: value for name, value in os.environ.items() if _is_inherited(name)},
            **DEFAULTS,
            "PYTHONPATH": str(ROOT),
            "DJANGO_SETTINGS_MODULE": "refloat.settings",
            "KUBECONFIG": str(kubeconfig or folder / "no-kubeconfig"),
            "REFLOAT_DATA_DIR": str(self.data_dir),
            "REFLOAT_HELM": str(programs.helm(4)) if kubeconfig else "no-helm",
            **{name: str(value) for name, value in (env or {}).items()},
        }
        self._tokens = {}
        self._console = None
        self._console_lock = threading.Lock()
        folder.mkdir(parents=True, exist_ok=True)
        if not (pristine or self.env.get("REFLOAT_DATABASE_URL")):
            self.data_dir.mkdir(mode=0o700)
            (database := self.data_dir / "db.sqlite3").touch(mode=0o600)
            database.write_bytes(_empty_tables())

    def start(self, role, *arguments, env=None, prelude="", wait=True):
        """Starts serve, web, mirror or worker. `prelude` is Python that it runs first.

        The first web server takes `self.url`; each Process has its own `.url`.
        """
        url = None
        if role in ("serve", "web"):
            taken = any(each.url == self.url and each.running for each in self.processes)
            url = f"http://127.0.0.1:{free_ports(1)[0]}" if taken else self.url
            arguments = ("--bind", url.removeprefix("http://"), *arguments)
        launch = ["-m", "refloat"]
        if prelude:
            lines = ["import django; django.setup()", prelude, "import refloat.__main__"]
            launch = ["-c", "\n".join(lines)]
        process = Process(
            [sys.executable, *launch, role, *arguments],
            env=self._environment(env),
            log=self.folder / f"{len(self.processes)}-{role}.log",
            url=url,
        )
        self.processes.append(process)
        return process.wait_until_ready() if wait else process

    def start_all(self, *roles):
        """Starts these side by side (by default web, mirror and worker), and returns them."""
        started = [self.start(role, wait=False) for role in roles or ("web", "mirror", "worker")]
        return [process.wait_until_ready() for process in started]

    def run(self, *arguments, env=None, input=None, check=True):
        """Runs a `refloat` command to its end."""
        done = subprocess.run(
            [sys.executable, "-m", "refloat", *map(str, arguments)],
            env=self._environment(env),
            cwd=self.folder,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done

    def shell(self, code, **names):
        """Runs Python on this stack's database, and returns its `result`. Quick after the first."""
        with self._console_lock:
            if self._console is None:
                with (self.folder / "console.txt").open("ab") as errors:
                    self._console = subprocess.Popen(
                        [sys.executable, "-c", CONSOLE],
                        env=self.env,
                        cwd=self.folder,
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        stderr=errors,
                        text=True,
                    )
            print(json.dumps([code, names], default=str), file=self._console.stdin, flush=True)
            line = self._console.stdout.readline()
        assert line, (self.folder / "console.txt").read_text()
        answer = json.loads(line)
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def add_cluster(self, **options):
        """Takes the options of `releases.clusters.add_cluster`, and returns the cluster's name."""
        name = self.shell(ADD_CLUSTER, options=options)
        self.cluster = self.cluster or name
        return name

    def user(self, role, namespace=None):
        """A new person with a password and a token. Role None gives no grant."""
        return self._account(role, namespace, password=secrets.token_urlsafe(16))

    def token(self, role, namespace=None):
        """The token of a person with that grant; the same person each time."""
        if (role, namespace) not in self._tokens:
            self._tokens[role, namespace] = self._account(role, namespace, password=None).token
        return self._tokens[role, namespace]

    @property
    def logs(self):
        """All that its processes have printed."""
        return "".join(each.log.read_text(errors="replace") for each in self.processes)

    def close(self):
        for process in self.processes:
            process.close()
        if self._console:
            self._console.kill()
            self._console.communicate()

    def _account(self, role, namespace, password):
        username = f"{role or 'outsider'}-{secrets.token_hex(3)}"
        token = self.shell(
            NEW_ACCOUNT, username=username, password=password, role=role, namespace=namespace
        )
        return Account(username, password, token)

    def _environment(self, changes):
        return {**self.env, **{name: str(value) for name, value in (changes or {}).items()}}


@cache
def _empty_tables():
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder), pristine=True)
        stack.data_dir.mkdir()
        subprocess.run([sys.executable, "-c", MAKE_TABLES], env=stack.env, check=True)
        return (stack.data_dir / "db.sqlite3").read_bytes()


def _is_inherited(name):
    if name == "PYTHONDONTWRITEBYTECODE":
        return False  # compiling anew would double the time that each process takes to start
    return not name.startswith("REFLOAT_") or name.startswith("REFLOAT_SANDBOX")


def status_of(url, **options):
    """The status of a GET, or None if nothing answers."""
    with requests.Session() as session:
        session.trust_env = False
        try:
            return session.get(url, timeout=10, allow_redirects=False, **options).status_code
        except requests.RequestException:
            return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        fixtures = set(getattr(item, "fixturenames", ()))
        if fixtures & {"stack", "new_stack"}:
            item.add_marker(pytest.mark.slow)
        if "new_stack" in fixtures and fixtures & {"namespace", "new_namespace"}:
            item.add_marker(pytest.mark.cluster)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        values = getattr(item, "funcargs", None) or {}
        stacks = [each for each in values.values() if isinstance(each, Stack)]
        for each in {*stacks, *getattr(values.get("new_stack"), "made", ())}:
            for process in each.processes:
                tail = process.log.read_text(errors="replace")[-5000:]
                report.sections.append((f"End of {process.log}", tail))
    return report


@pytest.fixture(scope="module")
def stack(sandbox, tmp_path_factory):
    """A running `refloat serve` on the whole sandbox, shared by the tests of one file.

    It mirrors every other test's releases too, so keeping it costs more than starting it again.
    """
    shared = Stack(tmp_path_factory.mktemp("stack"), kubeconfig=sandbox.kubeconfig)
    try:
        shared.start("serve")
        shared.cluster = sandbox.name
        yield shared
    finally:
        shared.close()


@pytest.fixture
def new_stack(request, tmp_path):
    """new_stack(namespaces=[...]): a Stack of this test's own, with nothing running yet.

    With `namespaces`, the cluster of `kubeconfig` (by default the sandbox) is added, restricted
    to those. With neither, it has no cluster. `production` means PostgreSQL and Valkey.
    """
    numbers = itertools.count()

    def create(*, namespaces=None, kubeconfig=None, env=None, production=False, pristine=False):
        if namespaces is not None and kubeconfig is None:
            kubeconfig = request.getfixturevalue("sandbox").kubeconfig
        servers = {}
        if production:
            servers["REFLOAT_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
            servers["REFLOAT_BROKER_URL"] = request.getfixturevalue("valkey").new_database()
        folder = tmp_path / f"stack-{next(numbers)}"
        made = Stack(folder, kubeconfig=kubeconfig, env=servers | (env or {}), pristine=pristine)
        create.made.append(made)
        if namespaces is not None:
            made.add_cluster(kubeconfig=str(kubeconfig), namespaces=list(namespaces))
        return made

    create.made = []
    yield create
    for each in create.made:
        each.close()
