import pytest

from access.refusals import BadInput
from recovery.steps.actions import Action
from refloat.sandbox.cases.workloads import db_with_disks
from refloat.sandbox.objects import claim_spec, named, service, stateful_set, workload
from tests.recovery.desk import BLOCKER, images, relabelled

SCALED_AWAY = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"}}
DELETED_WITH_IT = {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}}


def db(*names, size="1Gi", storage=None, **options):
    spec = claim_spec(size, **({"storageClassName": storage} if storage else {}))
    templates = [{"metadata": {"name": name}, "spec": spec} for name in names or ["data"]]
    return stateful_set("db", volumeClaimTemplates=templates, **options)


def volumes(app):
    claims = app.objects("pvc")
    assert not [each for each in claims if "deletionTimestamp" in each["metadata"]]
    return {each["metadata"]["name"]: each["spec"]["volumeName"] for each in claims}


def test_a_renamed_claim_template_is_never_recreated(release):
    release.breaks([db("data")], [db("storage")])

    offer = release.offer("StatefulSet db")

    assert "claim template data" in offer.withheld[Action.RECREATE]
    with pytest.raises(BadInput, match="not available"):
        release.propose(None, {"StatefulSet db": "recreate"})


def test_fewer_replicas_are_neither_recreated_nor_patched_where_that_destroys_volumes(release):
    release.breaks([db(**SCALED_AWAY)], [db(size="2Gi", replicas=1, **SCALED_AWAY)])

    offer = release.offer("StatefulSet db")

    assert (offer.actions, offer.recommended) == ([Action.ABANDON], None)
    assert all("whenScaled" in why for why in offer.withheld.values())


def test_claims_that_would_go_with_their_statefulset_survive_its_recreation(release):
    release.breaks([db(**DELETED_WITH_IT)], [db(size="2Gi", **DELETED_WITH_IT)])
    before, pods = volumes(release.app), release.app.uids("pods")

    release.recover()

    assert (volumes(release.app), release.app.uids("pods")) == (before, pods)


def test_a_statefulset_whose_claims_would_go_with_it_is_never_pruned(release):
    release.breaks([BLOCKER[0], db(**DELETED_WITH_IT)], [BLOCKER[1]])

    assert release.offer("StatefulSet db").actions == [Action.ABANDON]


def test_a_new_selector_adopts_the_pods_and_keeps_their_volumes(release, wait_for):
    app = release.app
    release.breaks(
        [service("db", selector={"app": "old"}), relabelled(db(), app="old")],
        [service("db", selector={"app": "new"}), relabelled(db(), app="new")],
    )
    before = volumes(app)

    plan = release.recover()

    assert plan.impact["restarts"]
    assert (volumes(app), release.ownerless()) == (before, [])
    wait_for(lambda: app.ready_endpoints("db") == 2)


def test_an_added_claim_template_reaches_every_pod(release):
    release.breaks([db("data")], [db("data", "logs")])
    before = volumes(release.app)

    release.recover()

    after = volumes(release.app)
    assert after.keys() == {"data-db-0", "data-db-1", "logs-db-0", "logs-db-1"}
    assert before.items() <= after.items()


def test_a_claim_template_in_place_of_an_empty_dir_is_confirmed_as_a_loss(release):
    scratch = {"volumes": [{"name": "data", "emptyDir": {}}]}
    release.breaks([stateful_set("db", pod=scratch)], [db("data")])

    with pytest.raises(BadInput, match="empty disk"):
        release.propose()
    plan = release.recover(confirm=["StatefulSet db"])

    assert plan.impact["data"]
    assert volumes(release.app).keys() == {"data-db-0", "data-db-1"}


def test_claims_that_cannot_grow_are_confirmed_first_and_listed_as_still_different(release):
    app, fixed = release.app, release.app.namespace
    provisioner = app.get("storageclass", "standard")["provisioner"]
    app.create(named("storage.k8s.io/v1", "StorageClass", fixed, provisioner=provisioner))
    release.breaks([db(storage=fixed)], [db(size="2Gi", storage=fixed)])

    with pytest.raises(BadInput, match="keep their size"):
        release.propose()
    plan = release.recover(confirm=["StatefulSet db"])

    assert any("keep their size" in line for line in plan.still_differs)


def test_a_refused_statefulset_goes_back_and_finds_its_pods_again(release, wait_for):
    app = release.app
    release.breaks([relabelled(db(), app="old")], [relabelled(db(), app="new")])
    pods = app.uids("pods")
    release.refuse_for_real(
        wait_for, "apps", "statefulsets", "object.spec.selector.matchLabels.app == 'old'"
    )

    plan = release.attempt()

    assert "put back" in plan.error
    app.wait_ready()
    assert (app.uids("pods"), release.ownerless()) == (pods, [])


def test_a_recreated_daemonset_really_rolls_out_its_new_image(release, wait_for):
    release.breaks(
        [relabelled(workload("DaemonSet", "agent", "1"), app="old")],
        [relabelled(workload("DaemonSet", "agent", "2"), app="new")],
    )

    release.recover()

    assert (images(release.app), release.ownerless()) == (["agent:2"], [])


def test_a_claim_that_is_in_no_manifest_counts_for_the_result(release, after_write):
    release.breaks(*([db_with_disks("1Gi", "1"), each] for each in BLOCKER))
    app, claims = release.app, release.app.objects("pvc")
    path = app.path("pvc", claims[0]["metadata"]["name"])
    after_write("POST", "secrets", lambda: app.api.request("DELETE", path))

    assert "is Terminating" in release.leave_unwell(1).error
