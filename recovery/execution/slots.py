"""Limits how many plans a worker works on at once. A plan that waits takes no slot."""

import threading
from collections.abc import Callable
from functools import cache

from django.conf import settings
from django.db import connection

_REMIND_SECONDS = 1.0
_SHORT_SLEEP_SECONDS = 0.5


@cache
def _free_slots() -> threading.Semaphore:
    return threading.Semaphore(settings.REFLOAT_WORKER_THREADS)


class Slot:
    def __init__(self) -> None:
        self._held = False

    def take(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        while not self._held:
            self._held = _free_slots().acquire(timeout=_REMIND_SECONDS)
            if not self._held:
                meanwhile()
                release_connection(_REMIND_SECONDS)

    def release(self) -> None:
        if self._held:
            self._held = False
            _free_slots().release()


def release_connection(seconds: float) -> None:
    """Before a thread sleeps, so that hundreds of waiting plans do not use up PostgreSQL's.
    SQLite has no such limit, and reads its whole schema each time it connects."""
    is_worth_keeping = connection.vendor == "sqlite" and seconds < _SHORT_SLEEP_SECONDS
    if not (connection.in_atomic_block or is_worth_keeping):
        connection.close()
