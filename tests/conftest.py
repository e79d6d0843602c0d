import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support._as_shown", "tests.recovery.desk")

# Each file in support/ brings its own fixtures.
pytest_plugins = [
    f"tests.support.{path.stem}"
    for path in sorted(Path(__file__).with_name("support").glob("[!_]*.py"))
]


@pytest.fixture(autouse=True)
def _no_triage_from_another_test():
    if triage := sys.modules.get("web.pages.triage"):
        triage._polled.cache_clear()
