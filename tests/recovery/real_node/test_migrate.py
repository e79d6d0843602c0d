"""Real files move to new volumes, or stay whole on the old ones."""

import pytest

from refloat.sandbox.realnode.images import PYTHON
from tests.recovery.faults.rig import Rig
from tests.recovery.real_node.workloads import files, fill, mounting, shell
from tests.recovery.storage import (
    CLAIM,
    DATABASE,
    check_moved,
    check_put_back,
    database,
    late_binding_class,
    migrating,
    on_disk,
    volumes,
)

WRITER = {"container": mounting("data")}
WEB = "deployment/web"
ATTRIBUTES = """
import os, struct, sys
os.chdir("/data")
if sys.argv[1:]:
    os.mkdir("shared")
    for name in ("shared/earlier", "program"):
        open(name, "w").close()
    entries = [(1, 6, -1), (2, 4, 1234), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    os.chown("program", 7, 7)
    os.setxattr("program", "system.posix_acl_access", acl)
    os.setxattr("program", "security.capability", struct.pack("<5I", 0x2000001, 1024, 0, 0, 0))
    os.setxattr("shared", "system.posix_acl_default", acl)
    os.setxattr(".", "user.origin", bytes(range(256)))
for name in (".", "shared", "shared/earlier", "program"):
    keys = sorted(os.listxattr(name))
    print(name, os.stat(name).st_mode, {k: os.getxattr(name, k) for k in keys})
"""


def test_a_stateful_sets_files_move_to_a_class_that_binds_late(desk, app3):
    release, pods, before = desk(app3), ("db-0", "db-1"), {}
    release.breaks(
        database(**WRITER),
        database("4Mi", storageClassName=late_binding_class(app3), **WRITER),
        meanwhile=lambda: before.update({pod: fill(app3, pod) for pod in pods}),
    )
    old = volumes(app3)

    release.recover(**migrating(DATABASE))

    assert {pod: files(app3, pod) for pod in pods} == before
    check_moved(app3, old)
    assert shell(app3, "db-0", "df -k /data").split()[-5] == "4096"


def test_acls_and_extended_attributes_move_too(release):
    app, writer = release.app, {"container": mounting("data") | {"image": PYTHON}}
    release.breaks(on_disk(**writer), on_disk(storageClassName="fast", **writer))
    app.kubectl("exec", WEB, "--", "python3", "-c", ATTRIBUTES, "set")
    before = app.kubectl("exec", WEB, "--", "python3", "-c", ATTRIBUTES)
    old = volumes(app)

    release.recover(**migrating(CLAIM))

    check_moved(app, old)
    assert app.kubectl("exec", WEB, "--", "python3", "-c", ATTRIBUTES) == before
    for key in ("posix_acl_access", "posix_acl_default", "security.capability", "user.origin"):
        assert key in before


@pytest.mark.parametrize(
    ("write", "why"),
    [
        ("head -c 3000000 /dev/urandom > /data/big", "too small"),
        ("truncate -s 3000000 /data/sparse", "No space left"),
    ],
    ids=["by its size", "as it fills up"],
)
def test_a_volume_that_is_too_small_leaves_the_files_on_the_old_one(release, write, why):
    app = release.app
    release.breaks(on_disk(**WRITER), on_disk("2Mi", **WRITER))
    shell(app, WEB, write)
    before, old = fill(app, WEB), volumes(app)

    plan = release.attempt(**migrating(CLAIM))

    assert (plan.state, why in plan.error) == ("failed", True), plan.error
    check_put_back(app, old)
    assert files(app, WEB) == before


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path / "rig")
    yield rig
    rig.close()


@pytest.mark.slow
def test_the_files_move_although_the_worker_is_killed_around_every_write(rig, release, sandbox):
    app = release.app
    release.breaks(on_disk(**WRITER), on_disk(storageClassName="fast", **WRITER))
    before, old = fill(app, WEB), volumes(app)
    plan = rig.approved_plan(app, target=2, **migrating("PersistentVolumeClaim/data"))

    outcome, kills = rig.run_killed_around_each_write(rig.proxy_for(sandbox), plan)

    assert (outcome["state"], outcome["error"]) == ("succeeded", "")
    assert kills >= 30
    assert files(app, WEB) == before
    check_moved(app, old)
    app.chart("3.0.0", *on_disk(storageClassName="fast", replicas=0, **WRITER))
    app.deploy()
