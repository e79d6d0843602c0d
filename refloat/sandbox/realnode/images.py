"""The names of the real node's own images, and the one that is built around a static busybox."""

import hashlib
import io
import json
import subprocess
import tarfile
from collections.abc import Mapping
from pathlib import Path

PAUSE = "example.invalid/pause:1"
BUSYBOX = "example.invalid/busybox:1"
# The default of REFLOAT_COPY_IMAGE. Here it is Debian with its own Python.
PYTHON = "docker.io/library/python:3.13-slim"


def write_busybox(path: Path, busybox: Path) -> Path:
    """All its names stand for one image, which sleeps by default."""
    config = {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]}
    names = [PAUSE, BUSYBOX, "docker.io/library/busybox:1.37"]
    return write_archive(path, _layer(busybox), names, config)


def write_archive(path: Path, layer: bytes, names: list[str], config: Mapping[str, object]) -> Path:
    """An image of one layer, in the format of `docker save`."""
    about = {
        "architecture": "amd64",
        "os": "linux",
        "config": config,
        "history": [{"created_by": "refloat.sandbox"}],
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": names, "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as archive:
        _add(archive, "layer.tar", layer)
        _add(archive, "config.json", json.dumps(about).encode())
        _add(archive, "manifest.json", json.dumps(manifest).encode())
    return path


def _layer(busybox: Path) -> bytes:
    tools = subprocess.check_output([busybox, "--list"], text=True).split()
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as layer:
        for name, mode in (("bin", 0o755), ("etc", 0o755), ("tmp", 0o1777)):
            _add(layer, name, type=tarfile.DIRTYPE, mode=mode)
        _add(layer, "bin/busybox", busybox.read_bytes(), mode=0o755)
        for tool in sorted(set(tools) - {"busybox"}):
            _add(layer, f"bin/{tool}", type=tarfile.SYMTYPE, linkname="busybox")
    return content.getvalue()


def _add(archive: tarfile.TarFile, name: str, content: bytes = b"", **fields: object) -> None:
    entry = tarfile.TarInfo(name)
    for key, value in {"size": len(content), **fields}.items():
        setattr(entry, key, value)
    archive.addfile(entry, io.BytesIO(content))
