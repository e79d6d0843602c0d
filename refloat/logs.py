"""One record, one line, whatever its text; and tracebacks that show code but no data."""

import json
import logging
import sys
import threading
import traceback
from datetime import UTC, datetime
from typing import Any

_MAX_MESSAGE = 8000
_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
# These say what the operating system or a setting's check said, never what an object held.
_HARMLESS = {
    "builtins.ImportError",
    "builtins.NameError",
    "builtins.ConnectionError",
    "builtins.FileNotFoundError",
    "builtins.PermissionError",
    "django.core.exceptions.ImproperlyConfigured",
    "django.db.utils.OperationalError",
    "kombu.exceptions.OperationalError",
    "releases.kube.errors.ConfigError",
}


class LineFormatter(logging.Formatter):
    def __init__(self, form: str = "text") -> None:
        super().__init__()
        self.form = form

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        error = record.exc_info[1] if record.exc_info else None
        message = _message(record, error)
        fields = _extra_fields(record)
        if error is not None:
            fields |= {"error": describe(error), "traceback": _frames(error)}
        if self.form == "json":
            head = {"time": at, "level": record.levelname.lower(), "logger": record.name}
            return json.dumps({**fields, **head, "pid": record.process, "message": message})
        tail = "".join(f" {key}={json.dumps(value)}" for key, value in fields.items())
        return printable(f"{at} {record.levelname} {record.name}: {message}{tail}")


def log_uncaught_errors() -> None:
    """Python's own report of them would quote their text, over several lines."""
    log = logging.getLogger("refloat")
    sys.excepthook = lambda _kind, error, _trace: log.critical("Uncaught error.", exc_info=error)
    threading.excepthook = lambda hook: log.critical("A thread failed.", exc_info=hook.exc_value)
    logging.captureWarnings(True)


def printable(text: str) -> str:
    """Line breaks, terminal escapes and direction marks, spelt out."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def describe(error: BaseException) -> str:
    """The error's type. Its text may quote a manifest or a Secret, so most are left out."""
    kind = type(error)
    harmless = any(f"{base.__module__}.{base.__name__}" in _HARMLESS for base in kind.__mro__)
    if harmless:
        return f"{kind.__name__}: {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"{kind.__name__}: {error.strerror}"
    status = getattr(error, "status", None)
    return f"{kind.__name__} (status {status})" if isinstance(status, int) else kind.__name__


def _message(record: logging.LogRecord, error: BaseException | None) -> str:
    if record.name == "celery.app.trace" and error is not None:
        # Celery's own line has the error's text already rendered into it.
        return "A task failed."
    args = record.args
    if isinstance(args, tuple):
        args = tuple(describe(each) if isinstance(each, BaseException) else each for each in args)
    text = describe(record.msg) if isinstance(record.msg, BaseException) else str(record.msg)
    try:
        text = text % args if args else text
    except (TypeError, ValueError, KeyError):
        # Raising would have the logging module print the arguments raw.
        text += " (its arguments do not fit)"
    return text if len(text) <= _MAX_MESSAGE else text[:_MAX_MESSAGE] + "…"


def _extra_fields(record: logging.LogRecord) -> dict[str, Any]:
    return {
        key: value
        for key, value in vars(record).items()
        if key not in _RECORD_FIELDS and isinstance(value, str | int | float)
    }


def _frames(error: BaseException) -> list[str]:
    """Where it was raised, innermost last, followed by what caused it."""
    lines: list[str] = []
    seen: set[int] = set()
    current: BaseException | None = error
    while current is not None and id(current) not in seen:
        if seen:
            lines.append(f"caused by {describe(current)}")
        seen.add(id(current))
        lines += [
            f"{frame.f_globals.get('__name__')}:{line} in {frame.f_code.co_name}"
            for frame, line in traceback.walk_tb(current.__traceback__)
        ][-25:]
        current = current.__cause__ or current.__context__
    return lines
