"""Each row: an end state, the condition predicted for it, and every finding."""

from dataclasses import replace

import pytest

from recovery.planning.confirming import NeedsConfirmation, new_dangers, require_confirmed
from recovery.predict.changes import Fate
from recovery.predict.facts import ClusterFacts, admission_key
from recovery.predict.predicting import predict
from recovery.predict.room import pruned_first
from refloat.sandbox.cases.dangers import MOUNTS_DATA, database_with_password, web_with_files
from refloat.sandbox.cases.workloads import db_with_disks
from refloat.sandbox.objects import (
    claim,
    config_map,
    deployment,
    job,
    named,
    secret,
    service,
    stateful_set,
)
from releases.diagnosis.rollouts import FailedRollout
from releases.kube.fields import with_value
from releases.snapshots.admission import Admission
from releases.workloads.objects import parse
from releases.workloads.templates import PodTemplate
from tests.recovery.outcome.states import (
    NAMESPACE,
    abandoned,
    change,
    created,
    deleted,
    end_state,
    failed_pull,
    name_of,
    patched,
    placed,
    pods_of,
    same,
)

RECREATE = {"strategy": {"type": "Recreate"}}
WEB, NEW_WEB, FRONT = deployment("web"), deployment("web", "2"), service("web")


def upgraded(make, name, **options):
    return patched(make(name, "1", **options), make(name, "2", **options))


def relabelled(obj, label="chart"):
    return patched(obj, with_value(obj, ("metadata", "labels", label), "new"))


def refusing(*changes, refusal="not allowed", **facts):
    admissions = {
        admission_key(each.identity, each.template_after): Admission(refusal)
        for each in changes
        if each.identity.group == "apps"
    }
    return end_state(*changes, admissions=admissions, **facts)


def needing(source, **options):
    return deployment(
        "web", "2", container={"env": [{"name": "A", "valueFrom": source}]}, **options
    )


def needs_key(**more):
    return needing({"secretKeyRef": {"name": "login", "key": "password", **more}})


def running(*arguments):
    made = job("prepare", "1")
    made["spec"]["template"]["spec"]["containers"][0]["args"] = list(arguments)
    return made


def mid_rollout(old, new, *changes, waiting="ImagePullBackOff", **facts):
    """One ready pod of the old template, and one of the new that has not started."""
    pods = [*pods_of(old, count=1), *pods_of(new, count=1, first=1, waiting=waiting)]
    templates = {pods[0]["metadata"]["uid"]: old["spec"]["template"]}
    return refusing(*changes, pods=pods, made_from=templates, **facts)


def with_quota(hard, used, *changes, resource="requests.cpu", **spec):
    spec = {"hard": {resource: hard}, **spec}
    quota = named("v1", "ResourceQuota", "team", spec=spec, status={"used": {resource: used}})
    return end_state(*changes, quotas={NAMESPACE: (parse(placed(quota)),)})


def asking(name, cpu, tag="1", **options):
    return deployment(name, tag, container={"resources": {"requests": {"cpu": cpu}}}, **options)


def tried(made, *more):
    documents = {name_of(each): placed(each) for each in (made, *more)}
    return (FailedRollout(2, name_of(made), documents),)


NOT_PULLED = {"events": failed_pull("example.invalid/web:2")}
LOGIN = secret("login", password="first")
CERTIFICATE = named("certs.example.com/v1", "Certificate", "tls", spec={"secretName": "login"})
LIMITS = named("v1", "LimitRange", "limits", spec={"limits": [{"max": {"cpu": "1"}}]})
NO_LIMITS = patched(LIMITS, LIMITS | {"spec": {}})
OWN_NAMESPACE = named("v1", "Namespace", NAMESPACE)
INSECURE = {"refusal": 'violates PodSecurity "restricted:latest"'}
ACCOUNT = named("v1", "ServiceAccount", "web")
AS_ACCOUNT = upgraded(deployment, "web", pod={"serviceAccountName": "web"})
ALL_MAY_STOP = {"strategy": {"rollingUpdate": {"maxUnavailable": "100%"}}}
REFUSED = "danger pods Deployment/web"
UNSURE = "unchecked pods Deployment/web"

