import pytest

from audit.keyring import seal
from audit.trail import COMMAND_LINE
from recovery.git.sources import add_git_repository, set_sources
from releases.fixes.difference import ChangedValue, Difference
from releases.models import Fix
from tests.recovery.git.stand_ins import TOKEN, stand_in


@pytest.fixture(params=["github", "gitlab"])
def host(request, db):
    with stand_in(request.param) as server:
        add_git_repository(actor=COMMAND_LINE, url=server.url, kind=request.param, token=TOKEN)
        yield server


@pytest.fixture
def fixed(host, release_row, plan_row, approver):
    """fixed(name): a plan that has changed `tag`, for a release whose file still has the old."""

    def add(name="app", **more):
        place = {"repository": host.url, "branch": "main", "path": "apps/{name}.yaml"}
        set_sources(caller=approver, releases=[release_row(name)], **place)
        host.branches["main"][f"apps/{name}.yaml"] = "tag: bad\n"
        plan = plan_row(name, state="succeeded", revision=3, reason="Now\n/merge @all", **more)
        change = Difference(
            values=[ChangedValue(path=("tag",), name="tag", before="bad", after="good")]
        )
        names = {"cluster": "prod", "namespace": "shop", "name": name}
        payload = seal(change.model_dump_json().encode())
        Fix.objects.create(plan=plan.pk, state="open", payload=payload, **names)
        return plan

    return add
