"""Runs functions as child processes, restarts those that die, and takes them along when it goes.

The children are forked, which spares each of them loading Django again. So the supervisor must
have no other thread and no open connection.
"""

import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from setproctitle import setproctitle

from refloat.processes.stopping import leave, stop_signals

log = logging.getLogger(__name__)

_GRACE_SECONDS = 20
_STEADY_SECONDS = 30
_LONGEST_PAUSE = 30


@dataclass
class _Child:
    name: str
    run: Callable[[], object]
    pid: int | None = None
    started_at: float = 0
    due_at: float = 0
    quick_deaths: int = 0


class Supervisor:
    def __init__(self) -> None:
        self._children: list[_Child] = []
        self._signals = 0
        # Only the supervisor holds the writing end, so a read returns when it dies, however.
        self._lifeline, self._held_end = os.pipe()

    def die_with_supervisor(self) -> None:
        """For a child, and for each process that it forks in turn."""

        def wait() -> None:
            os.read(self._lifeline, 1)
            os._exit(1)

        threading.Thread(target=wait, name="lifeline", daemon=True).start()

    def run(self, **children: Callable[[], object]) -> None:
        self._children = [_Child(name, run) for name, run in children.items()]
        # What is loaded by now stays for good, so the children need neither scan nor copy it.
        gc.freeze()
        for number in stop_signals():
            signal.signal(number, self._count_signal)
        while not self._signals:
            for child in self._children:
                if child.pid is None and time.monotonic() >= child.due_at:
                    self._start(child)
            time.sleep(0.1)
            for child in self._children:
                if (ending := _reap(child)) and not self._signals:
                    _schedule_restart(child, ending)
        self._stop()

    def _count_signal(self, *_: object) -> None:
        self._signals += 1

    def _start(self, child: _Child) -> None:
        # Held back until the child has dropped the supervisor's handlers, or it would miss one.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals())
        if pid := os.fork():
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            child.pid, child.started_at = pid, time.monotonic()
            log.info("Started the %s process.", child.name, extra={"child": pid})
            return
        try:
            for number in stop_signals():
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            os.close(self._held_end)
            self.die_with_supervisor()
            setproctitle(f"refloat {child.name}")
            child.run()
            leave(0)
        except SystemExit as request:
            leave(request.code if isinstance(request.code, int) else int(bool(request.code)))
        except BaseException:
            log.exception("The %s process failed.", child.name)
        finally:
            leave(1)

    def _stop(self) -> None:
        log.info("Stopping.")
        self._send(signal.SIGTERM)
        deadline = time.monotonic() + _GRACE_SECONDS
        while any(child.pid for child in self._children):
            # A second Ctrl-C means now.
            if self._signals > 1 or time.monotonic() > deadline:
                self._send(signal.SIGKILL)
            time.sleep(0.02)
            for child in self._children:
                _reap(child)

    def _send(self, number: int) -> None:
        for child in self._children:
            if child.pid:
                os.kill(child.pid, number)


def _reap(child: _Child) -> str | None:
    """How the child ended, if it just did."""
    if child.pid is None:
        return None
    pid, status = os.waitpid(child.pid, os.WNOHANG)
    if not pid:
        return None
    child.pid = None
    code = os.waitstatus_to_exitcode(status)
    return f"signal {-code}" if code < 0 else f"status {code}"


def _schedule_restart(child: _Child, ending: str) -> None:
    steady = time.monotonic() - child.started_at > _STEADY_SECONDS
    child.quick_deaths = 0 if steady else min(child.quick_deaths + 1, 10)
    pause = min(0.1 * 2**child.quick_deaths, _LONGEST_PAUSE)
    child.due_at = time.monotonic() + pause
    log.error("The %s process ended with %s; restarting it in %.1f s.", child.name, ending, pause)
