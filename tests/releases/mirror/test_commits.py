import pytest
from django.db import connection

from releases.mirror.commits import without_waiting_for_the_disk

NORMAL, FULL = 1, 2


def synchronous(value=""):
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA synchronous{value}")
        return cursor.execute("PRAGMA synchronous").fetchone()[0]


def test_commits_wait_for_the_disk_again_even_after_an_error(transactional_db):
    before, inside = synchronous(), []

    def fail():
        with without_waiting_for_the_disk():
            inside.append(synchronous())
            raise LookupError

    synchronous(f"={FULL}")
    try:
        with pytest.raises(LookupError):
            fail()
        assert (inside, synchronous()) == ([NORMAL], FULL)
    finally:
        synchronous(f"={before}")
