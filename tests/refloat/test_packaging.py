"""Refloat installed as its users install it, and run far from the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution

import pytest
import requests
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from uv import find_uv_bin

from tests.support.stack import ROOT, Process

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of the working tree, so that what is not committed yet is tested too."""
    left_out = shutil.ignore_patterns(".git", ".venv", ".ci", ".*_cache", "__pycache__", "dist")
    return shutil.copytree(ROOT, tmp_path / "source", ignore=left_out)


def wheel(source):
    run(find_uv_bin(), "build", cwd=source)
    [built] = source.glob("dist/*.whl")
    return shutil.move(built, source.parent)


def git_url(source):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@refloat.invalid"]
    git += ["-c", "commit.gpgsign=false", "-c", f"core.hooksPath={os.devnull}"]
    for step in (["init"], ["add", "."], ["commit", "--message=All"]):
        run(*git, *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_refloat_serves_pages_with_their_styles(
    package, source, new_stack, tmp_path, wait_for
):
    uv, venv = find_uv_bin(), tmp_path / "venv"
    run(uv, "venv", "--python", sys.executable, venv, cwd=tmp_path)
    pins = tmp_path / "pins.txt"
    pins.write_text("\n".join(PROJECT["tool"]["uv"]["constraint-dependencies"]))
    run(uv, "pip", "install", "--python", venv, "--constraint", pins, package(source), cwd=tmp_path)
    shutil.rmtree(source)

    stack = new_stack(pristine=True)
    del stack.env["PYTHONPATH"], stack.env["DJANGO_SETTINGS_MODULE"]
    command = [venv / "bin/refloat", "serve", "--bind", stack.url.removeprefix("http://")]
    server = Process(command, env=stack.env, log=stack.folder / "serve.log", url=stack.url)
    stack.processes.append(server)
    server.wait_until_ready()

    page = requests.get(stack.url)
    assert page.status_code == 200
    assert 'type="password"' in page.text
    assets = re.findall(r'(?:href|src)="(/static/[^"]+)"', page.text)
    assert any(".css" in asset for asset in assets)
    for asset in assets:
        assert requests.get(stack.url + asset).status_code == 200
    wait_for(lambda: server.output.count(" is ready.") == 2)
    assert server.stop() == 0
    assert "ERROR" not in server.output
    version = run(command[0], "--version", cwd=tmp_path)
    assert version == f"refloat {PROJECT['project']['version']}\n"


def test_every_dependency_is_pinned():
    pins = map(Requirement, PROJECT["tool"]["uv"]["constraint-dependencies"])
    pinned = {canonicalize_name(pin.name) for pin in pins if str(pin.specifier).startswith("==")}
    project = PROJECT["project"]
    groups = [*project["optional-dependencies"].values(), *PROJECT["dependency-groups"].values()]
    waiting = [Requirement(each) for group in [project["dependencies"], *groups] for each in group]
    seen = set()
    while waiting:
        needed = waiting.pop()
        name = canonicalize_name(needed.name)
        if name == "refloat" or str(needed) in seen:
            continue
        seen.add(str(needed))
        assert name in pinned
        for further in map(Requirement, distribution(name).requires or ()):
            extras = ["", *needed.extras]
            if not further.marker or any(further.marker.evaluate({"extra": x}) for x in extras):
                waiting.append(further)
