"""The running mirror, against the real API server."""

from datetime import timedelta

import pytest
from django.utils import timezone

from audit.keys import KeyProblem, check_keys
from audit.trail import SYSTEM
from refloat.sandbox.objects import definition
from releases.clusters import add_cluster, remove_cluster
from releases.kube import client
from releases.kube.client import KubeClient, KubeError
from releases.kube.watching import ListAndWatch
from releases.mirror import cluster_mirror
from releases.mirror.backlog import Backlog
from releases.mirror.leases import give_up_leases, renew_leases, take_share
from releases.mirror.listing import Priority, Task
from releases.models import Cluster, Mirror, Release, Revision


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(cluster_mirror, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(cluster_mirror, "CHECK_SECONDS", 0.3)
    monkeypatch.setattr(cluster_mirror, "LONGEST_PAUSE", 0.5)


@pytest.fixture
def fetched(monkeypatch):
    """The names of the records whose payloads were asked for."""
    names, get = [], KubeClient.get

    def noting(self, path, **query):
        if "/secrets/" in path:
            names.append(path.rpartition("release.v1.")[2])
        return get(self, path, **query)

    monkeypatch.setattr(KubeClient, "get", noting)
    return names


@pytest.fixture
def relayed(transactional_db, relay, kubeconfig, namespace):
    path = kubeconfig(cluster={"server": relay.server})
    return add_cluster(actor=SYSTEM, kubeconfig=path, namespaces=[namespace])


def state(cluster):
    cluster.refresh_from_db()
    return cluster


@pytest.mark.portable
def test_changes_are_followed_and_announced(shelf, followed, start_mirror, reads, alerts, wait_for):
    start_mirror()
    wait_for(lambda: state(followed).synced_at)
    assert (followed.is_followed, followed.is_stale, followed.version[:3]) == (True, False, "v1.")
    shelf.put(1)
    reads("healthy")
    shelf.put(2, "failed")
    assert [f"{reads('failed').ref} has failed"] == alerts()
    shelf.delete(1, 2)
    reads("uninstalled")
    remove_cluster(actor=SYSTEM, name=followed.name)
    assert not Release.objects.exists()


def test_time_alone_makes_a_release_stuck_and_ends_a_loop(
    shelf, followed, start_mirror, reads, synced, settings
):
    settings.REFLOAT_STUCK_AFTER = 100
    shelf.put(1, "pending-upgrade", ago=98)
    for number in (1, 2, 3):
        shelf.put(number, "failed", name="loop", ago=3598)
    start_mirror()
    assert "stopped" in reads("stuck").summary
    assert reads("failed", name="loop").reassess_at is None


def test_a_release_is_blocked_while_its_crd_is_gone(shelf, followed, start_mirror, reads, app4):
    crd = definition("Widget", group := f"{shelf.namespace}.example.com")
    app4.create(crd)
    shelf.put(1, manifest=f"{{apiVersion: {group}/v1, kind: Widget, metadata: {{name: a}}}}")
    start_mirror()
    reads("healthy")
    app4.delete("crd", f"widgets.{group}")
    assert f"{group}/v1 Widget" in reads("blocked").summary
    app4.create(crd)
    reads("healthy")


def test_troubled_releases_are_read_first_and_a_restart_refetches_nothing(
    shelf, followed, start_mirror, reads, fetched
):
    shelf.put(1, name="a")
    shelf.put(1, "failed", name="b")
    shelf.put(2, name="b")
    shelf.put(1, "failed", name="c")
    stop = start_mirror()
    reads("healthy", name="a")
    stop()
    assert [name[0] for name in fetched] == ["c", "b", "b", "a"]

    fetched.clear()
    shelf.put(2, "failed", name="a")
    start_mirror()
    reads("failed", name="a")
    assert fetched == ["a.v2"]


def test_an_outage_is_reported_and_made_up_for(
    shelf, relay, relayed, start_mirror, reads, fetched, wait_for
):
    shelf.put(1)
    start_mirror()
    reads("healthy")
    relay.refusing = True
    relay.cut()
    assert "Check that the cluster is up" in wait_for(lambda: state(relayed).error)
    assert Release.objects.get().health == "healthy"
    shelf.put(2, "failed")
    relay.refusing = False
    reads("failed")
    wait_for(lambda: not state(relayed).error)
    # The new list and the watch that resumes may both bring the new record.
    assert (fetched.count("app.v1"), set(fetched)) == (1, {"app.v1", "app.v2"})


def test_a_damaged_row_is_fetched_again(shelf, synced, start_mirror, reads, wait_for):
    check_keys()
    shelf.put(1)
    start_mirror()
    reads("healthy")
    Revision.objects.update(payload=b"damaged")
    with pytest.raises(KeyProblem, match="fetched from the cluster again"):
        Revision.objects.get().record()
    wait_for(lambda: bytes(Revision.objects.get().payload) != b"damaged")
    assert Revision.objects.get().record().version == 1

    # And when it is the mirror that finds the damage.
    Revision.objects.update(payload=b"damaged")
    shelf.put(2, "failed")
    reads("failed")
    assert [each.record().version for each in Revision.objects.order_by("number")] == [1, 2]


def test_a_damaged_row_holds_up_no_other_release_but_a_wrong_key_is_reported(
    shelf, followed, synced, start_mirror, reads, wait_for, settings
):
    check_keys()
    shelf.put(1, name="a")
    synced()
    Revision.objects.update(payload=b"damaged")
    shelf.put(2, "failed", name="a")
    shelf.delete(1, name="a")
    shelf.put(1, name="b")
    start_mirror()
    reads("healthy", name="b")
    wait_for(lambda: "1 of the releases could not be read" in state(followed).warning)

    settings.REFLOAT_ENCRYPTION_KEYS = ["another key".ljust(32)]
    assert "Put that key back" in wait_for(lambda: state(followed).error)


def test_a_silent_connection_is_given_up(shelf, relay, relayed, start_mirror, reads, monkeypatch):
    for name in ("WATCH_SECONDS", "WATCH_GRACE", "READ_TIMEOUT"):
        monkeypatch.setattr(client, name, 1)
    shelf.put(1)
    start_mirror()
    reads("healthy")
    relay.silence()
    shelf.put(2, "failed")
    reads("failed")


def test_a_watch_that_is_too_old_lists_again(
    own_sandbox, new_shelf, start_mirror, reads, monkeypatch
):
    # A young API server still has every event; one that restarts has none from before.
    shelf = new_shelf(own_sandbox.create_namespace("shop"), own_sandbox)
    own_sandbox.restart_api_server()
    followed = add_cluster(actor=SYSTEM, kubeconfig=own_sandbox.kubeconfig)
    refusals, listings = [], []

    def outdated_at_first(self, client, path, items=ListAndWatch._items):
        yield from items(self, client, path)
        if self._query == {"labelSelector": "owner=helm"} and not listings:
            listings.append(shelf.put(1, "failed"))
            self._version = "1"

    def run(self, *arguments, run=ListAndWatch.run):
        try:
            run(self, *arguments)
        except KubeError as error:
            refusals.append(error.status)
            raise

    monkeypatch.setattr(ListAndWatch, "_items", outdated_at_first)
    monkeypatch.setattr(ListAndWatch, "run", run)
    start_mirror()
    reads("failed")
    assert (refusals, state(followed).error) == ([410], "")


def test_a_cluster_that_hangs_delays_no_other(
    shelf, followed, relay, kubeconfig, start_mirror, reads, monkeypatch
):
    monkeypatch.setattr("releases.kube.transport.CONNECT_TIMEOUT", 600)
    relay.mute = True
    hanging = Cluster.objects.create(
        name="a", kubeconfig=kubeconfig(cluster={"server": relay.server})
    )
    shelf.put(1, "failed")
    stop = start_mirror()
    reads("failed")
    assert (state(hanging).is_followed, hanging.synced_at, hanging.error) == (True, None, "")
    relay.close()
    stop()


@pytest.mark.portable
def test_mirrors_share_the_clusters_and_take_over_from_a_dead_one(transactional_db):
    Cluster.objects.bulk_create(Cluster(name=name) for name in "abc")

    def share(holder):
        renew_leases(holder)
        return "".join(sorted(each.name for each in take_share(holder)))

    assert [share(each) for each in ("one", "two", "one", "two")] == ["abc", "", "ab", "c"]
    past = timezone.now() - timedelta(seconds=1)
    Mirror.objects.filter(name="one").update(alive_until=past)
    Cluster.objects.filter(lease_holder="one").update(lease_until=past)
    assert [share(each) for each in ("two", "one")] == ["abc", ""]
    give_up_leases("two")
    assert share("one") == "abc"


def test_a_killed_mirror_is_replaced_by_another(new_stack, shelf, wait_for):
    stack = new_stack(namespaces=[shelf.namespace], env={"REFLOAT_LEASE_SECONDS": 2})

    def column(model, name):
        rows = f"{model}.objects.values_list({name!r}, flat=True)"
        return stack.shell(f"from releases.models import *; result = [it for it in {rows} if it]")

    mirrors = stack.start_all("mirror", "mirror")
    [holder] = wait_for(lambda: column("Cluster", "lease_holder"))
    [leader] = [each for each in mirrors if f"/{each.pid}/" in holder]
    leader.kill()
    shelf.put(1, "failed")
    wait_for(lambda: column("Release", "health") == ["failed"])


def test_a_live_change_overtakes_the_backlog_and_keeps_what_was_listed():
    backlog = Backlog()
    backlog.add(Task("ns", name, {1: "10", 2: "11"}, quiet=True) for name in "ab")
    backlog.add([Task("ns", "b", {3: "12"}, Priority.LIVE)])
    assert backlog.take(0) == Task("ns", "b", {1: "10", 2: "11", 3: "12"}, Priority.LIVE)
    assert (backlog.take(0).name, backlog.behind) == ("a", 1)
    assert (backlog.take(0), backlog.behind) == (None, 0)
