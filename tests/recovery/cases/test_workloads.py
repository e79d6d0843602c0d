from refloat.sandbox.cases.workloads import (
    NEW_LABEL,
    agent,
    db_behind,
    db_with_disks,
    labelled_web,
    seeding,
    web_with_env,
)
from refloat.sandbox.objects import config_map, deployment, job, stateful_set
from tests.recovery.cases.broken import (
    case,
    container,
    first,
    flagged,
    flagged_only_under,
    states,
    tag,
    verdicts,
    words,
)


def ready_counts(events):
    """Of a Service's endpoints, after each change to its slices."""
    return [
        sum(bool(e["conditions"]["ready"]) for each in slices for e in each["endpoints"] or [])
        for slices in states(e for e in events if e["object"]["kind"] == "EndpointSlice")
    ]


def is_ready(pod):
    return any(each["ready"] for each in pod["status"].get("containerStatuses", []))


@case("deployment-selector")
def test_a_new_selector_goes_forward_by_recreating_and_ends_the_outage(release, wait_for):
    app = release.app
    release.shown_as("failed", last_good=1)
    wait_for(lambda: app.ready_endpoints("web") == 0)
    diff = release.diff(2)
    assert verdicts(diff) == {"Service/web": "in_sync", "Deployment/web": "immutable"}
    assert flagged_only_under(diff["Deployment/web"], "spec.selector")
    assert diff["Deployment/web"]["recommended"] == "recreate"

    with release.keeping("services"), release.watching("endpointslices", "pods") as events:
        release.recover(2)
        wait_for(lambda: app.ready_endpoints("web") == 2)

    counts = ready_counts(events)
    regained = next(position for position, count in enumerate(counts) if count)
    assert all(counts[regained:]), counts
    new_is_ready = first(events, "Pod", lambda _, pod: tag(pod) == "2" and is_ready(pod))
    old_is_going = first(events, "Pod", lambda _, pod: "deletionTimestamp" in pod["metadata"])
    assert new_is_ready < old_is_going
    web = app.get("deployment", "web")
    assert web["spec"]["selector"] == {"matchLabels": {NEW_LABEL: "web"}}
    assert app.get("service", "web")["spec"]["selector"] == {NEW_LABEL: "web"}
    wait_for(lambda: [tag(pod) for pod in app.objects("pods")] == ["2", "2"])
    assert [tag(each) for each in app.objects("replicasets") if each["spec"]["replicas"]] == ["2"]
    assert not release.plan["will_fail_again"]
    release.upgrades_to(*labelled_web(NEW_LABEL, "3"))


@case("deployment-selector")
def test_a_new_selector_goes_back_by_patching_the_service(release, wait_for):
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(1)) == {"Service/web": "patchable", "Deployment/web": "in_sync"}
    with release.untouched("deployments", "pods"), release.keeping("services"):
        release.recover(1)
    assert release.app.get("service", "web")["spec"]["selector"] == {"app": "web"}
    wait_for(lambda: release.app.ready_endpoints("web") == 2)

    service, web = labelled_web("app", "3")
    service["spec"]["selector"] = {"app": "other"}
    release.upgrades_to(service, web)


@case("daemonset-selector")
def test_a_daemonset_is_recreated_with_never_two_pods_on_the_node(release):
    release.shown_as("failed", last_good=1)
    resource = release.diff(2)["DaemonSet/agent"]
    assert (resource["verdict"], resource["recommended"]) == ("immutable", "recreate")
    assert flagged_only_under(resource, "spec.selector")
    with release.watching("pods") as events:
        release.recover(2)
    for pods in states(events):
        assert sum("deletionTimestamp" not in pod["metadata"] for pod in pods) <= 1
    assert len(release.living("pods")) == len(release.app.objects("pods", NEW_LABEL)) == 1
    release.upgrades_to(agent(NEW_LABEL, "2"))


@case("duplicate-env")
def test_a_repeated_variable_is_written_in_place(release):
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(2)) == {"Deployment/web": "patchable"}
    with release.keeping("deployments"):
        release.recover(2)
    web = release.app.get("deployment", "web")
    effective = {variable["name"]: variable["value"] for variable in container(web)["env"]}
    assert effective == {"MODE": "quick", "ZONE": "west"}
    assert web["metadata"]["annotations"]["meta.helm.sh/release-name"] == "app"
    assert web["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "Helm"
    release.same_chart_does_as_foretold()
    release.upgrades_to(web_with_env(("MODE", "steady"), ("ZONE", "north")))


def replicas_and_tag(release):
    web = release.app.get("deployment", "web")
    return web["spec"]["replicas"], tag(web)


@case("replicas-conflict")
def test_replicas_stay_with_whoever_scaled_them(release):
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(2)) == {"Deployment/web": "conflict"}
    with release.keeping("deployments"):
        release.recover(2)
    assert replicas_and_tag(release) == (3, "2.0.0")
    assert release.same_chart_does_as_foretold()
    release.upgrades_to(deployment("web", "3.0.0"))
    assert replicas_and_tag(release) == (3, "3.0.0")


@case("replicas-conflict")
def test_replicas_are_taken_over_on_request(release):
    release.shown_as("failed", last_good=1)
    release.recover(2, take_fields=["Deployment/web"])
    assert replicas_and_tag(release) == (1, "2.0.0")
    assert not release.plan["will_fail_again"]
    release.upgrades_to(deployment("web", "3.0.0", replicas=2))


