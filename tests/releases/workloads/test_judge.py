from dataclasses import replace

import pytest

from releases.kube.identity import Identity, identity_in
from releases.workloads.expected import expected_in, from_text, newly_working, to_text
from releases.workloads.judge import judge
from releases.workloads.objects import Service, Slice, parse
from releases.workloads.snapshot import Snapshot, Unread


def named(api_version, kind, name, **rest):
    metadata = {"name": name, "namespace": "shop", "generation": 1, **rest.pop("metadata", {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}


def workload(name="web", *, kind="Deployment", wanted=2, ready=2, updated=None, total=None, **spec):
    status = {
        "observedGeneration": 1,
        "replicas": wanted if total is None else total,
        "readyReplicas": ready,
        "availableReplicas": ready,
        "updatedReplicas": wanted if updated is None else updated,
    }
    spec = {"replicas": wanted, "template": {"metadata": {"labels": {"app": name}}}, **spec}
    return named("apps/v1", kind, name, spec=spec, status=status)


def service(name="web", *, metadata=None, **spec):
    spec = {"selector": {"app": name}, "ports": [{"port": 80}], **spec}
    return named("v1", "Service", name, spec=spec, metadata=metadata or {})


def endpoints(name="web", *, ready=True, ports=({"port": 80},)):
    return named(
        "discovery.k8s.io/v1",
        "EndpointSlice",
        f"{name}-x",
        metadata={"labels": {"kubernetes.io/service-name": name}},
        endpoints=[{"conditions": {"ready": ready}}],
        ports=list(ports),
    )


def claim(name="data", phase="Bound", **metadata):
    return named("v1", "PersistentVolumeClaim", name, status={"phase": phase}, metadata=metadata)


def custom(status):
    return named("example.com/v1", "Database", "db", status=status)


def job(name, **pod):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    return named("batch/v1", "Job", name, spec={"template": template})


def expected_of(*manifests, before=()):
    return expected_in([{identity_in(it, "shop"): it for it in each} for each in manifests], before)


def snapshot_of(live, *manifests, before=()):
    objects = {each.identity: each for each in map(parse, live)}
    slices = [each for each in objects.values() if isinstance(each, Slice)]
    rendered = [each for each in live if each["kind"] != "EndpointSlice"]
    expected = expected_of(*manifests or [rendered], before=before)
    return Snapshot(
        namespace="shop",
        expected=expected,
        objects=dict.fromkeys(each.identity for each in expected) | objects,
        endpoints={
            name: any(it.service == name and it.serves(each) for it in slices)
            for name, each in objects.items()
            if isinstance(each, Service) and each.selector
        },
    )


def check(live, *manifests, before=()):
    health = judge(snapshot_of(live, *manifests, before=before))
    return health.condition, health.reason


def mounting(made):
    made["spec"]["template"]["spec"] = {"volumes": MOUNT}
    return made


def reporting(api_version, kind, type_, status):
    return named(
        api_version, kind, "db", status={"conditions": [{"type": type_, "status": status}]}
    )


STATEFUL = workload("db", kind="StatefulSet", volumeClaimTemplates=[{"metadata": {"name": "d"}}])
ONE_POD = {"app": "db", "statefulset.kubernetes.io/pod-name": "db-0"}
SPARE_POD = {"statefulset.kubernetes.io/pod-name": "db-2"}
NO_NODES = workload("agent", kind="DaemonSet") | {"status": {"desiredNumberScheduled": 0}}
MOUNT = [{"persistentVolumeClaim": {"claimName": "data"}}]


@pytest.mark.parametrize(
    "live",
    [
        [workload(), service(), endpoints(), claim(), STATEFUL],
        [workload(wanted=0, ready=0), service(), claim(phase="Pending")],
        [workload(), workload("idle", wanted=0, ready=0), service("idle")],
        [workload(), workload("db", wanted=0, ready=0), service("db-0", selector=ONE_POD)],
        [workload(), service(type="ExternalName"), service("manual", selector=None)],
        [workload(), job("load", volumes=MOUNT), service("load"), claim(phase="Pending")],
        [workload(), service(ports=None), endpoints(ports=())],
        [workload(), service("etcd", metadata={"namespace": "kube-system"})],
        [named("apps/v1", "DaemonSet", "agent", status={"desiredNumberScheduled": 0})],
        [custom({"conditions": [{"type": "Ready", "status": "True"}]})],
        [custom("fine"), named("v1", "ConfigMap", "settings")],
        [custom({"conditions": [None, "Ready"]})],
        [workload(), service(), endpoints(), service("replica")],
        [workload(), claim(phase="Pending")],
        [STATEFUL, service("db"), endpoints("db"), service("db-2", selector=SPARE_POD)],
        [workload(), service(), endpoints(), NO_NODES, service("agent")],
        [],
    ],
)
def test_no_false_alarm(live):
    assert check(live)[0] == "serving"


@pytest.mark.parametrize(
    ("live", "condition", "reason"),
    [
        ([workload(ready=0)], "down", "Deployment web has no ready pods."),
        ([reporting("a.io/v1", "Db", "Ready", "Unknown")], "degraded", "reports Ready=Unknown"),
        ([workload(), service(), endpoints(ready=False)], "down", "Service web has no ready"),
        ([workload(), service(), endpoints(ports=())], "down", "Service web has no ready"),
        ([workload(), service(selector={"app": "new"})], "down", "selector matches no workload"),
        ([workload(ready=1)], "degraded", "Deployment web has pods that are not ready."),
        ([workload(updated=1, total=3)], "degraded", "has not finished its rollout."),
        (
            [mounting(workload()), claim(phase="Pending")],
            "degraded",
            "PersistentVolumeClaim data is Pending.",
        ),
        ([claim(deletionTimestamp="2030-01-01T00:00:00Z")], "degraded", "is Terminating."),
        (
            [custom({"conditions": [{"type": "Ready", "status": "False"}]})],
            "degraded",
            "Database db reports Ready=False.",
        ),
        ([reporting("example.com/v1", "Database", "Stalled", "True")], "degraded", "Stalled=True"),
        (
            [reporting("apiregistration.k8s.io/v1", "APIService", "Available", "False")],
            "down",
            "APIService db reports Available=False",
        ),
        ([workload(ready=0), service(), endpoints()], "degraded", "older pods still serve"),
        ([workload(), service("front", selector={"app": "wbe"})], "down", "Service front"),
    ],
)
def test_trouble_is_named(live, condition, reason):
    found, why = check(live)
    assert found == condition
    assert reason in why


def test_the_claims_of_a_stateful_set_count():
    live = [STATEFUL, claim("d-db-1", deletionTimestamp="2030-01-01T00:00:00Z")]
    assert check(live, [STATEFUL]) == ("degraded", "PersistentVolumeClaim d-db-1 is Terminating.")


def test_a_deleted_service_is_down_but_one_that_a_failed_upgrade_never_created_is_not():
    good, live = [workload(), service()], [workload(), service(), endpoints()]
    assert check([workload()], good) == ("down", "Service web does not exist.")
    assert check(live, good, [*good, service("new")])[0] == "serving"
    assert check([*live, service("new")], good, [*good, service("new")])[0] == "serving"


def test_a_workload_that_was_recorded_under_a_removed_api_group_is_checked():
    recorded = [workload() | {"apiVersion": "extensions/v1beta1"}]
    assert check([workload(ready=0)], recorded) == ("down", "Deployment web has no ready pods.")
    assert check([], recorded, [workload()]) == ("down", "Deployment web does not exist.")
    assert check([workload()], recorded)[0] == "serving"


def test_a_reason_names_the_worst_problems_only():
    live = [workload(name, ready=0) for name in "abcde"] + [claim(phase="Pending")]
    assert check(live)[1].endswith("Deployment c has no ready pods. And 2 more.")


def test_a_manifest_of_any_shape_can_be_read_and_stored():
    odd = [
        named("v1", "Service", "a\0", spec={"selector": {"app": ["x"]}}),
        named("v1", "Service", "b", spec=[1], status="fine"),
        named("apps/v1", "Deployment", "c", spec={"template": {"spec": {"volumes": [1, None]}}}),
    ]
    expected = expected_of(odd)
    assert [it.identity.name for it in expected] == ["a\0", "b", "c"]
    assert from_text(to_text(expected)) == expected
    assert "\0" not in to_text(expected)


def test_the_claims_of_a_stateful_set_follow_its_first_ordinal():
    moved = STATEFUL | {"spec": STATEFUL["spec"] | {"ordinals": {"start": 5}}}
    assert check([moved, claim("d-db-0", "Lost")], [moved])[0] == "serving"
    assert check([moved, claim("d-db-6", "Lost")], [moved])[0] == "degraded"


def test_a_missing_object_of_any_kind_counts_but_a_job_that_was_cleaned_up_does_not():
    settings = named("v1", "ConfigMap", "settings")
    assert check([], [settings]) == ("degraded", "ConfigMap settings does not exist.")
    assert check([], [custom({})]) == ("degraded", "Database db does not exist.")
    assert check([], [job("seed")])[0] == "serving"


def test_a_service_of_pods_with_no_deployment_is_down_when_they_should_run():
    pod = named("v1", "Pod", "web", metadata={"labels": {"app": "web"}}, spec={})
    once = pod | {"spec": {"restartPolicy": "Never"}}
    replicas, none = (workload(kind="ReplicaSet", wanted=count) for count in (2, 0))
    for each in (pod, replicas):
        assert check([each, service(), endpoints()])[0] == "serving"
        assert check([each, service()]) == ("down", "Service web has no ready endpoints.")
    for each in (once, none):
        assert check([each, service()])[0] == check([], [each])[0] == "serving"
    assert check([], [pod]) == ("degraded", "Pod web does not exist.")


def test_a_workload_that_is_scaled_to_zero_says_so():
    idle, scaled = workload(wanted=0, ready=0), {"f:spec": {"f:replicas": {}}}
    assert check([idle], [idle]) == ("serving", "Deployment web is scaled to zero.")
    assert check([idle, service()], [workload(), service()]) == (
        "degraded",
        "Deployment web is scaled to zero, although its manifest asks for 2.",
    )
    idle["metadata"]["managedFields"] = [
        {"manager": "keda", "subresource": "scale", "fieldsV1": scaled}
    ]
    assert check([idle], [workload()]) == ("serving", "Deployment web is scaled to zero.")


def test_a_service_that_has_worked_is_down_when_it_stops_unless_the_release_asks_for_less():
    manifest = [workload(), service(), service("replica")]
    working = snapshot_of([*manifest, endpoints(), endpoints("replica")])
    assert [each.name for each in newly_working(working)] == ["replica"]
    before = [
        replace(it, has_worked=it.identity in newly_working(working)) for it in working.expected
    ]

    assert check([*manifest, endpoints()], before=before)[0] == "down"
    assert (
        check([workload(wanted=1, ready=1), *manifest[1:], endpoints()], before=before)[0]
        == "serving"
    )


def test_a_service_whose_selector_a_deployed_revision_broke_is_down():
    rest = [workload("db"), service("db"), endpoints("db")]
    before = expected_of([workload(), service("front", selector={"app": "web"}), *rest[:2]])
    assert check([workload(), service("front"), *rest], before=before)[0] == "down"
    assert check([service("front", selector={"app": "web"}), *rest], before=before)[0] == "serving"


def test_a_workload_that_an_operator_runs_is_the_releases_own():
    owner = {"apiVersion": "example.com/v1", "kind": "Database", "name": "db", "controller": True}
    theirs = workload("db-main", ready=0)
    assert check([custom({}), theirs], [custom({})])[0] == "serving"
    theirs["metadata"]["ownerReferences"] = [owner]
    assert check([custom({}), theirs], [custom({})]) == (
        "down",
        "Deployment db-main has no ready pods.",
    )


def test_what_could_not_be_read_is_never_fine():
    snapshot, name = snapshot_of([workload()]), Identity.of(custom({}))
    assert judge(replace(snapshot, unread={name: Unread("No.")})).condition == "unknown"
    broken = judge(replace(snapshot, unread={name: Unread.of_broken_kind("conversion webhook")}))
    assert broken.reason == "Database db cannot be read. Its CRD's conversion webhook fails."


def test_published_addresses_of_pods_that_are_not_ready_serve_nobody():
    published = endpoints("db") | {"endpoints": [{"conditions": {"ready": True, "serving": False}}]}
    assert (
        check([workload("db", kind="StatefulSet", ready=0), service("db"), published])[0] == "down"
    )


def test_fewer_replicas_do_not_excuse_a_broken_selector():
    rest = [service(), endpoints()]
    before = expected_of(
        [workload(wanted=3), service(), service("public", selector={"app": "web"})]
    )
    assert check([workload(), service("public"), *rest], before=before)[0] == "down"
