import pytest

from access.refusals import BadInput
from recovery.steps.actions import Action
from refloat.sandbox.objects import claim, deployment, named, service
from tests.recovery.cases.broken import Watch
from tests.recovery.desk import BLOCKER, descriptions, images, relabelled

MOUNTS_DATA = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}


def web(tier, tag="1", **options):
    return relabelled(deployment("web", tag, **options), app=tier)


def front(tier):
    return service("web", selector={"app": tier})


def selector(app):
    return app.get("service", "web")["spec"]["selector"]


def break_before_the_service_moves(release, tag="2"):
    app = release.app
    release.breaks([front("old"), web("old")], [front("new"), web("new", tag)])
    app.patch("service", "web", {"spec": {"selector": {"app": "old"}}}, manager="helm")


def test_a_changed_label_value_keeps_the_service_on_the_old_pods_until_new_ones_serve(
    desk, app3, wait_for
):
    release = desk(app3)
    break_before_the_service_moves(release, "slow")
    plan = release.approve(release.propose())
    # Helm moved the Service for a moment. Its label shows that Endpoints are past that.
    app3.patch("service", "web", {"metadata": {"labels": {"seen": "yes"}}})
    wait_for(lambda: app3.get("endpoints", "web")["metadata"]["labels"].get("seen"))
    app3.patch("service", "web", {"metadata": {"labels": {"seen": None}}})
    watch = Watch(app3, "endpoints")

    assert release.run(plan).state == "succeeded"

    steps = descriptions(plan)
    assert steps.index("Wait until Deployment web is ready") < steps.index("Patch Service web")
    seen = [event["object"] for event in watch.finish()]
    assert all(each["subsets"][0].get("addresses") for each in seen)
    assert selector(app3) == {"app": "new"}
    wait_for(lambda: images(app3) == ["web:slow"])
    assert release.ownerless() == []


def test_new_pods_that_never_start_leave_the_old_ones_serving_and_going_back_adopts_them(
    desk, app3, wait_for
):
    release = desk(app3)
    break_before_the_service_moves(release, "broken")
    old_pods = app3.uids("pods")

    plan = release.attempt(timeout=15)

    assert plan.state == "failed"
    assert "web:broken" in plan.error
    assert app3.statuses() == ["deployed", "failed", "failed"]
    assert selector(app3) == {"app": "old"}
    image = {"spec": {"template": {"spec": {"containers": [{"name": "web", "image": "a/b:slow"}]}}}}
    app3.patch("deployment", "web", image)
    with pytest.raises(BadInput, match="Service web would switch to the new pods of Deployment"):
        release.propose(2, confirm=["Deployment web"])

    release.recover(1)

    wait_for(lambda: app3.uids("pods") == old_pods)
    assert release.ownerless() == []


def test_a_renamed_deployment_whose_pods_would_be_refused_needs_confirming(desk, app3):
    release = desk(app3)
    renamed = deployment("next", pod={"serviceAccountName": "absent"})
    release.breaks([BLOCKER[0], deployment("web")], [BLOCKER[1], renamed])
    app3.delete("deployment", "next")
    create = {"Deployment next": "create"}

    with pytest.raises(BadInput, match="Deployment next is missing and needs a choice"):
        release.propose()
    with pytest.raises(BadInput, match=r"confirm it .* Its pods would be refused: .*absent"):
        release.propose(actions=create)
    plan = release.propose(actions=create, confirm=create)

    warning = "Deployment next is created although it is not expected to work."
    assert warning in plan.impact["warnings"]


def test_two_pods_never_share_a_read_write_once_claim(release):
    app = release.app
    release.breaks(
        [claim("data", "1Gi"), web("old", pod=MOUNTS_DATA)],
        [claim("data", "1Gi"), web("new", "2", pod=MOUNTS_DATA)],
    )
    volume = app.get("pvc", "data")["spec"]["volumeName"]
    watch = Watch(app, "pods")

    plan = release.recover()

    changes = [
        (event["type"], event["object"]["metadata"]["labels"]["app"]) for event in watch.finish()
    ]
    assert changes.index(("DELETED", "old")) < changes.index(("ADDED", "new"))
    assert plan.impact["downtime"]
    assert app.get("pvc", "data")["spec"]["volumeName"] == volume
    assert release.ownerless() == []


def test_live_replicas_and_annotations_outlast_the_recreate_and_the_next_upgrade(either):
    app = either.app

    def touch():
        app.kubectl("scale", "deployment/web", "--replicas=3")
        app.kubectl("annotate", "deployment/web", "on-call=storage")

    either.breaks([deployment("web")], [deployment("web", "2", label="name")], meanwhile=touch)

    either.recover()
    app.chart("3.0.0", deployment("web", "3", label="name"))
    app.deploy()

    live = app.get("deployment", "web")
    assert (live["spec"]["replicas"], live["metadata"]["annotations"]["on-call"]) == (3, "storage")


def test_a_recreated_deployment_can_be_given_replicas_by_a_later_chart(release):
    release.breaks([deployment("web")], [deployment("web", label="name")])

    release.recover()
    release.app.chart("3.0.0", deployment("web", label="name", replicas=2))
    release.app.deploy()

    assert release.app.get("deployment", "web")["spec"]["replicas"] == 2


def test_a_replacement_that_is_refused_after_the_delete_is_undone(either, wait_for):
    app = either.app
    either.breaks([deployment("web")], [deployment("web", "2", label="name")])
    pods = app.uids("pods")
    either.refuse_for_real(
        wait_for, "apps", "deployments", "'app' in object.spec.selector.matchLabels"
    )

    plan = either.attempt()

    assert plan.state == "failed"
    assert "put back from its backup" in plan.error
    assert "not for real" in plan.error
    assert app.statuses() == ["deployed", "failed", "failed"]
    app.wait_ready()
    assert (app.uids("pods"), either.ownerless()) == (pods, [])
    app.chart("3.0.0", deployment("web", "3"))
    app.deploy()


def test_abandoning_the_deployment_but_not_its_service_is_called_an_outage(release):
    release.breaks([front("old"), web("old")], [front("new"), web("new")])

    plan = release.propose(None, {"Deployment web": "abandon"}, confirm=["Service web"])

    assert plan.impact["downtime"] == [
        "Service web will have no pod to send requests to: its selector does not match the labels "
        "of Deployment web. It stays down."
    ]
    assert plan.will_fail_again


@pytest.mark.parametrize("obstacle", ["quota", "pod security"])
def test_a_deployment_whose_new_pods_would_be_refused_is_not_deleted(release, obstacle, wait_for):
    app = release.app
    release.breaks([web("old")], [web("new")])
    if obstacle == "quota":
        app.create(named("v1", "ResourceQuota", "cpu", spec={"hard": {"requests.cpu": "1"}}))
        wait_for(lambda: app.get("resourcequota", "cpu")["status"].get("used"))
    else:
        app.kubectl(
            "label", "namespace", app.namespace, "pod-security.kubernetes.io/enforce=restricted"
        )

    wait_for(lambda: Action.RECREATE in release.offer("Deployment web").withheld)

    assert release.offer("Deployment web").recommended is None