PODS = {
    "an ordinary rollout": (end_state(same(FRONT), patched(WEB, NEW_WEB)), "serving"),
    "refused, and the old pods stay": (refusing(patched(WEB, NEW_WEB)), "degraded", REFUSED),
    "refused after the old pods stop": (
        refusing(same(FRONT), upgraded(deployment, "web", **RECREATE)),
        "down",
        REFUSED,
    ),
    "refused where all may stop": (
        refusing(upgraded(deployment, "web", replicas=3, **ALL_MAY_STOP)),
        "down",
        REFUSED,
    ),
    "refused, and the only pod of a StatefulSet stops": (
        refusing(upgraded(stateful_set, "db", replicas=1)),
        "down",
        "danger pods StatefulSet/db",
    ),
    "refused, and one of two stops": (
        refusing(upgraded(stateful_set, "db")),
        "degraded",
        "danger pods StatefulSet/db",
    ),
    "refused, but no pod is replaced": (
        refusing(upgraded(stateful_set, "db", updateStrategy={"type": "OnDelete"})),
        "serving",
    ),
    "refused, but all are below the partition": (
        refusing(upgraded(stateful_set, "db", updateStrategy={"rollingUpdate": {"partition": 2}})),
        "serving",
    ),
    "refused, but the pods to go back to still run": (
        mid_rollout(WEB, NEW_WEB, patched(NEW_WEB, WEB)),
        "serving",
    ),
    "refused when scaling up": (
        refusing(patched(deployment("web", replicas=1), deployment("web", replicas=2))),
        "degraded",
        REFUSED,
    ),
    "refused by what the plan changes": (
        refusing(patched(WEB, NEW_WEB), NO_LIMITS),
        "serving",
        UNSURE,
    ),
    "refused, and a policy only gets a label": (
        refusing(patched(WEB, NEW_WEB), relabelled(LIMITS)),
        "degraded",
        REFUSED,
    ),
    "refused by PodSecurity, and other policies change": (
        refusing(patched(WEB, NEW_WEB), NO_LIMITS, relabelled(OWN_NAMESPACE), **INSECURE),
        "degraded",
        REFUSED,
    ),
    "refused by PodSecurity, whose level changes": (
        refusing(
            patched(WEB, NEW_WEB),
            relabelled(OWN_NAMESPACE, "pod-security.kubernetes.io/enforce"),
            **INSECURE,
        ),
        "serving",
        UNSURE,
    ),
    "a bad image, and its account only gets a label": (
        end_state(AS_ACCOUNT, relabelled(ACCOUNT), **NOT_PULLED),
        "degraded",
        REFUSED,
    ),
    "a bad image, and its account gets a pull secret": (
        end_state(
            AS_ACCOUNT,
            patched(ACCOUNT, ACCOUNT | {"imagePullSecrets": [{"name": "registry"}]}),
            **NOT_PULLED,
        ),
        "serving",
        UNSURE,
    ),
    "a workload that is gone and abandoned": (
        end_state(change(Fate.ABANDONED, None, None, target=WEB, last_good=WEB)),
        "down",
        REFUSED,
    ),
    "an image that failed before a rollback": (
        end_state(patched(WEB, NEW_WEB), **NOT_PULLED),
        "degraded",
        REFUSED,
    ),
    "an image that has been pulled since": (
        end_state(
            patched(WEB, NEW_WEB),
            pods=[*pods_of(WEB), *pods_of(NEW_WEB | {"metadata": {"name": "other"}})],
            **NOT_PULLED,
        ),
        "serving",
    ),
    "an image that gets a pull secret": (
        end_state(
            patched(WEB, deployment("web", "2", pod={"imagePullSecrets": [{"name": "registry"}]})),
            **NOT_PULLED,
        ),
        "serving",
        UNSURE,
    ),
    "a Secret that is missing": (
        end_state(patched(WEB, needs_key()), absent=[LOGIN]),
        "degraded",
        REFUSED,
    ),
    "a key that is missing": (
        end_state(patched(WEB, needs_key()), outside=[secret("login", user="a")]),
        "degraded",
        REFUSED,
    ),
    "a key that is there": (end_state(patched(WEB, needs_key()), outside=[LOGIN]), "serving"),
    "an optional key": (
        end_state(patched(WEB, needs_key(optional=True)), absent=[LOGIN]),
        "serving",
    ),
    "a Secret that the plan creates": (
        end_state(created(LOGIN), patched(WEB, needs_key())),
        "serving",
    ),
    "a Secret that is abandoned": (
        end_state(abandoned(None, LOGIN), patched(WEB, needs_key())),
        "degraded",
        REFUSED,
    ),
    "a Secret that is a hook": (
        end_state(patched(WEB, needs_key()), absent=[LOGIN], hooks=[LOGIN]),
        "serving",
    ),
    "a Secret that a hook is told to make": (
        end_state(patched(WEB, needs_key()), absent=[LOGIN], hooks=[running("--secret=login")]),
        "serving",
        UNSURE,
    ),
    "a Secret that a hook has nothing to do with": (
        end_state(patched(WEB, needs_key()), absent=[LOGIN], hooks=[running("--no-login")]),
        "degraded",
        REFUSED,
    ),
    "a Secret that an operator makes": (
        end_state(created(CERTIFICATE), patched(WEB, needs_key()), absent=[LOGIN]),
        "serving",
        UNSURE,
    ),
    "a Secret that cannot be read": (end_state(patched(WEB, needs_key())), "serving", UNSURE),
    "a volume that nothing mounts": (
        end_state(
            patched(WEB, deployment("web", pod={"volumes": [{"secret": {"secretName": "login"}}]})),
            absent=[LOGIN],
        ),
        "serving",
    ),
    "no room for the first new pod": (
        with_quota("1", "1", patched(asking("web", "1"), asking("web", "1", "2"))),
        "degraded",
        REFUSED,
    ),
    "room once the old pod has stopped": (
        with_quota("1", "1", patched(asking("web", "1"), asking("web", "1", "2", **RECREATE))),
        "serving",
    ),
    "no room even then": (
        with_quota("1", "1", patched(asking("web", "1"), asking("web", "1100m", **RECREATE))),
        "down",
        REFUSED,
    ),
    "room for each but not for both": (
        with_quota("3", "0", created(asking("api", "2")), created(asking("web", "2"))),
        "down",
        REFUSED,
    ),
    "room that another gives up": (
        with_quota(
            "3",
            "3",
            created(asking("web", "2")),
            patched(asking("api", "3"), asking("api", "1", **RECREATE)),
        ),
        "serving",
    ),
    "a quota for other pods": (
        with_quota("0", "0", created(WEB), resource="pods", scopes=["Terminating"]),
        "serving",
        UNSURE,
    ),
    "pods that did not become ready before a rollback": (
        end_state(patched(WEB, NEW_WEB), failed_rollouts=tried(NEW_WEB)),
        "degraded",
        REFUSED,
    ),
    "the same with other settings": (
        end_state(
            created(LOGIN),
            patched(WEB, needs_key()),
            failed_rollouts=tried(needs_key(), secret("login", password="wrong")),
        ),
        "serving",
        UNSURE,
    ),
    "other pods than those": (
        end_state(patched(WEB, deployment("web", "3")), failed_rollouts=tried(NEW_WEB)),
        "serving",
    ),
    "a Secret that is a later hook": (
        end_state(patched(WEB, needs_key()), absent=[LOGIN], later_hooks=[LOGIN]),
        "serving",
    ),
    "pods that cannot be read": (
        replace(end_state(patched(WEB, NEW_WEB)), facts=ClusterFacts()),
        "unknown",
        UNSURE,
    ),
}


