"""Database, broker, processes and logging."""

from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from .base import DATA_DIR
from .environment import env

_SQLITE_OPTIONS = {
    # A transaction that reads and then writes cannot wait for the lock, so each starts with it.
    # That also stands in for SELECT FOR UPDATE, which SQLite lacks.
    "transaction_mode": "IMMEDIATE",
    "timeout": 60,
    # WAL: readers never wait. FULL: a backup committed before a delete outlives a power cut.
    "init_command": (
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA journal_size_limit=67108864"
    ),
}


def _require(module: str, extra: str, setting: str) -> None:
    if find_spec(module) is None:
        raise ImproperlyConfigured(
            f"{setting} needs a driver: install Refloat with its `{extra}` extra."
        )


def _database(url: str) -> dict[str, Any]:
    scheme = url.partition("://")[0]
    if url and scheme not in ("sqlite", "postgres", "postgresql"):
        raise ImproperlyConfigured("REFLOAT_DATABASE_URL must start with postgres:// or sqlite://.")
    try:
        config: dict[str, Any] = env.db_url_config(url) if url else {}
    except ValueError:
        raise ImproperlyConfigured(
            "REFLOAT_DATABASE_URL is not a valid URL. Percent-encode its password."
        ) from None
    if scheme.startswith("postgres"):
        _require("psycopg", "postgres", "REFLOAT_DATABASE_URL")
        if not config.get("NAME"):
            raise ImproperlyConfigured("REFLOAT_DATABASE_URL must end with the database's name.")
        # Without these, a server that vanishes holds each connection for a quarter of an hour.
        limits = {"connect_timeout": 10, "keepalives_idle": 30, "tcp_user_timeout": 60_000}
        config["OPTIONS"] = {"application_name": "refloat", **limits, **config.get("OPTIONS", {})}
    elif config.get("NAME") == ":memory:":
        raise ImproperlyConfigured("REFLOAT_DATABASE_URL must name a file: processes share it.")
    else:
        config = {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": config.get("NAME") or str(DATA_DIR / "db.sqlite3"),
            "OPTIONS": _SQLITE_OPTIONS,
        }
    return {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True, **config}


def _broker(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if url in ("", "filesystem://"):
        return "filesystem://local"
    if scheme not in ("redis", "rediss", "valkey", "valkeys"):
        raise ImproperlyConfigured(
            "REFLOAT_BROKER_URL must start with redis://, rediss://, valkey:// or valkeys://."
        )
    try:
        parts = urlsplit(url)
        _ = parts.port, int(parts.path.lstrip("/") or 0)
    except ValueError:
        raise ImproperlyConfigured(
            f"REFLOAT_BROKER_URL must read like {scheme}://:PASSWORD@HOST:6379/0, with a number "
            "for the database. Percent-encode its password."
        ) from None
    _require("redis", "redis", "REFLOAT_BROKER_URL")
    if scheme in ("rediss", "valkeys") and "ssl_cert_reqs=" not in rest:
        # Left to itself, Celery would accept any certificate.
        rest += f"{'&' if '?' in rest else '?'}ssl_cert_reqs=required"
    return f"{scheme.replace('valkey', 'redis')}://{rest}"


DATABASES = {"default": _database(env.str("REFLOAT_DATABASE_URL", default=""))}

CELERY_BROKER_URL = _broker(env.str("REFLOAT_BROKER_URL", default=""))
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, Any]
if CELERY_BROKER_URL.startswith("filesystem://"):
    CELERY_BROKER_TRANSPORT = "refloat.filequeue:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {"folder": str(DATA_DIR / "queue"), "polling_interval": 0.1}
else:
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        # The braces put all keys in one slot, which Redis Cluster needs for a command on several.
        "global_keyprefix": "{refloat}:",
        "socket_connect_timeout": 2,
        "socket_timeout": 5,
        "max_retries": 0,
    }
# A message is only a wake-up: the sweeper resends a lost one, so no request waits on the broker.
CELERY_TASK_PUBLISH_RETRY_POLICY = {"max_retries": 1, "interval_start": 0}
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_ACKS_LATE = True
CELERY_TASK_DEFAULT_QUEUE = "refloat"
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_CONNECTION_MAX_RETRIES = None

REFLOAT_BIND = env.str("REFLOAT_BIND", default="127.0.0.1:8000")
REFLOAT_WEB_PROCESSES = env.positive("REFLOAT_WEB_PROCESSES", default=2)
REFLOAT_WEB_THREADS = env.positive("REFLOAT_WEB_THREADS", default=8)
REFLOAT_WORKER_THREADS = env.positive("REFLOAT_WORKER_THREADS", default=8)
REFLOAT_RETENTION_DAYS = env.positive("REFLOAT_RETENTION_DAYS", default=30)
REFLOAT_RETENTION_REVISIONS = env.positive("REFLOAT_RETENTION_REVISIONS", default=50)
REFLOAT_HELM = env.str("REFLOAT_HELM", default="helm")
REFLOAT_METRICS_TOKEN = env.str("REFLOAT_METRICS_TOKEN", default="")
REFLOAT_LOG_FORMAT = env.choice("REFLOAT_LOG_FORMAT", "text", "json")
REFLOAT_LOG_LEVEL = env.choice("REFLOAT_LOG_LEVEL", "info", "debug", "warning", "error")

_OWN_LOGGERS = ("refloat", "web", "recovery", "releases", "notifications", "access", "audit")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"()": "refloat.logs.LineFormatter", "form": REFLOAT_LOG_FORMAT}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    # Libraries stay at warning whatever the level: below it they log request bodies and URLs.
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        **{name: {"level": REFLOAT_LOG_LEVEL.upper()} for name in _OWN_LOGGERS},
    },
}
