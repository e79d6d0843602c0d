"""Follows a plan or a batch while the server works on it."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from refloat.client.errors import Busy, Refused, Unreachable
from refloat.client.names import Job
from refloat.client.options import OPEN_STATES
from refloat.client.plan_text import result_lines
from refloat.client.printing import paint, report, say, state
from refloat.client.server import Json, Server

POLL_SECONDS = 1.0
# Long enough for a server to restart.
RECONNECT_SECONDS = 60.0
_NOT_STARTED = ("pending", "proposed", "queued")


def watch_job(server: Server, job: Job, output: str, timeout: int | None = None) -> None:
    """Exits with 1 unless it is seen to succeed. With `-o`, progress goes to stderr."""
    printed: set[str] = set()
    with _status_line() as show_status:
        for answer in _poll(server, job, timeout):
            lines = [line for line in _progress(job, answer) if line not in printed]
            printed.update(lines)
            if lines:
                show_status("")
                say(lines, err=output != "text")
            show_status(_status(job, answer))
            if answer["state"] not in OPEN_STATES:
                break
    if job.kind == "batch" and output != "text":
        answer = _patiently(server, job)
    report(output, answer, [f"{job} {state(answer['state'])}", *result_lines(answer)])
    if answer["state"] != "succeeded" or answer.get("recovered") is False:
        raise click.exceptions.Exit(1)


def wait_until_planned(server: Server, job: Job) -> Json:
    with _status_line() as show_status:
        for answer in _poll(server, job, None):
            if answer["state"] != "planning":
                break
            show_status(_status(job, answer))
    return _patiently(server, job)


def _poll(server: Server, job: Job, timeout: int | None) -> Iterator[Json]:
    began, query = time.monotonic(), {"shapes": "false"} if job.kind == "batch" else {}
    deadline = began + (timeout or math.inf)
    while True:
        yield (answer := _patiently(server, job, deadline, **query))
        if time.monotonic() >= deadline:
            raise Refused(
                f"{job} is still {answer['state']} after {timeout} s. It was not cancelled."
            )
        time.sleep(POLL_SECONDS)


def _patiently(server: Server, job: Job, deadline: float = math.inf, **query: str) -> Json:
    """Waits for a server that is busy, or has answered before and may be restarting."""
    deadline = min(deadline, time.monotonic() + RECONNECT_SECONDS)
    while True:
        try:
            return server.get(job.path, **query)
        except (Busy, Unreachable) as error:
            if isinstance(error, Unreachable) and not server.has_answered:
                raise
            if time.monotonic() > deadline:
                raise type(error)(f"Cannot follow {job} any longer. {error.message}") from None
        time.sleep(POLL_SECONDS)


def _progress(job: Job, answer: Json) -> Iterator[str]:
    """A line for each thing that has happened so far."""
    if answer["state"] in OPEN_STATES:
        waiting = ", waiting for approval" if answer["state"] == "proposed" else ""
        yield f"{job} {state(answer['state'])}{waiting}"
    parts = answer["plans" if job.kind == "batch" else "steps"]
    for position, part in enumerate(parts, 1):
        # A terminal has the running ones in its status line.
        if part["state"] in _NOT_STARTED or (part["state"] == "running" and _is_terminal()):
            continue
        result = "" if part["state"] == "running" else part.get("result") or part.get("error")
        text = _title(part) + (f" ({result})" if result else "")
        padding = " " * (9 - len(part["state"]))
        yield f"[{position}/{len(parts)}] {state(part['state'])}{padding} {paint(text)}"


def _status(job: Job, answer: Json) -> str:
    if answer["state"] == "planning":
        done = len(answer["plans"]) + len(answer["left_out"])
        return f"Planning {job}: {done} of {answer['requested']} releases"
    parts = answer["plans" if job.kind == "batch" else "steps"]
    running = ", ".join(_title(part) for part in parts if part["state"] == "running")
    return paint(running or f"{job} is {answer['state']}")


def _title(part: Json) -> str:
    return str(part.get("description") or f"plan/{part['id']} {part['release']}")


def _is_terminal() -> bool:
    return sys.stdout.isatty() and sys.stderr.isatty()


@contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    """A spinner with a text, on a terminal only. An empty text removes it."""
    if not _is_terminal():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    spinner = Spinner("dots")
    live = Live(spinner, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def show(text: str) -> None:
        spinner.update(text=Text(text))
        if text:
            live.start(refresh=True)
        else:
            live.stop()

    try:
        yield show
    finally:
        live.stop()
