import io
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from audit.keys import KeyProblem
from audit.models import AppendOnlyError, Entry
from audit.trail import SYSTEM, Actor, record
from audit.verification import verify_trail
from refloat.logs import LineFormatter

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def checkpoint(settings, tmp_path):
    settings.REFLOAT_AUDIT_CHECKPOINT = str(tmp_path / "checkpoint")
    return tmp_path / "checkpoint"


@pytest.fixture
def append(django_capture_on_commit_callbacks):
    def add(count):
        with django_capture_on_commit_callbacks(execute=True):
            for number in range(count):
                detail = {"number": number, "scopes": ["shop", "vault"]}
                record(actor=SYSTEM, action="plan.proposed", release="c/shop/app", detail=detail)

    return add


def audit(*arguments):
    call_command("audit", *arguments, stdout=(out := io.StringIO()), stderr=out)
    return out.getvalue()


def sql(script):
    with connection.cursor() as cursor:
        for statement in script.split(";"):
            cursor.execute(statement)


def cut_after(last):
    sql(
        f"DELETE FROM audit_reach WHERE entry_id > {last};"
        f"DELETE FROM audit_entry WHERE id > {last}; DELETE FROM audit_head"
    )


def test_an_untouched_trail_is_whole(append):
    assert "whole: 0 entries.\nIf you expected some, check" in audit("verify")
    append(5)
    assert audit("verify") == "The audit trail is whole: 5 entries.\n"


@pytest.mark.parametrize(
    ("tampering", "named"),
    [
        *(
            (f"UPDATE audit_entry SET \"{column}\" = 'x' WHERE id = 3", "Entry 3 was altered")
            for column in (
                *("actor", "via", "address", "action", "release", "cluster", "namespace"),
                *("plan", "previous", "digest", "at"),
            )
        ),
        ("UPDATE audit_entry SET at = '2020-01-01 00:00' WHERE id = 3", "Entry 3 was altered"),
        ("UPDATE audit_entry SET at = '2020-13-45 00:00:00' WHERE id = 3", "Entry 3 was altered"),
        ("UPDATE audit_entry SET detail = '{}' WHERE id = 3", "Entry 3 was altered"),
        ("DELETE FROM audit_reach WHERE entry_id = 3", "Entry 3 was altered"),
        (
            "DELETE FROM audit_reach WHERE entry_id = 1; DELETE FROM audit_entry WHERE id = 1",
            "Entry 1 is missing",
        ),
        (
            "DELETE FROM audit_reach WHERE entry_id = 3; DELETE FROM audit_entry WHERE id = 3",
            "Entry 3 is missing",
        ),
        (
            "UPDATE audit_entry SET id = 9 WHERE id = 2;"
            "UPDATE audit_entry SET id = 2 WHERE id = 4;"
            "UPDATE audit_entry SET id = 4 WHERE id = 9",
            "Entry 2 was altered or moved",
        ),
    ],
)
def test_verify_names_the_first_bad_entry(append, tampering, named):
    append(5)
    sql(tampering)
    with pytest.raises(CommandError, match=named):
        audit("verify")


def test_a_cut_off_tail_shows_even_after_new_entries_cover_it(append, caplog):
    append(5)
    cut_after(3)
    with pytest.raises(CommandError, match="Entry 4 is missing: the trail was cut off"):
        audit("verify")
    append(4)
    assert "has lost entry 5" in LineFormatter().format(caplog.records[-1])
    with pytest.raises(CommandError, match="Entry 5 is not the one that the checkpoint names"):
        audit("verify")


def test_a_checkpoint_kept_elsewhere_outlasts_the_local_one(append, checkpoint):
    append(5)
    kept = audit("checkpoint").strip()
    cut_after(3)
    checkpoint.unlink()
    assert "no checkpoint here" in audit("verify")
    with pytest.raises(CommandError, match="Entry 4 is missing"):
        audit("verify", "--checkpoint", kept)
    with pytest.raises(CommandError, match="neither a checkpoint"):
        audit("verify", "--checkpoint", "no-such-file")


def test_accepting_a_restored_trail_is_itself_on_the_record(append, checkpoint):
    append(5)
    dropped = checkpoint.read_text().strip()
    cut_after(3)
    audit("checkpoint", "--reset")
    assert "whole: 4 entries" in audit("verify")
    assert Entry.objects.first().detail == {"dropped": dropped}


def test_entries_cannot_be_changed_or_removed(append):
    append(1)
    entry, entries = Entry.objects.get(), Entry.objects.all()
    for attempt in (entry.save, entry.delete, entries.delete, lambda: entries.update(actor="x")):
        with pytest.raises(AppendOnlyError):
            attempt()


def test_another_signing_key_cannot_extend_the_chain(append, settings):
    append(2)
    settings.REFLOAT_SIGNING_KEY = "w" * 32
    with pytest.raises(KeyProblem, match="signed with another key"):
        append(1)
    assert Entry.objects.count() == 2


@pytest.mark.portable
def test_awkward_details_survive_the_database():
    detail = {
        "text": "nul \0, lone \ud800, é, 🙂",
        "numbers": (1.0, 1e20, -0.0, 0.1, 1e-7, float("nan"), 2**70),
        7: {"when": datetime(2026, 1, 1, tzinfo=UTC), "set": {"b", "a"}},
    }
    record(actor=Actor("nul\0"), action="plan.commented", release="c/\0/\ud800", detail=detail)
    assert verify_trail().problem == ""
    assert Entry.objects.get().detail["7"]["set"] == ["a", "b"]


@pytest.mark.portable
@pytest.mark.django_db(transaction=True)
def test_concurrent_writers_leave_one_chain_without_gaps(checkpoint):
    def write(writer):
        try:
            for number in range(15):
                with transaction.atomic():
                    record(actor=Actor(f"writer-{writer}"), action="plan.step")
                    transaction.set_rollback(number % 5 == 0)
            return verify_trail().problem
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(write, range(6))) == {""}
    assert "whole: 72 entries" in audit("verify")
    assert checkpoint.read_text() == f"{verify_trail().end}\n"
