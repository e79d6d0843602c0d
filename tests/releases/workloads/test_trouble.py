import pytest

from refloat.sandbox.objects import deployment, job, named, pod_spec, stateful_set, workload
from releases.snapshots.reading import why_not_ready
from releases.workloads.pods import Pod
from releases.workloads.selectors import Selector
from releases.workloads.templates import PodTemplate


def trouble_of(kube, app, kind, name):
    return why_not_ready(kube, app.get(kind, name))


def test_each_kind_of_workload_says_which_pod_is_stuck_and_why(app3, kube, wait_for):
    failing = job("seed", "fail")
    failing["spec"]["backoffLimit"] = 0
    needs = {"envFrom": [{"secretRef": {"name": "absent"}}]}
    app3.create(
        deployment("web", "broken"),
        stateful_set("db", "broken"),
        workload("DaemonSet", "agent", "broken"),
        deployment("needy", container=needs),
        failing,
    )
    for kind, name, words, hopeless in [
        ("deployment", "web", "cannot pull image example.invalid/web:broken", True),
        ("statefulset", "db", "pod db-0 cannot pull image", True),
        ("daemonset", "agent", "cannot pull image", True),
        ("deployment", "needy", '"absent" not found', False),
        ("job", "seed", "exited with code 1", True),
    ]:

        def told(kind=kind, name=name, words=words, hopeless=hopeless):
            trouble = trouble_of(kube, app3, kind, name)
            return words in trouble.text and trouble.hopeless == hopeless and trouble

        [pod] = wait_for(told).pods
        assert pod.name.startswith(name)


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet", "DaemonSet"])
def test_a_broken_pod_of_an_older_template_is_not_hopeless(app3, kube, wait_for, kind):
    app3.create(workload(kind, "web", "broken"))
    wait_for(lambda: trouble_of(kube, app3, kind.lower(), "web").hopeless)
    [container] = workload(kind, "web", "unready")["spec"]["template"]["spec"]["containers"]
    app3.patch(kind.lower(), "web", {"spec": {"template": {"spec": {"containers": [container]}}}})

    def seen():
        live = app3.get(kind.lower(), "web")
        assert not why_not_ready(kube, live).hopeless
        return live["status"]["observedGeneration"] == 2

    wait_for(seen)


def test_pods_that_a_quota_refuses_are_explained_without_a_pod(app3, kube, wait_for):
    app3.create(named("v1", "ResourceQuota", "none", spec={"hard": {"pods": "0"}}))
    wait_for(lambda: app3.get("resourcequota", "none")["status"].get("used"))
    app3.create(deployment("web"), stateful_set("db"))
    for kind, name in [("deployment", "web"), ("statefulset", "db")]:
        wait_for(lambda k=kind, n=name: "exceeded quota" in trouble_of(kube, app3, k, n).text)
        trouble = trouble_of(kube, app3, kind, name)
        assert (trouble.pods, "pods are refused" in trouble.text) == ((), True)


def test_a_rolled_out_workload_has_no_trouble(app3, kube):
    app3.create(deployment("web"))
    app3.wait_ready()
    assert trouble_of(kube, app3, "deployment", "web") is None


@pytest.mark.parametrize(("restarts", "hopeless"), [(1, False), (3, True)])
def test_a_crash_loop_is_hopeless_only_once_it_has_repeated(restarts, hopeless):
    container = {
        "name": "web",
        "restartCount": restarts,
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
    }
    symptom = Pod.of(
        {"metadata": {"namespace": "a", "name": "b"}, "status": {"containerStatuses": [container]}}
    ).symptom
    assert (symptom.kind, symptom.hopeless) == ("memory", hopeless)


def test_a_selector_becomes_a_query():
    expressions = [
        {"key": "tier", "operator": "NotIn", "values": ["a", "b"]},
        {"key": "canary", "operator": "DoesNotExist"},
    ]
    selector = {"matchLabels": {"app": "web"}, "matchExpressions": expressions}
    assert Selector.of(selector).query == "app=web,tier notin (a,b),!canary"


def test_a_volume_held_by_another_node_outranks_the_time_out_that_follows(app3, kube):
    by_hand = {"annotations": {"sandbox.refloat.invalid/hands-off": "true"}}
    [pod] = app3.create(named("v1", "Pod", "web", metadata=by_hand, spec=pod_spec("web", "1")))
    about = {"kind": "Pod"} | {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
    for name, message in [("a", 'Multi-Attach error for volume "data"'), ("b", "timed out")]:
        app3.create(
            named("v1", "Event", name, involvedObject=about, type="Warning", message=message)
        )

    assert trouble_of(kube, app3, "pod", "web").symptom.kind == "attach"


def test_a_pod_from_before_a_checksum_changed_is_not_taken_for_a_current_one(app3, kube, wait_for):
    app3.create(deployment("web", "broken", paused=False))
    wait_for(lambda: trouble_of(kube, app3, "deployment", "web").hopeless)
    checksum = {"metadata": {"annotations": {"checksum/config": "new"}}}
    app3.patch("deployment", "web", {"spec": {"paused": True, "template": checksum}})
    wait_for(lambda: app3.get("deployment", "web")["status"]["observedGeneration"] == 2)
    assert not trouble_of(kube, app3, "deployment", "web").hopeless


@pytest.mark.parametrize(
    ("keys", "repels"),
    [([], True), (["pod-template-hash"], False), (["v"], False), (["app"], True)],
)
def test_anti_affinity_honours_match_label_keys(keys, repels):
    term = {
        "labelSelector": {"matchLabels": {"app": "web"}},
        "topologyKey": "z",
        "matchLabelKeys": keys,
    }
    rule = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    raw = {"metadata": {"labels": {"app": "web", "v": "2"}}, "spec": {"affinity": rule}}
    assert bool(PodTemplate(raw).keeps_away_from({"app": "web", "v": "1"})) == repels
