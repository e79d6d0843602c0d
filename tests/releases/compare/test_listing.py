"""A large release is read with a few lists, and is judged as if each object had been fetched."""

import pytest

from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map
from releases.kube.client import KubeClient
from releases.kube.config import connect

NAMES = [f"part-{number}" for number in range(10)]


@pytest.fixture
def fetched(app3, monkeypatch):
    install(app3, *(config_map(name, mode="a") for name in NAMES))
    path = f"/api/v1/namespaces/{app3.namespace}/configmaps"
    app3.api.request("DELETE", f"{path}/part-1")
    app3.patch("configmap", "part-2", {"metadata": {"labels": None}})
    app3.patch("configmap", "part-3", {"data": {"mode": "b"}})
    names, get = set(), KubeClient.get

    def noting(self, asked, **query):
        if asked.startswith(path):
            names.add(asked.rpartition("/")[2])
        return get(self, asked, **query)

    monkeypatch.setattr(KubeClient, "get", noting)
    return names


def shown(resource):
    return resource.verdict, resource.reason, resource.changes, resource.live_text


def test_only_what_a_list_does_not_give_is_fetched(app3, fetched, comparer, tmp_path):
    listing = comparer(app3)
    resources = listing.compare().resources

    # The first one tells which field manager is Helm's.
    assert fetched == {"part-0", "part-1", "part-2"}
    verdicts = [each.verdict for each in resources]
    assert verdicts == ["in_sync", "missing", "unowned", "patchable", *["in_sync"] * 6]
    assert [shown(it) for it in resources] == [
        shown(listing.resource(it.identity)) for it in resources
    ]

    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "create", "patch"]}]
    no_lists = connect(str(app3.cluster.restricted_kubeconfig(tmp_path / "config", rules=rules)))
    assert [it.verdict for it in comparer(app3, client=no_lists).compare().resources] == verdicts
    assert fetched == set(NAMES)
