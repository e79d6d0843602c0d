import pytest

from refloat.benchmark import growth, revisions
from refloat.benchmark.command import RECORD_BYTES, benchmark
from refloat.benchmark.fleet import Fleet
from releases.helm.manifest import parse_manifest
from releases.helm.record import encode
from releases.helm.storage import Storage


def test_the_fleets_records_are_as_the_table_describes_them():
    body = Fleet(None, RECORD_BYTES).body(7, 10, "failed")
    record = Storage("secret", "").record_of(body)
    assert len(encode(record)) == pytest.approx(22_000, rel=0.03)
    assert len(parse_manifest(record.manifest)) == 16


@pytest.mark.slow
@pytest.mark.cluster
def test_the_benchmark_prints_the_rows_that_were_asked_for(capsys):
    words = ["list", "restart", "live", "--releases=3", "--repeat=1", "--seconds=6"]
    benchmark.main(words, standalone_mode=False)
    table = capsys.readouterr().out.split("\n\n")[1]
    _, _, listing, memory, restart, idle, churn, down = table.splitlines()
    assert listing.startswith("| Listing the 1 failed")
    assert "| helm: " in memory
    assert "| 0 payloads fetched" in restart
    assert " renewals of watches, 0 others" in idle
    assert ", 0 writes of releases" in churn
    assert "(worst of 3: " in down


@pytest.mark.slow
def test_the_rows_about_growth_run_on_the_smallest_size(sandbox, tmp_path, request, monkeypatch):
    monkeypatch.setattr(growth, "RUNS", 1)
    monkeypatch.setattr(growth, "GROWTH", 2)
    request.addfinalizer(lambda: sandbox.delete_namespace(revisions.NAMESPACE))
    rows = list(growth.measure(sandbox, tmp_path, 3))
    assert [row.work for row in rows] == [f"From 4 to 8 {what}" for what in growth.USUAL]