def crashing(*changes):
    return end_state(*changes, failing={changes[-1].identity: "It crashes."})


def key(source, ready="False"):
    status = {"conditions": [{"type": "Ready", "status": ready}]}
    return named("keys.example.com/v1", "Key", "a", spec={"source": source}, status=status)


USES_SETTINGS = deployment("web", container={"envFrom": [{"configMapRef": {"name": "settings"}}]})
SETTINGS = config_map("settings", mode="a")


def beside_a_crash(*changes, waiting="CrashLoopBackOff", last_good=WEB):
    return end_state(
        *changes,
        same(WEB, last_good=last_good),
        pods=pods_of(WEB, waiting=waiting),
        failing={name_of(WEB): "It crashes."},
    )


AFTER_MIGRATION = deployment(
    "web", pod={"initContainers": [{"name": "a", "args": ["job/migrate"]}]}
)
DATABASE_BACK = patched(stateful_set("db", "broken"), stateful_set("db"))
RULES = named("rbac.authorization.k8s.io/v1", "Role", "web", rules=[{"verbs": ["get"]}])

FAILING = {
    "a crash, and its database comes back": (beside_a_crash(DATABASE_BACK), "serving", UNSURE),
    "a crash, and a permission comes back": (
        beside_a_crash(patched(RULES | {"rules": []}, RULES)),
        "serving",
        UNSURE,
    ),
    "a crash, and a Role only gets a label": (beside_a_crash(relabelled(RULES)), "down", REFUSED),
    "a crash, and only its own Service changes": (
        beside_a_crash(patched(service("web", 81), FRONT)),
        "down",
        REFUSED,
    ),
    "a crash of a new image, whatever else comes back": (
        beside_a_crash(DATABASE_BACK, last_good=deployment("web", "0")),
        "down",
        REFUSED,
    ),
    "a container that cannot be started, whatever else comes back": (
        beside_a_crash(DATABASE_BACK, waiting="RunContainerError"),
        "down",
        REFUSED,
    ),
    "a crash, and its settings only get a label": (
        crashing(relabelled(SETTINGS), same(USES_SETTINGS)),
        "down",
        REFUSED,
    ),
    "a custom resource whose Secret changes": (
        crashing(patched(secret("login", password="wrong"), LOGIN), same(key("login"))),
        "serving",
        "unchecked custom_resource Key/a",
    ),
    "a crash that nothing fixes": (crashing(same(WEB)), "down", REFUSED),
    "a crash, and only a label changes": (
        end_state(
            patched(WEB, with_value(WEB, ("metadata", "labels", "a"), "b")),
            pods=pods_of(WEB, waiting="CrashLoopBackOff"),
            failing={name_of(WEB): "It crashes."},
        ),
        "down",
        REFUSED,
    ),
    "a volume that an old pod holds, and a new strategy": (
        end_state(
            patched(WEB, deployment("web", **RECREATE)),
            pods=pods_of(WEB, waiting="ContainerCreating"),
            failing={name_of(WEB): "It crashes."},
        ),
        "serving",
        UNSURE,
    ),
    "an init container that waits for a later hook": (
        end_state(
            same(AFTER_MIGRATION),
            later_hooks=[job("migrate", "1")],
            failing={name_of(WEB): "It crashes."},
        ),
        "serving",
        UNSURE,
    ),
    "a crash, and a new image": (crashing(patched(WEB, NEW_WEB)), "serving"),
    "a crash, and new settings": (
        crashing(patched(SETTINGS, config_map("settings", mode="b")), same(USES_SETTINGS)),
        "serving",
        UNSURE,
    ),
    "a custom resource that stays": (
        crashing(same(key("a"))),
        "degraded",
        "danger custom_resource Key/a",
    ),
    "a custom resource that only gets a label": (
        crashing(relabelled(key("a"))),
        "degraded",
        "danger custom_resource Key/a",
    ),
    "a custom resource that changes": (
        crashing(patched(key("a"), key("b"))),
        "serving",
        "unchecked custom_resource Key/a",
    ),
}

