"""The program of the Job that moves data, on folders. real_node/test_migrate.py runs it in pods."""

import errno
import os
import struct

import pytest

from recovery.recipes import copy_program


@pytest.fixture
def folders(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    (old / "deep").mkdir(parents=True)
    new.mkdir()
    for name in ("deep/file", "twin"):
        (old / name).write_text("data")
    (old / "hard").hardlink_to(old / "deep/file")
    (old / "link").symlink_to("deep")
    os.setxattr(old / "twin", "user.origin", b"here")
    return old, new


def relink(new):
    (new / "hard").unlink()
    (new / "hard").write_text("data")


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (lambda new: os.removexattr(new / "twin", "user.origin"), "extended attributes"),
        (lambda new: os.setxattr(new / "twin", "user.origin", b"there"), "extended attributes"),
        (lambda new: os.setxattr(new / "deep", "user.extra", b""), "extended attributes"),
        (lambda new: (new / "twin").write_text("date"), "content"),
        (lambda new: (new / "twin").chmod(0o700), "mode"),
        (lambda new: (new / "deep/more").touch(), "files"),
        (relink, "hard links"),
    ],
)
def test_a_copy_that_differs_is_not_verified(folders, damage, named):
    old, new = folders
    copy_program.copy(str(old), str(new))
    copy_program.verify(str(old), str(new))

    damage(new)
    for path in (old, *old.rglob("*")):
        status = path.lstat()
        times = (status.st_atime_ns, status.st_mtime_ns)
        os.utime(new / path.relative_to(old), ns=times, follow_symlinks=False)

    with pytest.raises(SystemExit, match=named):
        copy_program.verify(str(old), str(new))


def test_storage_that_cannot_keep_an_attribute_stops_the_copy(folders, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.ENOTSUP, "Operation not supported")

    monkeypatch.setattr(os, "setxattr", refuse)
    with pytest.raises(SystemExit, match=r"cannot keep the extended attribute user\.origin"):
        copy_program.copy(*map(str, folders))


@pytest.mark.parametrize(
    ("who", "flags", "harmless"),
    [(b"EVERYONE@", 0, True), (b"GROUP@", 0x40, True), (b"1234", 0, False), (b"GROUP@", 3, False)],
)
def test_an_nfs_acl_counts_only_if_it_says_more_than_the_mode(who, flags, harmless):
    def entry(who, flags):
        return struct.pack(">4I", 0, flags, 1, len(who)) + who + bytes(-len(who) % 4)

    acl = struct.pack(">I", 2) + entry(b"OWNER@", 0) + entry(who, flags)
    assert copy_program.only_repeats_mode(acl) == harmless
