from refloat.sandbox.cases.services import looking_itself_up, metrics, on_node_port
from refloat.sandbox.objects import service
from tests.recovery.cases.broken import case, flagged, flagged_only_under, tag, verdicts


def spec(release, name):
    return release.app.get("service", name)["spec"]


@case("service-headless-to-loadbalancer")
def test_a_headless_service_is_recreated_as_a_load_balancer(release, wait_for):
    release.shown_as("failed", last_good=1)
    diff = release.diff(2)
    assert verdicts(diff) == {"Service/metrics": "immutable", "Deployment/metrics": "in_sync"}
    assert "spec.clusterIP" in flagged(diff["Service/metrics"])
    assert diff["Service/metrics"]["recommended"] == "recreate"
    with release.untouched("deployments", "pods"):
        release.recover(2)
    assert spec(release, "metrics")["type"] == "LoadBalancer"
    assert spec(release, "metrics")["clusterIP"] != "None"
    wait_for(lambda: release.app.ready_endpoints("metrics") == 1)
    assert not release.plan["will_fail_again"]
    release.upgrades_to(*metrics("3", 9091, type="NodePort"))


@case("service-headless-to-loadbalancer")
def test_going_back_from_a_load_balancer_changes_only_the_deployment(release):
    release.shown_as("failed", last_good=1)
    diff = release.diff(1)
    assert verdicts(diff) == {"Service/metrics": "in_sync", "Deployment/metrics": "patchable"}
    with release.untouched("services"), release.keeping("deployments"):
        release.recover(1)
    assert tag(release.app.get("deployment", "metrics")) == "1"
    release.upgrades_to(*metrics("3", clusterIP="None"))


@case("nodeport-rename")
def test_the_old_service_makes_room_for_its_successor(release):
    port = spec(release, "web")["ports"][0]["nodePort"]
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(2)) == {"Service/web-public": "missing", "Service/web": "extra"}
    release.recover(2)
    assert set(release.living("services")) == {"web-public"}
    assert spec(release, "web-public")["ports"][0]["nodePort"] == port
    assert not release.plan["will_fail_again"]
    release.upgrades_to(on_node_port("web-public", port, targetPort=8080))


@case("nodeport-rename", helm=4)
def test_going_back_keeps_the_node_port_and_the_address(release):
    port = spec(release, "web")["ports"][0]["nodePort"]
    release.shown_as("failed", last_good=1)
    with release.untouched():
        release.recover(1)
    release.upgrades_to(on_node_port("web", port, targetPort=8080))


@case("service-empty-cluster-ip")
def test_an_empty_address_in_the_chart_leaves_the_live_one(release):
    address = spec(release, "web")["clusterIP"]
    release.shown_as("failed", last_good=1)
    resource = release.diff(2)["Service/web"]
    assert (resource["verdict"], resource["recommended"]) == ("immutable", "patch")
    assert flagged_only_under(resource, "spec.clusterIP")
    with release.keeping("services"):
        release.recover(2)
    assert spec(release, "web")["clusterIP"] == address
    assert [port["port"] for port in spec(release, "web")["ports"]] == [8080]
    assert release.same_chart_does_as_foretold()
    release.upgrades_to(service("web", clusterIP=address, ports=[{"name": "http", "port": 9090}]))


@case("service-lookup-rollback")
def test_going_back_to_before_the_lookup_keeps_the_address(release):
    address = spec(release, "hook")["clusterIP"]
    release.shown_as("failed", last_good=2)
    assert release.diff(1)["Service/hook"]["recommended"] == "patch"
    with release.keeping("services"):
        release.recover(1)
    assert spec(release, "hook")["clusterIP"] == address
    assert spec(release, "hook")["ports"][0]["targetPort"] == 9443
    release.upgrades_to(looking_itself_up(9000))
