"""Debian's container programs, unpacked into the sandbox's cache. Nothing is installed."""

import hashlib
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from refloat.sandbox import programs
from refloat.sandbox.errors import SandboxError, UnsupportedHost

PACKAGES = (
    "busybox-static",
    "containerd",
    "containernetworking-plugins",
    "iptables",
    "libip4tc2",
    "libip6tc2",
    "libseccomp2",
    "libxtables12",
    "runc",
)

# The host's sources, keys and proxy, but lists and caches of our own. Its hooks would touch the
# host's caches.
APT_CONFIG = """\
Dir::State::Lists "{folder}/lists";
Dir::Cache "{folder}/cache";
Acquire::Languages "none";
Acquire::Retries "3";
APT::Sandbox::User "root";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Update::Post-Invoke-Stats;
"""


def root(packages: tuple[str, ...] = PACKAGES) -> Path:
    """A folder that holds the packages' files, fetched on first use."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        raise UnsupportedHost("It takes containerd from Debian's packages, and needs apt-get.")
    # They are linked against the C library of the host's release.
    digest = hashlib.sha256(" ".join([release(), *packages]).encode()).hexdigest()[:8]
    folder = programs.cache_folder() / f"debian-{digest}"
    return programs.filled_once(folder, lambda: _fetch(folder, packages))


def release() -> str:
    return platform.freedesktop_os_release().get("VERSION_CODENAME", "")


def library_path(folder: Path) -> str:
    return ":".join(str(folder / each / "x86_64-linux-gnu") for each in ("usr/lib", "lib"))


def busybox() -> Path:
    return next(path for each in ("usr/bin", "bin") if (path := root() / each / "busybox").exists())


def mirror() -> str:
    """The line of sources.list from which the host gets its own release."""
    with _own_apt() as apt:
        wanted = (f"Release: {release()}", "Origin: Debian", "Component: main")
        found = apt("indextargets", "--format=$(REPO_URI)", *wanted).split()
    if not found:
        raise UnsupportedHost(f"None of apt's sources answers for Debian {release()}.")
    return f"deb {found[0]} {release()} main"


def _fetch(target: Path, packages: tuple[str, ...]) -> None:
    print(f"Fetching {', '.join(packages)} with apt-get, once.", file=sys.stderr, flush=True)
    with _own_apt() as apt, tempfile.TemporaryDirectory(prefix="debs-") as downloads:
        apt("download", *packages, cwd=downloads)
        for package in Path(downloads).glob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, target], check=True)


@contextmanager
def _own_apt() -> Iterator[Callable[..., str]]:
    """Gives a function that runs apt-get on fresh lists, and returns its output."""
    with tempfile.TemporaryDirectory(prefix="apt-") as name:
        folder = Path(name)
        for each in ("lists/partial", "cache/archives/partial"):
            (folder / each).mkdir(parents=True)
        (folder / "apt.conf").write_text(APT_CONFIG.format(folder=folder))
        apt = ["apt-get", "--quiet", "--config-file", str(folder / "apt.conf")]
        # An unrelated source may fail: only what follows tells whether that matters.
        update = subprocess.run([*apt, "update"], capture_output=True, text=True)

        def run(*arguments: str, cwd: str | None = None) -> str:
            done = subprocess.run([*apt, *arguments], cwd=cwd, capture_output=True, text=True)
            if done.returncode:
                raise SandboxError(
                    f"Could not fetch Debian's packages:\n{update.stderr}{done.stderr}"
                )
            return done.stdout

        yield run
