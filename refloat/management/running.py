"""Runs a management command as a part of `refloat`, and puts its errors into plain words."""

import difflib
import os
import signal
import sys
from collections.abc import Collection

import django
from django.apps import apps
from django.core import management
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError
from django.db import DatabaseError, connections


def run_command(
    name: str, arguments: list[str], *, own_packages: Collection[str], listed: Collection[str]
) -> None:
    if name not in ("serve", "web", "mirror", "worker"):
        # A one-off command prints its answer and no more.
        os.environ.setdefault("REFLOAT_LOG_LEVEL", "warning")
    # Lets a command clean up; and a container's first process would otherwise ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    if sys.platform == "darwin":
        # With any such variable Python skips the system's proxy lookup, which crashes after a fork.
        os.environ.setdefault("unused_proxy", "none")
    django.setup()
    from refloat.database import prepare

    app = management.get_commands().get(name)
    if app is None:
        hint = "".join(f" Did you mean `{x}`?" for x in difflib.get_close_matches(name, listed, 1))
        raise CommandError(
            f"There is no command `{name}`.{hint} `refloat --help` lists them.", returncode=2
        )
    if app.partition(".")[0] not in own_packages:
        management.execute_from_command_line(["refloat", name, *arguments])
        return

    command = management.load_command_class(app, name)
    # As in Django's run_from_argv: wrong options print the usage, not a traceback.
    command._called_from_command_line = True  # type: ignore[attr-defined]
    command.suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath", "--traceback"),
        *("--no-color", "--force-color"),
    }
    command.requires_system_checks = []
    options = vars(command.create_parser("refloat", name).parse_args(arguments))
    try:
        if getattr(command, "needs_database", True):
            prepare()
        command.execute(*options.pop("args", ()), **{**options, "skip_checks": True})
    finally:
        connections.close_all()


def explain(error: Exception) -> str | None:
    """What to tell the user, or None for a fault of Refloat's own."""
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, CommandError | ImproperlyConfigured | OSError):
        return str(error)
    if not apps.ready:
        return None
    from access.refusals import Refusal
    from releases.kube.client import KubeError

    if isinstance(error, DatabaseError):
        return f"The database cannot be used: {' '.join(str(error).split())}"
    return str(error) if isinstance(error, Refusal | KubeError) else None
