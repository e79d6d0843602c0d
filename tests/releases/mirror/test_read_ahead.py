from concurrent.futures import ThreadPoolExecutor

import pytest

from releases.kube.client import KubeClient, KubeError
from releases.mirror import read_ahead
from releases.mirror.read_ahead import ReadAhead
from releases.models import Revision

# The records of the last two lie among each other when sorted by name.
NAMES = ("app", "app-two", "web", "web.v1x")


@pytest.fixture
def fetched(monkeypatch, shelf):
    for name in NAMES:
        for number in (9, 10, 11):
            shelf.put(number, "deployed" if number == 11 else "superseded", name=name)
    names, get = [], KubeClient.get

    def noting(self, path, **query):
        if "sh.helm.release" in path:
            names.append(path.partition("release.v1.")[2])
        return get(self, path, **query)

    monkeypatch.setattr(KubeClient, "get", noting)
    monkeypatch.setattr(read_ahead, "PAGE_SIZE", 2)
    return names


def test_a_first_sync_reads_pages_and_fetches_only_what_they_miss(fetched, synced):
    assert (synced().health, synced().revision) == ("healthy", 11)
    assert Revision.objects.filter(problem="").count() == 12
    assert {name.rpartition(".")[0] for name in fetched} == {"web.v1x"}


def test_a_list_that_fails_leaves_each_record_to_be_fetched(fetched, synced, monkeypatch):
    pages = KubeClient.pages

    def expiring(self, path, *, metadata_only, **query):
        if not metadata_only:
            raise KubeError("The list has expired.", 410)
        yield from pages(self, path, metadata_only=True, **query)

    monkeypatch.setattr(KubeClient, "pages", expiring)
    assert synced().health == "healthy"
    assert len(fetched) == Revision.objects.count() == 12


def test_a_record_that_has_changed_since_the_listing_is_not_given(shelf, kube):
    versions = {it: shelf.put(it)["metadata"]["resourceVersion"] for it in (1, 2)}
    shelf.put(2, "failed")
    with ThreadPoolExecutor(1) as fetchers:
        assert list(ReadAhead(kube, fetchers).take(shelf.storage, "app", versions)) == [1]
