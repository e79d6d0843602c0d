import gzip
import json
import shutil
import stat

import pytest

from tests.support.api import Api
from tests.support.stack import Stack, status_of

pytestmark = pytest.mark.slow

FILL = """
from datetime import timedelta
from django.utils import timezone
from audit.keyring import seal
from recovery.models import Backup, Plan
from releases.models import Cluster, Release

cluster = Cluster.objects.create(name="east", namespaces=["shop"])
Release.objects.create(cluster=cluster, namespace="shop", name="app", health="failed")
plan = Plan.objects.create(
    cluster="east", namespace="shop", name="app", state=state, reason="Ünïcode\\r\\n",
    choices={"actions": {"a": None}}, script=seal(b"{}"), expires_at=timezone.now(),
)
Backup.objects.create(plan=plan, uid="1", payload=seal(b"canary-in-a-secret"))
"""

CONTENTS = """
from django.apps import apps
from refloat.backup.tables import tables_of

result = {
    label: [
        [bytes(v).hex() if isinstance(v, bytes | memoryview) else v for v in row]
        for row in table._base_manager.order_by("pk").values_list()
    ]
    for label, table in tables_of(apps).items()
}
"""

UNSEALED = """
from audit.keyring import unseal
from recovery.models import Backup

result = unseal(Backup.objects.get().payload).decode()
"""


def filled(stack, state="succeeded"):
    stack.user("approver")
    stack.shell(FILL, state=state)
    return stack


def apart_from_the_trail(stack):
    return {
        k: v for k, v in stack.shell(CONTENTS).items() if k not in ("audit.entry", "audit.head")
    }


def refusal(stack, *arguments):
    done = stack.run(*arguments, check=False)
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def rewritten(backup, change):
    lines = [json.loads(line) for line in gzip.decompress(backup.read_bytes()).splitlines()]
    change(lines)
    other = backup.with_name("rewritten")
    other.write_bytes(gzip.compress("\n".join(map(json.dumps, lines)).encode()))
    return other


def test_data_moves_from_sqlite_to_postgresql_and_back_unchanged(new_stack, tmp_path):
    source = filled(new_stack())
    expected = apart_from_the_trail(source)
    for number, production in enumerate([True, False]):
        backup = tmp_path / f"backup-{number}"
        source.run("backup", backup, "--with-keys")
        assert stat.S_IMODE(backup.stat().st_mode) == 0o600
        source = new_stack(production=production, pristine=True)
        if production:
            source.run("migrate")
        source.run("restore", backup, "--keep-access")

        assert apart_from_the_trail(source) == expected
        assert source.shell(UNSEALED) == "canary-in-a-secret"
        source.run("audit", "verify")
        # New rows must get new numbers.
        source.user("viewer")
        expected = apart_from_the_trail(source)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A stack with a running plan, and its backup without keys."""
    stack = Stack(tmp_path_factory.mktemp("original"))
    filled(stack, state="running").run("backup", "backup")
    yield stack
    stack.close()


def with_keys_of(original, stack):
    stack.data_dir.mkdir(exist_ok=True)
    shutil.copy(original.data_dir / "keys.json", stack.data_dir)
    return stack


def test_a_backup_holds_no_secret_and_needs_its_keys(original, new_stack):
    backup = original.folder / "backup"
    text = gzip.decompress(backup.read_bytes()).decode()
    keys = json.loads((original.data_dir / "keys.json").read_text())
    assert not any(
        each in text for each in ["canary-in-a-secret", keys["signing"], *keys["encryption"]]
    )
    assert "needs the keys" in refusal(new_stack(pristine=True), "restore", backup)


def test_nothing_is_overwritten(original, new_stack):
    assert "holds data" in refusal(original, "restore", "backup")
    assert "exists" in refusal(original, "backup", "backup")
    assert "holds nothing" in refusal(new_stack(pristine=True), "backup", "backup")


def test_a_damaged_backup_loads_nothing_and_a_whole_one_resumes_no_plan(original, new_stack):
    backup, stack = original.folder / "backup", with_keys_of(original, new_stack(pristine=True))
    (cut := stack.folder / "cut").write_bytes(backup.read_bytes()[:-30])
    assert "not a whole backup" in refusal(stack, "restore", cut)
    assert "not a whole backup" in refusal(stack, "restore", rewritten(backup, list.pop))

    stack.run("restore", backup)
    states = "from recovery.models import Plan; result = [p.state for p in Plan.objects.all()]"
    assert stack.shell(states) == ["failed"]


def test_an_older_versions_backup_is_migrated_and_a_newer_ones_refused(original, new_stack):
    backup, stack = original.folder / "backup", with_keys_of(original, new_stack(pristine=True))

    def newer(lines):
        lines[0]["migrations"].append(["auth", "9999_future"])

    def older(lines):
        lines[0]["migrations"].remove(["sessions", "0001_initial"])

    assert "newer Refloat" in refusal(stack, "restore", rewritten(backup, newer))
    stack.run("restore", rewritten(backup, older))
    stack.run("migrate", "--check")
    assert stack.shell(UNSEALED) == "canary-in-a-secret"


def test_a_restored_refloat_lets_nobody_in_until_its_access_is_confirmed(new_stack, tmp_path):
    source, restored = new_stack(), new_stack(pristine=True)
    leaver, stayer = source.user("admin"), source.user("viewer")
    source.run("backup", tmp_path / "backup", "--with-keys")

    shown = restored.run("restore", tmp_path / "backup").stdout
    assert f"admin on */* for {leaver.username}" in shown
    assert leaver.token[:10] in shown
    assert leaver.token not in shown
    restored.start("web")
    assert Api(restored.url, leaver.token).get("releases/", expect=503)["code"] == "restore_locked"
    assert status_of(f"{restored.url}/signin/") == 503
    assert "stays locked" in refusal(restored, "unlock")

    restored.run("user", "revoke-tokens", leaver.username)
    shown = restored.run("unlock", "--yes").stdout
    assert (leaver.token[:10] in shown, stayer.token[:10] in shown) == (False, True)
    Api(restored.url, leaver.token).get("releases/", expect=401)
    Api(restored.url, stayer.token).get("releases/", expect=200)
