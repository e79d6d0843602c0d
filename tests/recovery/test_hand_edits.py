"""A recreate keeps all that a patch keeps, and Helm then treats the two alike."""

import json
import random

import pytest

from access.refusals import BadInput
from recovery.proposing import propose_plan
from refloat.sandbox.objects import (
    claim_spec,
    config_map,
    definition,
    deployment,
    job,
    named,
    pod_spec,
    service,
    stateful_set,
    workload,
)
from releases.compare.restoring import BOOKKEEPING, restorable
from releases.kube.fields import differences, path_text, with_value
from releases.kube.managed import entries_of
from tests.recovery.desk import BLOCKER

RBAC = "rbac.authorization.k8s.io"
HANDS = ("kubectl-edit", "kubectl-set", "k9s")
ENV = {"env": [{"name": "CHART", "value": "1"}]}


def sized(size):
    return [{"metadata": {"name": "data"}, "spec": claim_spec(size)}]


def binding(name, role):
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    return named(f"{RBAC}/v1", "RoleBinding", name, roleRef=reference)


def selecting(made, changed):
    """Both versions label their pods alike, and select them by another label."""
    labels = {"app": made["metadata"]["name"], "name": made["metadata"]["name"]}
    key = "name" if changed else "app"
    made["spec"]["selector"] = {"matchLabels": {key: labels[key]}}
    made["spec"]["template"]["metadata"]["labels"] = labels
    return made


# For each kind: its immutable field, and its document before or after a change to that field.
KINDS = {
    "deployment": (
        ("spec", "selector"),
        lambda name, new: selecting(deployment(name, container=ENV), new),
    ),
    "daemonset": (
        ("spec", "selector"),
        lambda name, new: selecting(workload("DaemonSet", name, container=ENV), new),
    ),
    "statefulset": (
        ("spec", "volumeClaimTemplates"),
        lambda name, new: stateful_set(
            name, replicas=1, container=ENV, volumeClaimTemplates=sized("2Gi" if new else "1Gi")
        ),
    ),
    "job": (
        ("spec", "completionMode"),
        lambda name, new: with_value(
            with_value(job(name, "1"), ("spec", "completions"), 1),
            ("spec", "completionMode"),
            "Indexed" if new else "NonIndexed",
        ),
    ),
    "service": (
        ("spec", "clusterIP"),
        lambda name, new: service(
            name, selector={"app": "deployment-bb"}, **({"clusterIP": "None"} if new else {})
        ),
    ),
    "configmap": (
        ("data", "a"),
        lambda name, new: {**config_map(name, a=str(new)), "immutable": True},
    ),
    "secret": (
        ("type",),
        lambda name, new: named(
            "v1", "Secret", name, type=f"example.invalid/{new}", stringData={"a": "1"}
        ),
    ),
    "rolebinding": (("roleRef",), lambda name, new: binding(name, "edit" if new else "view")),
}
ANY_KIND = [
    {"metadata": {"labels": {"team": "night"}}},
    {"metadata": {"annotations": {"example.invalid/ticket": "17"}}},
]


def in_pod(**spec):
    return {"spec": {"template": {"spec": spec}}}


def edits_for(kind, name):
    """Strategic merge patches."""
    if kind in ("deployment", "daemonset", "statefulset"):
        return [
            in_pod(containers=[{"name": name, "env": [{"name": "MAX_CONN", "value": "500"}]}]),
            in_pod(containers=[{"name": name, "resources": {"limits": {"memory": "1Gi"}}}]),
            in_pod(containers=[{"name": "sidecar", "image": "example.invalid/sidecar:1"}]),
            in_pod(tolerations=[{"key": "night", "operator": "Exists"}]),
            in_pod(terminationGracePeriodSeconds=7),
            {"spec": {"template": {"metadata": {"annotations": {"by": "hand"}}}}},
            {"spec": {"revisionHistoryLimit": 3}},
        ]
    return {
        "job": [{"spec": {"backoffLimit": 2}}, {"spec": {"ttlSecondsAfterFinished": 9000}}],
        "service": [
            {"spec": {"sessionAffinity": "ClientIP"}},
            {"spec": {"publishNotReadyAddresses": True}},
        ],
        "secret": [{"data": {"hand": "MQ=="}}],
        "rolebinding": [{"subjects": [{"apiGroup": RBAC, "kind": "User", "name": "night"}]}],
    }.get(kind, [])


def described(app, kind, name, immutable):
    """Its fields, and the managers of those that are not Helm's, with its name taken out."""
    live = app.get(kind, name)
    body = restorable(live)
    assigned = [("spec", "clusterIPs"), *(("metadata", "annotations", it) for it in BOOKKEEPING)]
    for path in (immutable, *assigned):
        body = with_value(body, path, None)
    managers = {
        each["manager"]: each["fieldsV1"] for each in entries_of(live) if each["manager"] in HANDS
    }
    return json.loads(json.dumps([body, managers]).replace(name, "NAME"))


