"""Messages in the forms that Helm 3, Helm 4, Flux and the API server give them."""

from datetime import UTC, datetime, timedelta

import pytest

from releases.diagnosis.advice import advice_on
from releases.diagnosis.catalogue import Code
from releases.diagnosis.guidance import AdviceContext
from releases.diagnosis.messages import Problem, read_message
from releases.diagnosis.phrases import PHRASES
from releases.diagnosis.summary import CAUSES, summarise
from releases.helm.record import Record
from releases.masking.hiding import redact

PATCH = 'cannot patch "web" with kind Deployment: '
INVALID = PATCH + 'Deployment.apps "web" is invalid: '
APPLY = "server-side apply failed for object shop/web apps/v1, Kind=Deployment: "
SELECTOR = (
    INVALID
    + 'spec.selector: Invalid value: v1.LabelSelector{MatchLabels:map[string]string{"a":"b"}'
    ", MatchExpressions:[]v1.LabelSelectorRequirement(nil)}: field is immutable"
)
CLAIM = (
    'PersistentVolumeClaim "data" is invalid: spec: Forbidden: spec is immutable after creation '
    'except resources.requests for bound claims\n@@ -9,7 +9,7 @@\n- "VolumeName": "pvc-1",\n'
)
QUOTA = 'pods "web" is forbidden: exceeded quota: compute, '
WEB = "Deployment web"

