import io
import json

import pytest
from django.core.management import call_command
from django.utils import timezone

from access.refusals import BadInput, Conflict, NotFound
from audit.models import Entry
from audit.trail import SYSTEM
from recovery.models import Plan
from refloat.sandbox.processes import free_ports
from releases import pinning
from releases.clusters import (
    add_cluster,
    adopt_default_cluster,
    default_cluster_problem,
    url_safe,
)
from releases.mirror.refresh import sync_cluster
from releases.models import Cluster, Release
from releases.pinning import WrongCluster

pytestmark = pytest.mark.usefixtures("transactional_db")


@pytest.fixture(autouse=True)
def always_recheck(monkeypatch):
    monkeypatch.setattr(pinning, "RECHECK_SECONDS", 0)


@pytest.fixture
def restricted(sandbox, tmp_path):
    def write(namespaces, verbs=("get", "list", "watch")):
        rules = [{"apiGroups": [""], "resources": ["secrets"], "verbs": list(verbs)}]
        return sandbox.restricted_kubeconfig(tmp_path / "few", rules=rules, namespaces=namespaces)

    return write


def command(*arguments):
    output = io.StringIO()
    call_command("cluster", *map(str, arguments), stdout=output, stderr=output)
    return output.getvalue()


@pytest.mark.parametrize(
    ("context", "name"),
    [
        ("gke_shop_europe-west1_prod", "gke_shop_europe-west1_prod"),
        ("arn:aws:eks:eu-west-1:1:cluster/prod", "arn-aws-eks-eu-west-1-1-cluster-prod"),
        ("admin@prod", "admin-prod"),
        ("..", "cluster-5ec1f7e7"),
    ],
)
def test_a_clusters_name_is_its_contexts_made_url_safe(context, name):
    assert url_safe(context) == name


def test_a_cluster_is_added_changed_listed_and_removed_on_the_record(sandbox):
    add = ("add", "prod", "--kubeconfig", sandbox.kubeconfig, "-n")
    assert command(*add, "default,a") == (
        "Following prod (a, default).\nWarning: There is no namespace a yet.\n"
    )
    with pytest.raises(Conflict, match="--update"):
        command(*add, "c")
    command(*add, "c", "--update")
    [listed] = json.loads(command("list", "-o", "json"))
    assert (listed["name"], listed["namespaces"]) == ("prod", ["c"])
    assert "no mirror is running" in command("list")
    command("remove", "prod")
    with pytest.raises(NotFound):
        command("remove", "prod")
    actions = Entry.objects.order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["cluster.added", "cluster.changed", "cluster.removed"]


def test_a_mistyped_namespace_does_not_cost_a_last_good_revision(followed, sandbox, shelf, synced):
    shelf.put(1)
    synced()
    shelf.put(2, "failed")
    shelf.delete(1)
    synced()
    narrow = ("add", followed.name, "--kubeconfig", sandbox.kubeconfig, "--update", "-n", "typo")
    with pytest.raises(Conflict, match=f"last good revision of {shelf.namespace}/app"):
        command(*narrow)
    assert synced().last_good_revision == 1
    command(*narrow, "-n", shelf.namespace)
    command(*narrow, "--force")
    assert not Release.objects.exists()


@pytest.mark.parametrize(("state", "ending"), [("queued", "cancelled"), ("running", "failed")])
def test_a_cluster_is_removed_under_a_plan_only_by_force(followed, state, ending):
    for cluster in (followed.name, "another"):
        Plan.objects.create(cluster=cluster, state=state, script=b"", expires_at=timezone.now())
    with pytest.raises(Conflict, match=f"is {state} on"):
        command("remove", followed.name)
    command("remove", followed.name, "--force")
    states = dict(Plan.objects.values_list("cluster", "state"))
    assert states == {followed.name: ending, "another": state}
    assert not Cluster.objects.exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"context": "other"}, "no context named other.*it has: sandbox"),
        ({"name": "a/b"}, "letters, digits"),
        ({"namespaces": ["Shop"]}, "not a valid namespace"),
        ({"storage_driver": "sql"}, "secret or configmap"),
        ({"in_cluster": True}, "not both"),
        ({"in_cluster": True, "kubeconfig": None}, "no in-cluster account"),
    ],
)
def test_bad_settings_add_nothing(kubeconfig, options, message):
    with pytest.raises(BadInput, match=message):
        add_cluster(actor=SYSTEM, **{"kubeconfig": kubeconfig(), **options})
    assert not Cluster.objects.exists()