@pytest.mark.parametrize("seed", [1])
def test_nothing_differs_from_a_patched_twin_but_the_immutable_field(either, seed):
    app, rng = either.app, random.Random(seed)

    def chart(version, **labels):
        """Only the first of each pair ever changes its immutable field."""
        documents = [
            with_value(
                make(f"{kind}-{name}", name == "aa" and version > 1), ("metadata", "labels"), labels
            )
            for kind, (_, make) in KINDS.items()
            for name in ("aa", "bb")
        ]
        return [*documents, BLOCKER[version > 1]]

    def by_hand():
        for kind in KINDS:
            count = len(ANY_KIND + edits_for(kind, ""))
            for at in rng.sample(range(count), rng.randint(count // 2, count)):
                manager = rng.choice(HANDS)
                for name in (f"{kind}-aa", f"{kind}-bb"):
                    edit = json.dumps((ANY_KIND + edits_for(kind, name))[at])
                    app.kubectl("patch", kind, name, "-p", edit, f"--field-manager={manager}")
        app.wait_ready()

    def check_alike():
        for kind, (immutable, _) in KINDS.items():
            (one, managers), (other, others) = (
                described(app, kind, f"{kind}-{name}", immutable) for name in ("aa", "bb")
            )
            assert [path_text(each) for each in differences(one, other)] == [], kind
            assert managers == others, kind

    either.breaks(chart(1, dropped="soon"), chart(2, added="2"), meanwhile=by_hand)
    recreated = [it.identity for it in either.survey().comparison.resources if it.replacement]
    assert len(recreated) == len(KINDS) + 1

    either.recover(
        None, {str(each): "recreate" for each in recreated}, confirm=[str(it) for it in recreated]
    )

    check_alike()
    app.chart("3.0.0", *chart(3, last="3"))
    app.deploy()
    check_alike()


def test_a_stateful_set_keeps_its_setting_and_its_pods(either):
    app = either.app

    def by_hand():
        app.kubectl("set", "env", "sts/db", "MAX_CONN=500")
        app.wait_ready()

    before, after = ([stateful_set("db", volumeClaimTemplates=sized(it))] for it in ("1Gi", "2Gi"))
    either.breaks(before, after, meanwhile=by_hand)
    pods = app.uids("pods")

    plan = either.recover()

    assert (plan.impact["restarts"], plan.outcome["deviations"]) == ([], [])
    assert "MAX_CONN" in plan.steps.get(operation="recreate").manifest
    assert [each["path"] for each in plan.resources[0]["changes"]] == [
        "spec.volumeClaimTemplates[data].spec.resources.requests.storage"
    ]
    app.deploy()
    env = app.get("statefulset", "db")["spec"]["template"]["spec"]["containers"][0]["env"]
    assert (env, app.uids("pods")) == ([{"name": "MAX_CONN", "value": "500"}], pods)


def test_a_field_that_cannot_be_kept_is_shown_as_removed_and_confirmed(either):
    app = either.app
    either.breaks(
        [service("web", type="NodePort"), deployment("web")],
        [service("web", clusterIP="None"), deployment("web")],
        meanwhile=lambda: app.patch("service", "web", {"spec": {"externalTrafficPolicy": "Local"}}),
    )

    with pytest.raises(BadInput, match=r"cannot have spec\.externalTrafficPolicy, which the chart"):
        either.propose()
    plan = either.recover(confirm=["Service web"])

    changes = {each["path"]: each["target"] for each in plan.resources[0]["changes"]}
    assert changes["spec.externalTrafficPolicy"] is None
    assert app.get("service", "web")["spec"]["clusterIP"] == "None"


@pytest.mark.parametrize(("take", "tag"), [([], "hotfix"), (["Deployment/web"], "1")])
def test_a_field_of_another_manager_stays_unless_it_is_taken(release, take, tag):
    app = release.app

    def by_hand():
        app.kubectl("set", "image", "deployment/web", "web=example.invalid/web:hotfix")
        app.wait_ready()

    release.breaks([deployment("web")], [deployment("web", label="name")], meanwhile=by_hand)
    release.mirror()
    plan = propose_plan(caller=release.proposer, ref=app.id, reason="a test", take_fields=take)

    assert release.run(release.approve(plan)).state == "succeeded"
    container = app.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]
    assert container["image"] == f"example.invalid/web:{tag}"
    assert bool(plan.will_fail_again) == (not take)
    app.deploy() if take else app.deploy_fails(because="conflict")


def test_a_bare_pod_and_a_custom_resource_keep_their_hand_edits(either):
    app, group = either.app, f"{either.app.namespace}.example.invalid"
    fixed = {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]}
    app.create(definition("Disk", group, zone=fixed, note={"type": "string"}))

    def documents(zone):
        pod = named("v1", "Pod", "solo", spec=pod_spec("solo", "1", hostname=zone))
        return [pod, named(f"{group}/v1", "Disk", "main", spec={"zone": zone})]

    def by_hand():
        app.patch("pod", "solo", {"spec": {"activeDeadlineSeconds": 9000}})
        app.kubectl(
            "patch", f"disks.{group}", "main", "--type=merge", "-p", '{"spec":{"note":"n"}}'
        )

    either.breaks(documents("a"), documents("b"), meanwhile=by_hand)
    names = ["Pod solo", "Disk main"]

    plan = either.attempt(None, dict.fromkeys(names, "recreate"), confirm=names)

    assert plan.is_completed, plan.error
    app.deploy()
    spec = app.get("pod", "solo")["spec"]
    assert (spec["hostname"], spec["activeDeadlineSeconds"]) == ("b", 9000)
    printed = app.kubectl("get", f"disks.{group}", "main", "-o", "jsonpath={.spec}")
    assert json.loads(printed) == {"note": "n", "zone": "b"}