MESSAGES = [
    (SELECTOR, [("immutable_field", WEB)]),
    (
        'cannot patch "tls" with kind Secret: Secret "tls" is invalid: type: Invalid value: "a": '
        "field is immutable",
        [("immutable_field", "Secret tls")],
    ),
    (
        'CustomResourceDefinition.apiextensions.k8s.io "a.b.c" is invalid: '
        'status.storedVersions[0]: Invalid value: "v1": must appear in spec.versions',
        [("immutable_field", "CustomResourceDefinition a.b.c")],
    ),
    (
        f'cannot patch "data" with kind PersistentVolumeClaim: {CLAIM} && {SELECTOR}',
        [("immutable_field", "PersistentVolumeClaim data"), ("immutable_field", WEB)],
    ),
    (f"failed to replace object: {CLAIM}", [("forced_replace", "PersistentVolumeClaim data")]),
    (
        'failed to replace object: Service "web" is invalid: spec.clusterIP: Invalid value: "": '
        "field is immutable",
        [("forced_replace", "Service web")],
    ),
    (
        'cannot patch "fast" with kind StorageClass: StorageClass.storage.k8s.io "fast" is '
        "invalid: parameters: Forbidden: updates to parameters are forbidden.",
        [("immutable_field", "StorageClass fast")],
    ),
    (
        'cannot patch "data" with kind PersistentVolumeClaim: PersistentVolumeClaim "data" is '
        "invalid: spec.resources.requests.storage: Forbidden: field can not be less than previous "
        "value",
        [("immutable_field", "PersistentVolumeClaim data")],
    ),
    (
        'cannot patch "db" with kind Shard: admission webhook "shards.example.com" denied the '
        "request: the count should not be changed",
        [("immutable_field", "Shard db")],
    ),
    (
        PATCH + 'admission webhook "check.example.com" denied the request: a label is required',
        [("policy_denied", WEB)],
    ),
    (
        'failed to create resource: Internal error occurred: failed calling webhook "check.example'
        '.com": failed to call webhook: Post "https://check.policy.svc:443/?timeout=10s": context '
        "deadline exceeded",
        [("webhook_unavailable", "")],
    ),
    (
        "conflict occurred while applying object shop/web apps/v1, Kind=Deployment: Apply failed "
        'with 2 conflicts: conflicts with "kubectl-edit" using apps/v1:\n- .spec.replicas\n- '
        ".spec.paused",
        [("field_conflict", WEB)],
    ),
    (
        INVALID + "spec.template.spec.containers[0].livenessProbe.httpGet: Forbidden: may not "
        "specify more than 1 handler type",
        [("unpatchable", WEB)],
    ),
    (
        INVALID + 'spec.template.spec.containers[0].env[1].valueFrom: Invalid value: "": may not '
        "be specified when `value` is not empty",
        [("unpatchable", WEB)],
    ),
    (
        INVALID + "spec.progressDeadlineSeconds: Invalid value: 0: must be greater than "
        "minReadySeconds",
        [("invalid_manifest", WEB)],
    ),
    (
        PATCH + ' "" is invalid: patch: Invalid value: "{\\"args\\":\\"a && field is immutable\\"}"'
        ": json: cannot unmarshal bool into Go struct field EnvVar.env.value of type string",
        [("invalid_manifest", WEB)],
    ),
    (
        '2 errors occurred:\n\t* secrets "a" already exists\n\t* namespaces "far" not found\n\n',
        [("unowned", "Secret a"), ("missing_namespace", "")],
    ),
    (
        'failed to create resource: clusterroles.rbac.authorization.k8s.io "reader" is forbidden: '
        'user "ci" (groups=["system:authenticated"]) is attempting to grant RBAC permissions not '
        "currently held",
        [("forbidden", "ClusterRole reader")],
    ),
    (
        APPLY + 'deployments.apps "web" is forbidden: unable to create new content in namespace '
        "shop because it is being terminated",
        [("namespace_terminating", WEB)],
    ),
    (
        'failed to create resource: admission webhook "ingress.example.com" denied the request: '
        'host "shop.example.com" and path "/" is already defined in ingress shop/old',
        [("address_in_use", "")],
    ),
    (
        'ConfigMap "big" is invalid: []: Too long: must have at most 1048576 bytes',
        [("too_large", "ConfigMap big")],
    ),
    (
        'resource mapping not found for name: "web" namespace: "" from "": no matches for kind '
        '"PodDisruptionBudget" in version "policy/v1beta1"',
        [("removed_api", "PodDisruptionBudget web")],
    ),
    ("timed out waiting for the condition", [("not_ready", "")]),
    ("client rate limiter Wait returned an error: context deadline exceeded", [("not_ready", "")]),
    (
        "resource not ready, name: web, kind: Deployment, status: InProgress\n"
        "context deadline exceeded",
        [("not_ready", WEB)],
    ),
    (
        "timeout waiting for: [Deployment/shop/web status: 'InProgress', StatefulSet/shop/db "
        "status: 'InProgress']",
        [("not_ready", WEB), ("not_ready", "StatefulSet db")],
    ),
    (
        "post-upgrade hooks failed: 1 error occurred:\n\t* timed out waiting for the condition\n\n",
        [("hook_failed", "")],
    ),
    (
        "failed pre-install: resource not ready, name: setup, kind: Job, status: InProgress",
        [("hook_failed", "Job setup")],
    ),
    (
        "pre-upgrade hooks failed: warning: Hook pre-upgrade app/templates/a.yaml failed: 1 error "
        f"occurred:\n\t* {QUOTA}requested: pods=1, used: pods=2, limited: pods=2\n\n",
        [("quota", "Pod web")],
    ),
    (
        'cannot patch "web" with kind Service: Service "web" is invalid: spec.ports[1].name: '
        'Duplicate value: "http"',
        [("unpatchable", "Service web")],
    ),
    (
        'failed to replace object: Service "web" is invalid: spec.clusterIPs[0]: Invalid value: '
        "[]string(nil): primary clusterIP can not be unset",
        [("forced_replace", "Service web")],
    ),
    ("context canceled", [("cancelled", "")]),
    (PATCH + "etcdserver: leader changed", [("cluster_unreachable", WEB)]),
    ("Release unlocked from stale state 'pending-upgrade'", [("interrupted", "")]),
    ("something that nobody has seen before", []),
]


@pytest.mark.parametrize(("message", "expected"), MESSAGES, ids=range(len(MESSAGES)))
def test_a_message_is_read_as_its_complaints(message, expected):
    assert [(it.code, it.subject) for it in read_message(redact(message))] == expected


def test_every_kind_of_complaint_has_a_label_and_advice():
    for code in {code for code, _ in PHRASES} | {Code.UNKNOWN, Code.HOOK_LEFT_BEHIND}:
        advice = advice_on(Problem(code, ""), AdviceContext("app", "shop", "shop"))
        assert CAUSES[code]
        assert advice.meaning.endswith(".")
        assert advice.fix.endswith(".")


def test_the_quota_command_covers_what_is_used_and_what_was_asked_for():
    [problem] = read_message(
        f"{QUOTA}requested: limits.cpu=750m,limits.memory=512Mi, "
        "used: limits.cpu=1500m,limits.memory=2Gi, limited: limits.cpu=2,limits.memory=2Gi"
    )
    fix = advice_on(problem, AdviceContext("app", "shop", "shop")).fix
    assert """-p '{"spec":{"hard":{"limits.cpu":"2.25","limits.memory":"2560Mi"}}}'`""" in fix


