import base64

import pytest

from audit.trail import COMMAND_LINE
from recovery.comparing import preview_plan
from recovery.proposing import propose_plan
from refloat.sandbox.chart_repository import chart_repository
from releases.charts.repositories import add_repository


@pytest.fixture
def repository(db, tmp_path):
    """A real HTTP repository with a password, already added."""
    basic = f"Basic {base64.b64encode(b'reader:canary-repository').decode()}"
    with chart_repository(tmp_path / "repository", authorization=basic) as served:
        login = {"username": "reader", "password": "canary-repository"}
        add_repository(actor=COMMAND_LINE, name="stable", url=served.url, **login)
        yield served


@pytest.fixture
def change():
    """change(desk, **fields of the request): proposes, approves and runs."""

    def run(desk, caller=None, **fields):
        ref = desk.mirror().ref
        plan = propose_plan(caller=caller or desk.proposer, ref=ref, reason="a test", **fields)
        plan = desk.run(desk.approve(plan))
        assert plan.state == "succeeded", (plan.error, plan.stale_changes)
        return plan

    return run


@pytest.fixture
def preview():
    def compare(desk, caller=None, **fields):
        return preview_plan(caller=caller or desk.proposer, ref=desk.mirror().ref, **fields)

    return compare