FILES, ON_FILES = web_with_files("1")
GOING = FILES | {
    "metadata": {"name": "files", "deletionTimestamp": "2030-01-01T00:00:00Z"},
    "spec": {"volumeName": "pv-1"},
}
RETAINED = [
    named("v1", "PersistentVolume", "pv-1", spec={"persistentVolumeReclaimPolicy": "Retain"})
]
DISKS = db_with_disks("1Gi")
DATABASE = database_with_password("db")[1]


def on_claim(name):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    return deployment("web", container=MOUNTS_DATA, pod={"volumes": volumes})


def backup_pod():
    [pod] = pods_of(ON_FILES, first=9)
    pod["metadata"]["ownerReferences"][0] |= {"apiVersion": "batch/v1", "kind": "Job"}
    return pod


def passwords(good, live, after, user=DATABASE, **more):
    good, live, after = (secret("login", password=each) for each in (good, live, after))
    return end_state(patched(live, after, last_good=good, **more), same(user))


DATA = {
    "the last holder of a deleted claim stops": (
        end_state(abandoned(GOING, FILES), patched(ON_FILES, web_with_files("2")[1])),
        "down",
        "danger data Deployment/web",
        REFUSED,
    ),
    "the last holder is pruned": (
        end_state(deleted(ON_FILES), outside=[GOING]),
        "serving",
        "danger data Deployment/web",
    ),
    "only a Job's pod holds it afterwards": (
        end_state(deleted(ON_FILES), outside=[GOING], pods=[*pods_of(ON_FILES), backup_pod()]),
        "serving",
        "danger data Deployment/web",
    ),
    "the last holder keeps running": (
        end_state(same(ON_FILES), outside=[GOING], pods=pods_of(ON_FILES)),
        "degraded",
        "warning data PersistentVolumeClaim/files",
    ),
    "its volume is retained": (
        end_state(deleted(ON_FILES), outside=[GOING], objects=RETAINED),
        "serving",
        "warning data PersistentVolumeClaim/files",
    ),
    "a renamed claim": (
        end_state(created(claim("new", "1Gi")), patched(on_claim("files"), on_claim("new"))),
        "serving",
        "danger data Deployment/web",
    ),
    "back to the claim of the last good revision": (
        end_state(same(FILES), patched(on_claim("new"), ON_FILES, last_good=ON_FILES)),
        "serving",
    ),
    "a renamed StatefulSet": (
        end_state(deleted(DISKS), created(DISKS | {"metadata": {"name": "main"}})),
        "serving",
        "danger data StatefulSet/db",
    ),
    "a StatefulSet that is scaled down": (
        end_state(patched(DISKS, with_value(DISKS, ("spec", "replicas"), 1))),
        "serving",
    ),
    "a new password": (passwords("a", "a", "b"), "serving", "warning credential Secret/login"),
    "a new password that Helm has written": (
        passwords("a", "b", "b"),
        "serving",
        "warning credential Secret/login",
    ),
    "the first password again": (passwords("a", "b", "a"), "serving"),
    "a new password and no data": (passwords("a", "a", "b", needs_key()), "serving"),
}


