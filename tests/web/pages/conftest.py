from functools import cache

import pytest

from tests.support.api import Api

IS_MIRRORED = """
from releases.models import Release
result = Release.objects.filter(**fields).exists()
"""


@pytest.fixture(scope="module")
def account(stack):
    """account(role): the same person each time, with that role everywhere."""
    return cache(stack.user)


@pytest.fixture
def api(stack, account):
    return Api(stack.url, account("operator").token)


@pytest.fixture
def page_of(stack, wait_for):
    """page_of(app, **fields): the release's address, once the mirror has caught up with Helm."""

    def page(app, **fields):
        statuses = app.statuses()
        fields |= {"namespace": app.namespace, "revision": len(statuses), "status": statuses[-1]}
        wait_for(lambda: stack.shell(IS_MIRRORED, fields=fields))
        return f"/releases/{app.id}/"

    return page