@case("replicas-conflict")
def test_going_back_does_not_undo_the_scaling(release):
    release.app.wait_ready()
    release.shown_as("failed", last_good=1)
    with release.untouched():
        release.recover(1)
    release.upgrades_to(deployment("web", "3.0.0"))
    assert replicas_and_tag(release) == (3, "3.0.0")


@case("strategy-recreate")
def test_a_defaulted_rolling_update_is_cleared_in_place(release):
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(2)) == {"Deployment/web": "patchable"}
    with release.keeping("deployments", "pods"):
        release.recover(2)
    assert release.app.get("deployment", "web")["spec"]["strategy"] == {"type": "Recreate"}
    assert not release.plan["will_fail_again"]
    release.upgrades_to(deployment("web", "2", strategy={"type": "RollingUpdate"}))


@case("job-template")
def test_a_job_is_recreated_on_request_and_runs_again(release, wait_for):
    release.shown_as("failed", last_good=1)
    resource = release.diff(2)["Job/seed"]
    assert (resource["verdict"], resource["recommended"]) == ("immutable", "abandon")
    assert flagged_only_under(resource, "spec.template")
    before = release.app.uid("job", "seed")
    plan = release.recover(2, {"Job/seed": "recreate"})
    assert "again" in words(plan["impact"]["jobs"])
    wait_for(lambda: "completionTime" in release.app.get("job", "seed")["status"])
    assert tag(release.app.get("job", "seed")) == "2"
    assert release.app.uid("job", "seed") != before
    assert not plan["will_fail_again"]
    release.upgrades_to(config_map("settings", schema="3"), job("seed", "2"))


@case("job-template")
def test_a_job_is_left_as_it_is_by_default(release):
    release.shown_as("failed", last_good=1)
    with release.untouched():
        release.recover(2)
    assert release.same_chart_does_as_foretold()
    release.upgrades_to(config_map("settings", schema="3"), job("seed", "1"))


@case("job-template")
def test_going_back_does_not_run_a_job_twice(release):
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(1)) == {"ConfigMap/settings": "patchable", "Job/seed": "in_sync"}
    with release.untouched("jobs", "pods"):
        release.recover(1)
    assert release.app.get("configmap", "settings")["data"] == {"schema": "1"}
    release.upgrades_to(config_map("settings", schema="3"), seeding("1")[1])


@case("statefulset-bad-image")
def test_going_back_replaces_the_stuck_pod_alone(release):
    shown = release.shown_as("failed", last_good=1)
    assert "db:broken" in words(shown["causes"])
    assert verdicts(release.diff(1)) == {"StatefulSet/db": "patchable"}
    before = release.living("pods")
    with release.keeping("statefulsets"):
        release.recover(1)
    after = release.living("pods")
    assert after["db-0"] == before["db-0"]
    assert after["db-1"] != before["db-1"]
    assert [tag(pod) for pod in release.app.objects("pods")] == ["1", "1"]
    release.upgrades_to(stateful_set("db", "3"))


@case("statefulset-bad-image", helm=3)
def test_there_is_no_way_forward_to_an_image_that_cannot_be_pulled(release):
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(2)) == {"StatefulSet/db": "in_sync"}
    release.refuses(2, "StatefulSet/db", "patch", "recreate")
    assert "db" in release.refuses_plan(2)


@case("statefulset-claim-size")
def test_a_statefulset_is_recreated_and_its_claims_grow(release, wait_for):
    app = release.app
    release.shown_as("failed", last_good=1)
    resource = release.diff(2)["StatefulSet/db"]
    assert (resource["verdict"], resource["recommended"]) == ("immutable", "recreate")
    assert flagged_only_under(resource, "spec.volumeClaimTemplates")
    with release.keeping("pods", "persistentvolumeclaims"):
        release.recover(2)
    [template] = app.get("statefulset", "db")["spec"]["volumeClaimTemplates"]
    assert template["spec"]["resources"]["requests"] == {"storage": "2Gi"}
    wait_for(
        lambda: [c["status"]["capacity"]["storage"] for c in app.objects("pvc")] == ["2Gi"] * 2
    )
    assert not release.plan["will_fail_again"]
    release.upgrades_to(db_with_disks("2Gi", "2"))


@case("statefulset-service-name")
def test_a_statefulset_moves_to_its_new_service_with_the_same_pods(release):
    release.shown_as("failed", last_good=1)
    diff = release.diff(2)
    assert verdicts(diff) == {
        "Service/db-peers": "in_sync",
        "StatefulSet/db": "immutable",
        "Service/db": "extra",
    }
    assert flagged(diff["StatefulSet/db"]) == {"spec.serviceName"}
    with release.keeping("pods"):
        plan = release.recover(2)
    assert release.app.get("statefulset", "db")["spec"]["serviceName"] == "db-peers"
    assert "restart" in words([*plan["impact"].values(), plan["still_differs"]])
    assert set(release.living("services")) == {"db-peers"}
    assert not plan["will_fail_again"]
    release.upgrades_to(*db_behind("db-peers", "2"))


@case("statefulset-service-name", helm=4)
def test_going_back_deletes_the_new_service(release):
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(1))["Service/db-peers"] == "extra"
    with release.untouched("statefulsets", "pods"):
        release.recover(1)
    assert set(release.living("services")) == {"db"}
    release.upgrades_to(*db_behind("db", "2"))