def test_one_release_cannot_be_followed_under_two_names(followed, kubeconfig):
    with pytest.raises(Conflict, match="already followed as"):
        add_cluster(actor=SYSTEM, name="again", kubeconfig=kubeconfig())
    with pytest.raises(Conflict, match="already followed as"):
        add_cluster(
            actor=SYSTEM, name="unanswered", kubeconfig=kubeconfig("old", user={"token": "expired"})
        )
    assert add_cluster(
        actor=SYSTEM, name="apart", kubeconfig=kubeconfig(), namespaces=["other"]
    ).uid


def test_without_a_kubeconfig_nothing_is_adopted_and_the_message_says_what_to_do(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    assert adopt_default_cluster() is None
    assert "Set KUBECONFIG" in default_cluster_problem()


def test_a_dead_default_cluster_is_adopted_and_pinned_when_it_answers(kubeconfig, monkeypatch):
    dead = {"server": f"https://127.0.0.1:{free_ports(1)[0]}"}
    monkeypatch.setenv("KUBECONFIG", kubeconfig(cluster=dead, context="admin@prod"))
    sync_cluster(cluster := adopt_default_cluster())
    assert (cluster.name, cluster.synced_at) == ("admin-prod", None)
    assert "connection refused. Check that the cluster is up" in cluster.error

    kubeconfig(context="admin@prod")
    assert adopt_default_cluster() == cluster
    cluster.connect()
    assert Cluster.objects.get().uid


def test_nothing_is_adopted_once_a_person_has_chosen(followed, kubeconfig, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", kubeconfig(context="other"))
    assert adopt_default_cluster() is None


def test_a_kubeconfig_that_leads_elsewhere_is_refused(sandbox, old_sandbox, shelf, tmp_path):
    path = tmp_path / "kubeconfig"
    path.write_text(sandbox.kubeconfig.read_text())
    cluster = add_cluster(actor=SYSTEM, kubeconfig=path, namespaces=[shelf.namespace])
    shelf.put(1)
    sync_cluster(cluster)

    path.write_text(old_sandbox.kubeconfig.read_text().replace(old_sandbox.name, sandbox.name))
    with pytest.raises(WrongCluster):
        cluster.connect()
    with pytest.raises(Conflict, match="belongs to another cluster"):
        add_cluster(actor=SYSTEM, kubeconfig=path, update=True)
    sync_cluster(cluster)
    assert "now lead to another cluster" in cluster.error
    assert Release.objects.get().health == "healthy"


def test_the_same_cluster_at_a_new_address_is_accepted(kubeconfig, relay):
    cluster = add_cluster(actor=SYSTEM, kubeconfig=kubeconfig())
    kubeconfig(cluster={"server": relay.server})
    assert cluster.connect().server == relay.server


def test_with_access_to_some_namespaces_it_says_what_it_cannot_see(
    shelf, restricted, sandbox, relay
):
    path = restricted([shelf.namespace])
    cluster = add_cluster(actor=SYSTEM, kubeconfig=path, namespaces=[shelf.namespace, "closed"])
    shelf.put(1, "failed")
    sync_cluster(cluster)
    assert Release.objects.get().health == "failed"
    assert (cluster.error, cluster.uid) == ("", "")
    assert "may not list Secrets in namespace closed" in cluster.warning

    # Without kube-system's UID, only the address tells that it is the same cluster.
    path.write_text(path.read_text().replace(sandbox.api.server, relay.server))
    with pytest.raises(WrongCluster):
        cluster.connect()


def test_without_cluster_wide_access_the_contexts_namespace_is_followed(shelf, restricted):
    path = restricted([shelf.namespace])
    sync_cluster(cluster := add_cluster(actor=SYSTEM, kubeconfig=path))
    assert "refloat cluster add --namespace" in cluster.error

    with_default = f"- context:\n    namespace: {shelf.namespace}\n"
    path.write_text(path.read_text().replace("- context:\n", with_default))
    shelf.put(1)
    sync_cluster(cluster)
    assert f"sees only namespace {shelf.namespace}" in cluster.warning
    assert Release.objects.get().health == "healthy"


@pytest.mark.parametrize(
    ("verbs", "warning"), [(("get", "list"), "may not watch"), (("list", "watch"), "not get them")]
)
def test_a_missing_verb_is_named(shelf, restricted, start_mirror, wait_for, verbs, warning):
    shelf.put(1)
    path = restricted([shelf.namespace], verbs)
    add_cluster(actor=SYSTEM, kubeconfig=path, namespaces=[shelf.namespace])
    start_mirror()
    wait_for(Cluster.objects.filter(warning__contains=warning, error="").exists)
