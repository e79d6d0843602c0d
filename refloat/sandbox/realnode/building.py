"""Builds images with no registry and no Docker: a Debian base, and deploy/Dockerfile on it."""

import hashlib
import json
import os
import shlex
import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

from refloat.sandbox import programs
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.realnode import debian, images

REPOSITORY = "example.invalid/refloat"

_TOOLS = (
    "buildah",
    "libassuan0",
    "libdevmapper1.02.1",
    "libgpg-error0",
    "libgpgme11",
    "libseccomp2",
    "mmdebstrap",
)
_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
_BASE_OPTIONS = (
    "--mode=root",
    "--variant=essential",
    "--include=ca-certificates,passwd,python3-venv",
    '--aptopt=Acquire::Retries "3"',
    "--dpkgopt=force-unsafe-io",
    *(f"--dpkgopt=path-exclude=/usr/share/{each}/*" for each in ("doc", "info", "locale", "man")),
    # The node may not create devices.
    "--skip=output/dev",
)
_BASE_CONFIG = {
    "Env": [
        "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin",
        # Or pip and uv would not use the host's authorities, which a build mounts there.
        f"PIP_CERT={_AUTHORITIES}",
        f"SSL_CERT_FILE={_AUTHORITIES}",
    ]
}


def python_image() -> Path:
    """The archive of a small Debian with Python, which goes by the name `images.PYTHON`."""
    recipe = [debian.release(), images.PYTHON, _BASE_OPTIONS, _BASE_CONFIG]
    digest = hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:8]
    folder = programs.cache_folder() / f"python-image-{digest}"
    return programs.filled_once(folder, lambda: _bootstrap(folder)) / "image.tar"


def refloat_image(checkout: Path, tag: str) -> Path:
    """The archive of the checkout's image, `REPOSITORY:tag`. Only the last one built is kept."""
    base = python_image()
    with tempfile.TemporaryDirectory(prefix="image-") as name:
        work = Path(name)
        digest = hashlib.sha256(f"{base} {tag}".encode())
        for file in _copy_context(checkout, work / "context"):
            digest.update(b"\0".join([bytes(file.relative_to(work)), file.read_bytes(), b""]))
        folder = programs.cache_folder() / f"refloat-image-{digest.hexdigest()[:8]}"
        return programs.filled_once(folder, lambda: _build(work, base, folder, tag)) / "image.tar"


def _bootstrap(folder: Path) -> None:
    print("Making a Debian image with mmdebstrap, once.", file=sys.stderr, flush=True)
    folder.mkdir()
    layer = folder / "layer.tar"
    _run_tool("mmdebstrap", *_BASE_OPTIONS, debian.release(), layer, debian.mirror())
    images.write_archive(folder / "image.tar", layer.read_bytes(), [images.PYTHON], _BASE_CONFIG)
    layer.unlink()


def _copy_context(checkout: Path, context: Path) -> list[Path]:
    """In the checkout itself, files come and go while the tests run."""
    rules = (checkout / "deploy/Dockerfile.dockerignore").read_text().split()
    (context / "deploy").mkdir(parents=True)
    wanted = [rule[1:] for rule in rules if rule.startswith("!")]
    for name in (*wanted, "deploy/Dockerfile", "deploy/Dockerfile.dockerignore"):
        if (checkout / name).is_dir():
            shutil.copytree(checkout / name, context / name, ignore=lambda *_: ["__pycache__"])
        else:
            shutil.copy(checkout / name, context / name)
    return sorted(path for path in context.rglob("*") if path.is_file())


def _build(work: Path, base: Path, folder: Path, tag: str) -> None:
    print("Building deploy/Dockerfile with buildah.", file=sys.stderr, flush=True)
    for older in folder.parent.glob("refloat-image-*/"):
        shutil.rmtree(older, ignore_errors=True)
    folder.mkdir()
    policy, context = work / "policy.json", work / "context"
    policy.write_text('{"default": [{"type": "insecureAcceptAnything"}]}')
    authorities = ssl.get_default_verify_paths().cafile or _AUTHORITIES
    # vfs and chroot ask the least of the host's kernel and file system.
    buildah = ["buildah", f"--root={work}/images", f"--runroot={work}/run", "--storage-driver=vfs"]
    _run_tool(*buildah, "pull", f"--signature-policy={policy}", f"docker-archive:{base}")
    _run_tool(
        *buildah,
        "build",
        f"--signature-policy={policy}",
        "--isolation=chroot",
        "--pull-never",
        f"--volume={authorities}:{_AUTHORITIES}:ro",
        f"--build-arg=BASE={images.PYTHON}",
        f"--file={context}/deploy/Dockerfile",
        f"--ignorefile={context}/deploy/Dockerfile.dockerignore",
        f"--tag=docker-archive:{folder}/image.tar:{REPOSITORY}:{tag}",
        context,
    )


def _run_tool(name: str, *arguments: str | Path) -> None:
    root = debian.root(_TOOLS)
    command = [str(root / "usr/bin" / name), *map(str, arguments)]
    with tempfile.TemporaryDirectory(prefix="libraries-") as folder:
        # buildah starts itself again without LD_LIBRARY_PATH. So it gets an index of libraries
        # that has its own too, in a mount namespace that nothing else sees.
        index, libraries = f"{folder}/index", debian.library_path(root).split(":")
        subprocess.run(["/sbin/ldconfig", "-X", "-C", index, *libraries], check=True)
        script = 'mount --bind "$0" /etc/ld.so.cache && exec "$@"'
        done = subprocess.run(
            ["unshare", "--mount", "sh", "-c", script, index, *command],
            env=os.environ | {"PATH": f"{os.environ['PATH']}:{root}/usr/bin"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    if done.returncode:
        said = f"{done.stdout[-3000:]}{done.stderr[-3000:]}"
        raise SandboxError(f"`{shlex.join(command)}` failed:\n{said}")
