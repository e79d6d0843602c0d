import pytest

from tests.recovery.desk import Desk


@pytest.fixture
def desk(mirrored, operator, admin, run_plan, settings):
    settings.REFLOAT_WAIT_SECONDS = 90
    return lambda app: Desk(app, mirrored, operator, admin, run_plan)


@pytest.fixture
def release(desk, app4):
    """Under Helm 4, whose server-side apply is the less forgiving of the two."""
    return desk(app4)


@pytest.fixture
def either(desk, app):
    """Once under each Helm."""
    return desk(app)
