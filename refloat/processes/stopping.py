"""How a process learns that it should stop, and how it ends."""

import os
import signal
import sys
import threading
from contextlib import suppress
from typing import NoReturn


def stop_signals() -> list[signal.Signals]:
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    return [signal.SIGTERM, signal.SIGINT, *([] if under_nohup else [signal.SIGHUP])]


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in stop_signals():
        # From a thread: the interrupted code may hold the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def leave(status: int) -> NoReturn:
    """Ends the process without waiting for its threads. All that they do is safe to cut short."""
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)
