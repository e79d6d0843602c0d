"""Copies a volume and verifies the copy: `python3 copy_program.py OLD NEW SIZE_IN_BYTES`.

The Job runs this file's text, so it needs only Python's own library. What it says when it fails
becomes the plan's error.
"""

import contextlib
import errno
import hashlib
import os
import shutil
import stat
import struct
import sys
from collections.abc import Iterator

# The kernel gives these to each volume or file by itself.
_OF_THE_HOST = ("security.selinux", "security.ima", "security.evm")
_NAMESPACES = ("user.", "system.", "security.", "trusted.")


def main(old: str, new: str, size: int) -> None:
    # Some storage does not enforce a claim's size.
    if (used := _bytes_used(old)) > size:
        sys.exit(
            f"The new volume is too small: the data takes {used // 1024} KiB, "
            f"and it has {size // 1024} KiB."
        )
    with contextlib.suppress(OSError):
        os.rmdir(f"{new}/lost+found")
    if os.listdir(new):
        sys.exit("The new volume is not empty, so nothing was copied to it.")
    copy(old, new)
    os.sync()
    verify(old, new)


def copy(old: str, new: str) -> None:
    first_names: dict[int, str] = {}
    for name, status in _walk(old):
        source, target = old + name, new + name
        if stat.S_ISDIR(status.st_mode):
            os.makedirs(target, mode=0o700, exist_ok=True)
        elif (first := _first_name(first_names, name, status)) != name:
            os.link(new + first, target, follow_symlinks=False)
        elif stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            shutil.copyfile(source, target, follow_symlinks=False)
        else:
            os.mknod(target, status.st_mode, status.st_rdev)
    # Afterwards, since a new file changes its folder's time and inherits its ACL.
    for name, status in _walk(old):
        _copy_metadata(old + name, new + name, status)


def verify(old: str, new: str) -> None:
    old_links: dict[int, str] = {}
    new_links: dict[int, str] = {}
    for name, _ in _walk(old):
        original, copied = _facts(old, name, old_links), _facts(new, name, new_links)
        if differing := [fact for fact in original if original[fact] != copied.get(fact)]:
            sys.exit(f"The copy of {name or '/'!r} differs in its {' and '.join(differing)}.")


def _copy_metadata(source: str, target: str, status: os.stat_result) -> None:
    # In this order: a new owner clears the set-id bits and the file's capabilities.
    os.lchown(target, status.st_uid, status.st_gid)
    if not stat.S_ISLNK(status.st_mode):
        os.chmod(target, stat.S_IMODE(status.st_mode))
    wanted = _attributes(source)
    for key in _attributes(target).keys() - wanted.keys():
        os.removexattr(target, key, follow_symlinks=False)
    for key, value in wanted.items():
        try:
            os.setxattr(target, key, value, follow_symlinks=False)
        except OSError as error:
            what = "ACL" if key.startswith("system.") else "extended attribute"
            sys.exit(
                f"The new volume cannot keep the {what} {key} of {source!r}: {error.strerror}."
            )
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)


def _facts(root: str, name: str, first_names: dict[int, str]) -> dict[str, object]:
    path = root + name
    status = os.lstat(path)
    facts: dict[str, object] = {
        "type or mode": status.st_mode,
        "owner": (status.st_uid, status.st_gid),
        # Not all storage keeps more than the second.
        "time": status.st_mtime_ns // 10**9,
        "ACLs or extended attributes": _attributes(path),
    }
    if stat.S_ISDIR(status.st_mode):
        return facts | {"files": sorted(os.listdir(path))}
    facts["hard links"] = first = _first_name(first_names, name, status)
    if stat.S_ISLNK(status.st_mode):
        facts["content"] = os.readlink(path)
    elif not stat.S_ISREG(status.st_mode):
        facts["content"] = status.st_rdev
    elif first == name:
        facts["content"] = _checksum(path)
    return facts


def _attributes(path: str) -> dict[str, bytes]:
    """ACLs are among them."""
    try:
        keys = os.listxattr(path, follow_symlinks=False)
    except OSError as error:
        if error.errno != errno.ENOTSUP:
            raise
        return {}
    found = {
        key: os.getxattr(path, key, follow_symlinks=False)
        for key in keys
        if key.startswith(_NAMESPACES) and key not in _OF_THE_HOST
    }
    if "system.nfs4_acl" in found and only_repeats_mode(found["system.nfs4_acl"]):
        del found["system.nfs4_acl"]
    return found


def only_repeats_mode(nfs4_acl: bytes) -> bool:
    """NFS shows an ACL for every file. One that names nobody and passes nothing on is no loss."""
    at = 4
    while at < len(nfs4_acl):
        _, flags, _, length = struct.unpack_from(">4I", nfs4_acl, at)
        who = nfs4_acl[at + 16 : at + 16 + length]
        if flags & 0b11 or who not in (b"OWNER@", b"GROUP@", b"EVERYONE@"):
            return False
        at += 16 + length + -length % 4
    return True


def _checksum(path: str) -> bytes:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.digest()


def _bytes_used(root: str) -> int:
    seen: dict[int, str] = {}
    once = (it for name, it in _walk(root) if _first_name(seen, name, it) == name)
    return sum(status.st_blocks * 512 for status in once)


def _first_name(first_names: dict[int, str], name: str, status: os.stat_result) -> str:
    """The name under which a file with several hard links was first met."""
    is_shared = status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)
    return first_names.setdefault(status.st_ino, name) if is_shared else name


def _walk(root: str) -> Iterator[tuple[str, os.stat_result]]:
    """Each folder before its files. A name starts with a slash, and the root's is empty."""
    waiting = [""]
    while waiting:
        name = waiting.pop()
        status = os.lstat(root + name)
        yield name, status
        if stat.S_ISDIR(status.st_mode):
            waiting += [f"{name}/{each}" for each in os.listdir(root + name)]


if __name__ == "__main__":
    try:
        main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
    except OSError as problem:
        sys.exit(f"Not every file could be copied. {problem}")
