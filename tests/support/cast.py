"""The fixed cast of users, and Refloat running inside the test's own process."""

import pytest
from django.contrib.auth.models import User

from access.caller import Caller
from access.grants import give_grant
from audit.trail import SYSTEM

PASSWORD = "a test-only passphrase"


@pytest.fixture
def new_caller(db):
    def make(name, role=None, **where):
        user = User.objects.create_user(name, password=PASSWORD)
        if role:
            give_grant(actor=SYSTEM, user=user, role=role, **where)
        return Caller.of(user, address="127.0.0.1")

    return make


@pytest.fixture
def viewer(new_caller):
    return new_caller("viewer", "viewer")


@pytest.fixture
def operator(new_caller):
    return new_caller("operator", "operator")


@pytest.fixture
def approver(new_caller):
    return new_caller("approver", "approver")


@pytest.fixture
def admin(new_caller):
    return new_caller("admin", "admin")


@pytest.fixture
def outsider(new_caller):
    """An admin, but of a namespace that holds nothing."""
    return new_caller("outsider", "admin", namespace="elsewhere")


@pytest.fixture
def cluster(sandbox, db):
    from releases.models import Cluster

    return Cluster.objects.create(
        name=sandbox.name, kubeconfig=str(sandbox.kubeconfig), context=sandbox.name
    )


@pytest.fixture
def mirrored(cluster):
    from releases.mirror.refresh import refresh_release

    return lambda namespace, name="app": refresh_release(
        cluster=cluster, namespace=namespace, name=name
    )


@pytest.fixture
def run_plan(settings, request):
    """Does a worker's part for an approved plan, and checks that it did what it showed."""
    from recovery.execution import writer
    from recovery.execution.executor import execute
    from tests.support._as_shown import check_as_shown, pods_of

    # Long enough that the heartbeat's thread never meets the test's open transaction.
    settings.REFLOAT_LEASE_SECONDS = 3600
    perform = writer.perform

    def run(plan):
        # A test in which someone else acts during the run asserts the result itself.
        is_disturbed = writer.perform is not perform or "while_waiting" in request.fixturenames
        pods = {} if is_disturbed else pods_of(plan)
        execute(plan.pk)
        plan.refresh_from_db()
        if plan.is_completed and not is_disturbed:
            check_as_shown(plan, pods)
        return plan

    return run
