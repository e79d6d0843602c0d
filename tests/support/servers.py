"""Real PostgreSQL and Valkey on loopback, from conda-forge."""

import itertools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from refloat.sandbox import programs
from refloat.sandbox.processes import TETHER, Child, free_ports
from refloat.sandbox.waiting import wait_for

POSTGRES = "postgresql==17.10"
VALKEY = "valkey-server==9.1.0"


class Postgres:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_ports(1)[0]
        self.password = secrets.token_hex(12)
        self._numbers = itertools.count()
        self._as_user = {}
        parent = None
        (folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            # PostgreSQL refuses root, and another user cannot reach root's cache.
            nobody = pwd.getpwnam("nobody")
            self._as_user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            parent = _reachable_cache()
        self.bin = programs.prefix(POSTGRES, parent=parent) / "bin"
        options = "--pgdata=data --username=refloat --pwfile=password --auth=scram-sha-256"
        options += " --encoding=UTF8 --no-locale --no-sync"
        done = subprocess.run(
            [self.bin / "initdb", *options.split()],
            cwd=folder,
            capture_output=True,
            text=True,
            **self._as_user,
        )
        assert done.returncode == 0, done.stderr
        self.start()

    def start(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -F -c unix_socket_directories="
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", TETHER, "sh", self.bin / "postgres", *options.split()],
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._as_user,
            )
        wait_for(self._answers, what="PostgreSQL")

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(60)
        self._process.stdin.close()

    def url(self, database):
        return f"postgres://refloat:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        import psycopg

        name = f"refloat_{next(self._numbers)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def _answers(self):
        assert self._process.poll() is None, (self.folder / "log").read_text()
        command = [self.bin / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(self.port)]
        return subprocess.run(command).returncode == 0


def _reachable_cache():
    folder = Path(tempfile.gettempdir(), "refloat-test-programs")
    folder.mkdir(exist_ok=True)
    assert folder.lstat().st_uid == 0, f"{folder} belongs to another user; remove it."
    folder.chmod(0o755)
    return folder


class Valkey:
    def __init__(self, folder):
        self.folder = folder
        self.port = free_ports(1)[0]
        self.password = secrets.token_hex(12)
        self._numbers = itertools.count()
        self.start()

    def start(self):
        options = f"--bind 127.0.0.1 --port {self.port} --requirepass {self.password}"
        command = [programs.program("valkey-server", VALKEY), *options.split()]
        command += ["--dir", self.folder, "--databases", "256", "--save", ""]
        log = self.folder / "log"
        log.unlink(missing_ok=True)
        self._child = Child(command, log=log)
        wait_for(lambda: "Ready to accept" in log.read_text(), what="Valkey")

    def stop(self):
        """Whatever it held is lost."""
        self._child.kill()

    def new_database(self):
        return f"valkey://:{self.password}@127.0.0.1:{self.port}/{next(self._numbers)}"


@pytest.fixture(scope="session")
def postgres():
    # Not under pytest's own folder, which only its owner can enter.
    folder = Path(tempfile.mkdtemp(prefix="refloat-postgres-"))
    try:
        server = Postgres(folder)
        yield server
        server.stop()
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def valkey(tmp_path_factory):
    server = Valkey(tmp_path_factory.mktemp("valkey"))
    yield server
    server.stop()
