"""A throwaway PostgreSQL on loopback, for the tests and the benchmark."""

import itertools
import os
import pwd
import secrets
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from refloat.sandbox import programs
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.processes import TETHER, free_ports
from refloat.sandbox.waiting import wait_for

PACKAGE = "postgresql==17.10"


@contextmanager
def postgres(*, durable: bool = True) -> Iterator["Postgres"]:
    """Without `durable` it never waits for the disk, which suits tests but not measurements."""
    with tempfile.TemporaryDirectory(prefix="refloat-postgres-") as folder:
        server = Postgres(Path(folder), durable=durable)
        server.start()
        try:
            yield server
        finally:
            server.stop()


class Postgres:
    def __init__(self, folder: Path, *, durable: bool) -> None:
        self.port = free_ports(1)[0]
        self.password = secrets.token_hex(12)
        self._log = folder / "log"
        self._durable = durable
        self._numbers = itertools.count()
        self._how: dict[str, Any] = {"cwd": folder}
        (folder / "password").write_text(self.password)
        if os.geteuid() == 0:
            # PostgreSQL refuses root.
            nobody = pwd.getpwnam("nobody")
            self._how |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder / "password", folder):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        self._bin = programs_folder() / "bin"
        options = "--pgdata=data --username=refloat --pwfile=password --auth=scram-sha-256"
        options += " --encoding=UTF8 --no-locale --no-sync"
        done = subprocess.run(
            [self._bin / "initdb", *options.split()], capture_output=True, text=True, **self._how
        )
        if done.returncode:
            raise SandboxError(f"PostgreSQL's initdb failed: {done.stderr}")

    def start(self) -> None:
        options = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories="
        options += f" -c fsync={self._durable}"
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", TETHER, "sh", self._bin / "postgres", *options.split()],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._how,
            )
        wait_for(self._answers, what="PostgreSQL")

    def stop(self) -> None:
        """Its data stays, for `start`."""
        self._process.send_signal(signal.SIGINT)
        self._process.wait(60)
        if self._process.stdin:
            self._process.stdin.close()

    def new_database(self) -> str:
        """The URL of an empty database."""
        name = f"refloat_{next(self._numbers)}"
        server = f"postgres://refloat:{self.password}@127.0.0.1:{self.port}"
        command = [self._bin / "psql", "-Xq", "-c", f"CREATE DATABASE {name}", f"{server}/postgres"]
        subprocess.run(list(map(str, command)), check=True)
        return f"{server}/{name}"

    def _answers(self) -> bool:
        if self._process.poll() is not None:
            raise SandboxError(f"PostgreSQL did not start: {self._log.read_text()}")
        options = ["-q", "-h", "127.0.0.1", "-p", str(self.port)]
        return subprocess.run([self._bin / "pg_isready", *options]).returncode == 0


def programs_folder() -> Path:
    """Root runs them as another user, who cannot reach root's cache."""
    return programs.prefix(PACKAGE, parent=_reachable_cache() if os.geteuid() == 0 else None)


def _reachable_cache() -> Path:
    folder = Path(tempfile.gettempdir(), "refloat-test-programs")
    folder.mkdir(exist_ok=True)
    if folder.lstat().st_uid != 0:
        raise SandboxError(f"{folder} belongs to another user. Remove it.")
    folder.chmod(0o755)
    return folder
