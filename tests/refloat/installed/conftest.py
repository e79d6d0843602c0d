import tomllib

import pytest

from refloat.sandbox.realnode import building
from tests.refloat.installed.installation import Installation
from tests.support.stack import ROOT


@pytest.fixture(scope="session")
def sandbox(real_sandbox):
    """The real node, with the image of this checkout on it."""
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    real_sandbox.import_image(building.refloat_image(ROOT, version))
    return real_sandbox


@pytest.fixture
def refloat(sandbox, new_app, helm4):
    """Not installed yet. Its namespace admits only restricted pods."""
    home = new_app(helm4, name="refloat")
    home.kubectl(
        "label", "namespace", home.namespace, "pod-security.kubernetes.io/enforce=restricted"
    )
    installation = Installation(home)
    yield installation
    installation.close()
