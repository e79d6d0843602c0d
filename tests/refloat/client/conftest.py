import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from access.tokens import issue_token
from audit.trail import SYSTEM
from refloat import cli
from refloat.client import progress


class Terminal:
    """One person's `refloat`, against a real server in the test's process."""

    def __init__(self, url, caller):
        token = issue_token(actor=SYSTEM, user=caller.user, name="test")[1]
        self.env = {"REFLOAT_URL": url, "REFLOAT_TOKEN": token}

    def __call__(self, *words, status=0, input=None, **env):
        words = [str(word) for word in words]
        done = CliRunner().invoke(
            cli.refloat, words, input=input, env=self.env | env, catch_exceptions=False
        )
        assert done.exit_code == status, done.output
        return done

    @property
    def environment(self):
        """For a process of its own, with `refloat` on the PATH."""
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        return {"PATH": path, "TERM": "xterm", **self.env}

    def on_a_screen(self, *words, typed=b"", **env):
        """The exit status and all that a real process wrote to a pseudo-terminal."""
        ours, theirs = pty.openpty()
        process = subprocess.Popen(
            ["refloat", *map(str, words)],
            env=self.environment | env,
            **dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        )
        os.close(theirs)
        os.write(ours, typed)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
        os.close(ours)
        return process.wait(), shown.decode()


@pytest.fixture
def terminal(live_server, transactional_db, monkeypatch):
    monkeypatch.setattr(progress, "POLL_SECONDS", 0.05)
    return lambda caller: Terminal(live_server.url, caller)


@pytest.fixture
def refloat(terminal, operator):
    return terminal(operator)


@pytest.fixture
def reviewer(terminal, approver):
    return terminal(approver)