def test_a_name_from_a_message_stays_one_word_of_a_command():
    [problem] = read_message('namespaces "a; reboot `x`" not found')
    fix = advice_on(problem, AdviceContext("app", "shop", "shop")).fix
    assert "`kubectl create namespace 'a; reboot x'`" in fix


def history(*revisions, minutes_apart=1):
    start = datetime(2030, 1, 1, tzinfo=UTC)
    records = []
    for number, (status, description) in enumerate(revisions, 1):
        at = (start + timedelta(minutes=number * minutes_apart)).isoformat()
        info = {"status": status, "description": description, "last_deployed": at}
        config = {"password": "hunter2-hunter2"}
        records.append(Record({"version": number, "info": info, "config": config}))
    return records


INSTALLED = ("superseded", "Install complete")
REFUSED = f'Upgrade "app" failed: {SELECTOR}'
FORCED = f'Rollback "app" failed: failed to replace object: {CLAIM}'
LINE = "Deployment web cannot change spec.selector in place"


def test_a_failed_rollback_does_not_hide_why_the_upgrade_failed():
    records = history(INSTALLED, ("superseded", REFUSED), ("failed", FORCED))
    assert summarise("failed", records) == ("immutable_field", f"{LINE}. The rollback failed too")


def test_a_loop_whose_rollbacks_work_is_summarised_by_its_failures():
    turn = [("failed", REFUSED), ("superseded", "Rollback to 1")]
    records = history(INSTALLED, *turn, *turn, turn[0], ("deployed", "Rollback to 1"))
    assert summarise("looping", records) == ("loop", f"3 failed attempts. {LINE}")


def test_a_failure_before_the_last_success_is_no_cause():
    ended = ("deployed", "Upgrade complete")
    records = history(
        ("failed", REFUSED), ended, ("failed", 'Upgrade "app" failed: context canceled')
    )
    assert summarise("failed", records)[0] == "cancelled"


@pytest.mark.parametrize(("minutes", "code"), [(5, "relapse"), (90, "immutable_field")])
def test_only_a_failure_soon_after_a_recovery_is_a_relapse(minutes, code):
    recovered = ("deployed", "Refloat plan 1: back to revision 1")
    records = history(INSTALLED, recovered, ("failed", REFUSED), minutes_apart=minutes)
    assert summarise("failed", records)[0] == code


def test_an_unrecognised_message_is_quoted_masked_and_on_one_line():
    said = 'Upgrade "app" failed: odd\nthing hunter2-hunter2 ' + "and so on " * 500
    code, line = summarise("failed", history(("failed", said)))
    assert code == "unknown"
    assert line.startswith("Helm reported an error: odd thing [hidden] and so on")
    assert len(line) <= 240


@pytest.mark.parametrize(
    ("message", "code"),
    [
        (
            "invalid client update option(s): forceConflicts enabled when serverSideApply disabled",
            "invalid_flags",
        ),
        (
            "invalid operation: cannot use server-side apply and force replace together",
            "invalid_flags",
        ),
        ("server-side apply not available on the server: 415", "invalid_flags"),
        ("wait strategy not set", "invalid_flags"),
        ('jobs.batch "setup" not found', "missing_resource"),
        ("job is failed: shop/setup", "not_ready"),
        ("failed to deploy setup", "not_ready"),
        ('object is being deleted: services "web" already exists', "being_deleted"),
        ("resource Job/shop/setup still exists. status: Terminating", "being_deleted"),
        ('services "web" is forbidden: not on a Friday', "policy_denied"),
        ("no objects visited", "invalid_manifest"),
        ("serializing target configuration: json: unsupported value", "invalid_manifest"),
        ("invalid service 'web': Service is defined without a selector", "invalid_manifest"),
        ("failed to create patch: at least one field was changed", "unpatchable"),
        ("failed to upgrade managed fields for object shop/web", "unpatchable"),
        ("could not get information about the resource: EOF", "cluster_unreachable"),
        ("failed to refresh resource information: EOF", "cluster_unreachable"),
        ("failed to list pods: EOF", "cluster_unreachable"),
    ],
)
def test_each_error_that_helm_itself_can_store_is_known(message, code):
    assert [each.code for each in read_message(message)] == [code]
