"""Runs Helm with no credential, a clean environment, and limits on time, memory and output."""

import os
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

SECONDS = 30
# Address space, of which Go sets about half aside before it reads a chart.
MEMORY_MIB = 2048
OUTPUT_MIB = 64
MAX_ERROR = 1500

_RUNNING = threading.BoundedSemaphore(4)
# Python cannot set a child's limits safely from a thread. macOS has no limit on memory.
_LIMITED = f'ulimit -v {MEMORY_MIB << 10} 2>/dev/null; ulimit -f {OUTPUT_MIB << 11}; exec "$@"'
_OUT_OF_MEMORY = re.compile(
    r"^(?:fatal error|runtime).*(?:memory|stack|pthread_create)|^SIGABRT", re.MULTILINE
)


class HelmError(Exception):
    """The message may quote values: mask it before it is shown."""


class NoHelm(HelmError):
    pass


class OverLimit(HelmError):
    pass


def find_helm(program: str) -> str:
    if found := shutil.which(program):
        return os.path.abspath(found)
    raise NoHelm(
        f"This needs Helm, and Refloat's server has no program {program!r}. Install Helm 3.16 or "
        "later, or Helm 4, and put it on PATH or name it in REFLOAT_HELM."
    )


@contextmanager
def private_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="refloat-helm-") as folder:
        yield Path(folder)


def run_helm(
    helm: str,
    *arguments: str,
    folder: Path,
    environment: Mapping[str, str],
    given: str = "",
    seconds: float | None = None,
) -> bytes:
    """Its output. `folder` is its home and its working folder; `given` is its input."""
    seconds = seconds or SECONDS
    clean = {"HOME": str(folder), "TMPDIR": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}
    # Each thread's stack and heap count against the limit.
    clean |= {"GOMAXPROCS": "2", "MALLOC_ARENA_MAX": "1", "GOGC": "300", "GOMEMLIMIT": "500MiB"}
    with _RUNNING, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        try:
            ended = subprocess.run(
                ["/bin/sh", "-c", _LIMITED, "sh", helm, *arguments],
                cwd=folder,
                env=clean | dict(environment),
                input=given.encode(),
                stdout=output,
                stderr=errors,
                timeout=seconds,
            )
        except subprocess.TimeoutExpired:
            raise OverLimit(f"Helm was stopped after its limit of {seconds:g} seconds.") from None
        if output.tell() >= OUTPUT_MIB << 20:
            raise OverLimit(f"Helm was stopped at its limit of {OUTPUT_MIB} MiB of output.")
        output.seek(0)
        errors.seek(0)
        if ended.returncode:
            raise _error_of(errors.read(1 << 20).decode(errors="replace"))
        return output.read()


def _error_of(text: str) -> HelmError:
    if _OUT_OF_MEMORY.search(text):
        return OverLimit(f"Helm was stopped at its limit of {MEMORY_MIB >> 10} GiB of memory.")
    _, found, error = text.partition("Error: ")
    said = re.sub(r"^(?:UPGRADE|INSTALLATION) FAILED: ", "", error if found else text).strip()
    return HelmError(said or "Helm ended without a message.")