def binding(role):
    return named("rbac.authorization.k8s.io/v1", "RoleBinding", "team", roleRef={"name": role})


ROLE = named("rbac.authorization.k8s.io/v1", "Role", "reader")
NEXT = deployment("next")
REFUSED_RENAME = replace(
    refusing(created(NEXT), pods=pods_of(WEB)), changes=(deleted(WEB), created(NEXT))
)

REPLACEMENT = {
    "a rename": (end_state(deleted(WEB), created(NEXT)), "serving"),
    "a rename whose new objects are abandoned": (
        end_state(
            deleted(FRONT), deleted(WEB), abandoned(None, service("next")), abandoned(None, NEXT)
        ),
        "serving",
        "danger replacement Service/web",
        "danger replacement Deployment/web",
    ),
    "a rename whose new pods are refused": (REFUSED_RENAME, "down", "danger pods Deployment/next"),
    "the same by Helm, which does not wait": (
        replace(REFUSED_RENAME, waits_before_pruning=False),
        "down",
        "danger pods Deployment/next",
        "danger replacement Deployment/web",
    ),
    "an abandoned object of another kind": (
        end_state(deleted(WEB), abandoned(None, SETTINGS)),
        "serving",
    ),
    "a ConfigMap that running pods use": (
        end_state(deleted(SETTINGS), same(USES_SETTINGS)),
        "serving",
        "danger replacement ConfigMap/settings",
    ),
    "a key that running pods use": (
        end_state(patched(LOGIN, secret("login", other="a")), same(needs_key())),
        "serving",
        "danger replacement Secret/login",
    ),
    "a namesake of another kind": (
        end_state(deleted(secret("settings")), same(SETTINGS), same(USES_SETTINGS)),
        "serving",
    ),
    "a Role that an abandoned binding names": (
        end_state(deleted(ROLE), abandoned(binding("reader"), binding("viewer"))),
        "serving",
        "danger replacement Role/reader",
    ),
}

RELABELLED, MOVED = deployment("web", label="name"), service("web", selector={"name": "web"})
LEADER = service("web", selector={"app": "web", "role": "leader"})
NO_TRAFFIC = "danger traffic Service/web"


def with_port(name):
    return deployment("web", container={"ports": [{"name": name, "containerPort": 80}]})


BY_PORT_NAME = service("web", ports=[{"port": 80, "targetPort": "http"}])

TRAFFIC = {
    "both move to new labels": (
        end_state(
            patched(FRONT, MOVED), change(Fate.RECREATED, WEB, RELABELLED, replaces_pods=True)
        ),
        "serving",
    ),
    "only the Service moves": (
        end_state(patched(FRONT, MOVED), abandoned(WEB, RELABELLED)),
        "down",
        NO_TRAFFIC,
    ),
    "only the Service has moved": (
        end_state(same(MOVED, last_good=FRONT), abandoned(WEB, RELABELLED)),
        "down",
        NO_TRAFFIC,
    ),
    "a selector with a typo": (
        end_state(patched(FRONT, service("web", selector={"app": "wbe"})), same(WEB)),
        "down",
        NO_TRAFFIC,
    ),
    "its workload is pruned": (end_state(same(FRONT), deleted(WEB)), "serving", NO_TRAFFIC),
    "its workload is scaled to 0": (
        end_state(same(FRONT), patched(WEB, deployment("web", replicas=0))),
        "serving",
        NO_TRAFFIC,
    ),
    "a port loses its name": (
        end_state(same(BY_PORT_NAME), patched(with_port("http"), with_port("web"))),
        "down",
        NO_TRAFFIC,
    ),
    "a Service that never had pods": (end_state(created(FRONT)), "serving"),
    "the pods of an operator": (end_state(same(FRONT), pods=pods_of(WEB)), "serving"),
    "a label that the pods set themselves": (
        end_state(
            same(LEADER), patched(WEB, NEW_WEB), pods=pods_of(WEB, labels={"role": "leader"})
        ),
        "serving",
    ),
}

