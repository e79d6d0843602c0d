"""Quicker commits for rows that the mirror would read from the cluster again if they were lost."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection


@contextmanager
def without_waiting_for_the_disk() -> Iterator[None]:
    """A power cut may undo the newest of these commits, each as a whole. It damages nothing."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        (usual,) = cursor.execute("PRAGMA synchronous").fetchone()
        cursor.execute(f"PRAGMA synchronous={min(usual, 1)}")
        try:
            yield
        finally:
            cursor.execute(f"PRAGMA synchronous={usual}")
