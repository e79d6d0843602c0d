"""What is stored with a plan: its script, its manifests and its backups."""

import json
import zlib
from datetime import timedelta

import pytest
from django.utils import timezone

from access.refusals import Conflict
from audit.keyring import seal, unseal
from recovery.backups import download_backup, expire_backups
from recovery.models import Plan
from recovery.planning import impact
from recovery.steps.patch import Patch
from refloat.sandbox.objects import config_map, secret
from tests.recovery.desk import BLOCKER
from tests.recovery.test_while_it_runs import gated_hook


def from_the_future(sealed):
    content = json.loads(zlib.decompress(unseal(sealed))) | {"format": 99}
    return seal(zlib.compress(json.dumps(content).encode()))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (from_the_future, "format 99"),
        (lambda sealed: sealed[:-9], "damaged"),
        (lambda sealed: seal(b"not compressed"), "damaged"),
    ],
    ids=["newer format", "cut short", "not a script"],
)
def test_a_plan_that_cannot_be_read_fails_and_closes_its_record(
    release, after_write, damage, words
):
    release.breaks(BLOCKER[:1], BLOCKER[1:])
    plan = release.approve(release.propose())

    def die():
        raise SystemExit

    after_write("POST", "secrets", die)
    with pytest.raises(SystemExit):
        release.run(plan)
    Plan.objects.update(script=damage(bytes(plan.script)), lease_until=timezone.now())

    assert release.run(plan).state == "failed"
    assert "cannot be read" in plan.error
    assert words in plan.error
    assert release.app.statuses() == ["deployed", "failed", "failed"]


def test_rewording_makes_no_plan_stale(release, monkeypatch):
    release.breaks([config_map("a", v="1"), BLOCKER[0]], [config_map("a", v="2"), BLOCKER[1]])
    plan = release.approve(release.propose(1))
    monkeypatch.setattr(Patch, "description", "Other words")
    monkeypatch.setattr(impact.Forecast, "impact", lambda *_: {"warnings": ["Other words"]})

    assert release.run(plan).state == "succeeded"


def test_the_approver_can_read_what_is_created_pruned_and_run_but_no_secret(release):
    migrate = gated_hook()
    container = migrate["spec"]["template"]["spec"]["containers"][0]
    container["args"] = ["drop-old-tables", "canary-0123456789"]
    login = secret("login", password="canary-0123456789")
    new = [config_map("new", colour="teal"), login, migrate]
    release.breaks([config_map("old", colour="plum")], new, "--timeout=1s")

    manifests = {each.description: each.manifest for each in release.propose().steps.all()}

    assert "colour: teal" in manifests["Create ConfigMap new"]
    assert "colour: plum" in manifests["Back up and delete ConfigMap old"]
    assert "drop-old-tables" in manifests["Run the pre-upgrade hook Job migrate"]
    assert "[hidden" in manifests["Create Secret login"]
    assert "canary" not in "".join(manifests.values())


def test_backups_expire_only_if_a_retention_is_set(plan_row, admin, settings):
    old, recent = (
        plan_row(name, state="succeeded", finished_at=timezone.now() - timedelta(days=days))
        for name, days in [("old", 31), ("recent", 29)]
    )
    payload = seal(json.dumps(config_map("a", v="1")).encode())
    gone, kept = (each.backups.create(uid="1", payload=payload) for each in (old, recent))
    assert expire_backups() == 0

    settings.REFLOAT_BACKUP_RETENTION_DAYS = 30

    assert (expire_backups(), expire_backups()) == (1, 0)
    gone.refresh_from_db()
    assert unseal(gone.payload) == b""
    with pytest.raises(Conflict, match="has expired"):
        download_backup(caller=admin, plan=old, backup_id=gone.pk)
    assert "kind: ConfigMap" in download_backup(caller=admin, plan=recent, backup_id=kept.pk)[1]