TABLE = PODS | FAILING | DATA | REPLACEMENT | TRAFFIC


@pytest.mark.parametrize("row", TABLE.values(), ids=TABLE)
def test_prediction(row):
    state, condition, *findings = row

    outcome = predict(state)

    assert [f"{it.severity} {it.rule} {it.reference}" for it in outcome.findings] == findings
    assert outcome.predicted.condition == condition
    assert all(
        each.resource.name in each.evidence or "It crashes" in each.evidence
        for each in outcome.findings
    )


def test_a_password_that_a_user_supplied_gets_the_same_answer_whether_or_not_it_is_right():
    right, wrong = (predict(passwords("a", "a", guess, supplied=((),))) for guess in "ab")

    assert right == wrong
    assert "may change" in right.findings[0].evidence


def test_confirming_one_danger_does_not_cover_another_that_appears_later():
    refused = predict(refusing(patched(ON_FILES, web_with_files("2")[1]), outside=[FILES]))
    also_lost = predict(DATA["the last holder of a deleted claim stops"][0])
    confirmed = [name_of(WEB).key]

    with pytest.raises(NeedsConfirmation, match=r"not allowed.*confirm Deployment/web"):
        require_confirmed(refused, [])
    require_confirmed(refused, confirmed)

    assert new_dangers(refused, refused.as_json()) == []
    [new] = new_dangers(also_lost, refused.as_json())
    assert "destroys the volume" in new


def renamed(make):
    return deleted(make("web")), created(make("next"))


def shy(name):
    terms = [{"labelSelector": {"matchLabels": {"app": "web"}}}]
    rule = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
    return deployment(name, pod={"affinity": rule})


def on_files(name):
    return ON_FILES | {"metadata": {"name": name}}


def on_host_port(name):
    return deployment(name, container={"ports": [{"containerPort": 80, "hostPort": 80}]})


SHARED = claim("files", "1Gi", accessModes=["ReadWriteMany"])
ROOM = {
    "a plain rename": (end_state(*renamed(deployment), deleted(FRONT), deleted(SETTINGS)), []),
    "a claim for one node": (end_state(same(FILES), *renamed(on_files)), ["web"]),
    "a claim for many": (end_state(same(SHARED), *renamed(on_files)), []),
    "a host port": (end_state(*renamed(on_host_port)), ["web"]),
    "anti-affinity": (end_state(*renamed(shy)), ["web"]),
    "a full quota": (with_quota("1", "1", *renamed(deployment), resource="pods"), ["web"]),
    "a quota with room": (with_quota("2", "1", *renamed(deployment), resource="pods"), []),
    "a restriction": (
        end_state(deleted(named("networking.k8s.io/v1", "NetworkPolicy", "deny"))),
        ["deny"],
    ),
}


@pytest.mark.parametrize(("state", "first"), ROOM.values(), ids=ROOM)
def test_what_is_pruned_before_the_waits(state, first):
    assert [each.name for each in pruned_first(state)] == first
    assert predict(state).dangers == ()


def test_a_pod_counts_its_sidecars_its_largest_init_container_and_limits_as_requests():
    def asks(side, cpu, **more):
        return {"resources": {side: {"cpu": cpu}}, **more}

    containers = [asks("requests", "100m"), asks("limits", "200m")]
    sidecar = asks("requests", "300m", restartPolicy="Always")

    def pod(*initial):
        return PodTemplate({"spec": {"containers": containers, "initContainers": list(initial)}})

    usage = PodTemplate.usage

    assert float(usage(pod(sidecar), "cpu")) == 0.6
    assert usage(pod(asks("requests", "2")), "requests.cpu") == 2
    assert float(usage(pod(), "limits.cpu")) == 0.2
    assert usage(pod(), "requests.storage") == 0
