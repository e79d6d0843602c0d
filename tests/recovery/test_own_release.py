"""Refloat makes no plan for a release that it runs on."""

import pytest

from access.refusals import Conflict
from recovery.planning import own_release
from recovery.proposing import propose_plan
from refloat.sandbox.objects import deployment, service


@pytest.fixture
def broken(release, settings, monkeypatch):
    """Its pod passes for the one that Refloat runs in."""
    release.breaks(*([deployment("web", label=it), service("db")] for it in ("app", "new")))
    [(pod, settings.REFLOAT_OWN_POD_UID)] = release.app.uids("pods").items()
    monkeypatch.setattr(own_release.socket, "gethostname", lambda: pod)
    return release


def test_its_own_release_is_refused_but_not_a_namesake_in_another_cluster(broken, settings):
    settings.REFLOAT_OWN_RELEASE = f"{broken.app.namespace}/{broken.app.name}"
    with pytest.raises(Conflict, match="holds Refloat itself"):
        broken.propose()
    with pytest.raises(Conflict, match="holds Refloat itself"):
        propose_plan(caller=broken.proposer, ref=broken.app.id, goal="uninstall", reason="a test")

    settings.REFLOAT_OWN_POD_UID = "that of another cluster's pod"
    assert broken.propose().state == "proposed"


def test_the_release_of_its_database_is_refused(broken, settings, monkeypatch):
    settings.REFLOAT_OWN_RELEASE = f"{broken.app.namespace}/refloat"
    monkeypatch.setitem(settings.DATABASES["default"], "HOST", "db")
    with pytest.raises(Conflict, match="holds Refloat's database"):
        broken.propose()

    monkeypatch.setitem(settings.DATABASES["default"], "HOST", "db.elsewhere")
    assert broken.propose().state == "proposed"


@pytest.mark.parametrize(
    ("host", "named"),
    [
        ("db", ("own", "db")),
        ("db.shop", ("shop", "db")),
        ("DB.shop.svc.cluster.local.", ("shop", "db")),
        ("db-0.db.shop.svc", ("shop", "db")),
        ("db.abc.eu.rds.example.com", None),
    ],
)
def test_a_host_name_leads_to_a_service(host, named):
    assert own_release.service_named_by(host, "own") == named
