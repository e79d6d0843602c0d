"""The web server: gunicorn, on a socket that is already bound."""

import logging
import os
import socket
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.db import connections
from django.template.loader import get_template
from django.urls import get_resolver, reverse
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from refloat.processes.interpreter import tune_interpreter

GRACE_SECONDS = 10


class _Logger(Logger):  # type: ignore[misc]
    """Hands gunicorn's lines to Refloat's logging, which escapes them."""

    def setup(self, cfg: Any) -> None:
        self.loglevel = logging.WARNING
        self.error_log.setLevel(self.loglevel)
        self.error_log.propagate = True


class _Server(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from refloat.wsgi import application

        # Once, before the fork, rather than during each process's first requests.
        get_resolver().check()
        reverse("triage")
        get_template("pages/triage.html")
        connections.close_all()
        tune_interpreter()
        return application


def run_web(bound: socket.socket, *, after_fork: Callable[[], None] = lambda: None) -> None:
    options = {
        "bind": f"fd://{os.dup(bound.fileno())}",
        "workers": settings.REFLOAT_WEB_PROCESSES,
        "worker_class": "gthread",
        "threads": settings.REFLOAT_WEB_THREADS,
        "preload_app": True,
        "graceful_timeout": GRACE_SECONDS,
        # Longer than a load balancer's usual 60 s, so that it never reuses a closed connection.
        "keepalive": 75,
        "limit_request_line": 8190,
        "limit_request_field_size": 32_768,
        # Whether a proxy's headers are believed is for Refloat's own settings to say.
        "forwarded_allow_ips": "",
        "control_socket_disable": True,
        "logger_class": _Logger,
        "proc_name": "refloat web",
        "post_fork": lambda _arbiter, _worker: after_fork(),
    }
    _Server(options).run()
