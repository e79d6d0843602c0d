"""Plans that run as their proposer, under the real API server's RBAC."""

import io
from types import SimpleNamespace

import pytest
from django.core.management import call_command

from access.accounts import set_membership
from access.caller import Caller
from access.refusals import BadInput, Refusal
from audit.models import Entry
from audit.trail import SYSTEM
from recovery.execution.records import PlanRecord
from recovery.proposing import propose_plan
from refloat.sandbox.objects import config_map, named
from releases.impersonation import acting_for, checked_acting_for, clean_prefix, kube_user_of
from releases.kube.client import Write
from releases.kube.permissions import Permission, is_allowed
from releases.models import Cluster
from releases.permissions import check_permissions, update_command
from tests.recovery.desk import BLOCKER

RBAC = "rbac.authorization.k8s.io"
GROUP = "on-call 東京"


@pytest.fixture
def release(desk, app4, cluster, operator):
    cluster.impersonate, cluster.impersonation_prefix = True, "refloat:"
    cluster.save()
    set_membership(actor=SYSTEM, user=operator.user, group=GROUP, member=True)
    broken = desk(app4)
    broken.breaks(
        [BLOCKER[0], config_map("plain", a="1")], [BLOCKER[1], config_map("plain", a="2")]
    )
    broken.mirror()
    return broken


@pytest.fixture
def allow(app4, cluster, operator, wait_for):
    """allow(subject, configmaps="patch delete"): gives the proposer exactly these verbs."""

    def give(subject, **verbs):
        app4.kubectl("delete", "role,rolebinding", "proposer", "--ignore-not-found")
        rules = [{"apiGroups": [""], "resources": [it], "verbs": verbs[it].split()} for it in verbs]
        role = {"apiGroup": RBAC, "kind": "Role", "name": "proposer"}
        app4.create(
            named(f"{RBAC}/v1", "Role", "proposer", rules=rules),
            named(f"{RBAC}/v1", "RoleBinding", "proposer", roleRef=role, subjects=[subject]),
        )
        client = acting_for(cluster, Caller.of(operator.user)).connect()
        asked = [(verb, it) for it in verbs for verb in ("create", "update", "delete")]
        wait_for(
            lambda: all(
                is_allowed(client, Permission(verb, "", it, app4.namespace)) == (verb in verbs[it])
                for verb, it in asked
            )
        )

    return give


USER = {"kind": "User", "name": "refloat:operator"}
WRITE = "create update patch delete"


def test_the_cluster_s_rbac_decides_what_a_person_can_propose(release, allow):
    with pytest.raises(Refusal, match="refloat:operator may not create secrets"):
        release.propose()
    allow(USER, secrets=WRITE, configmaps="create update patch")
    with pytest.raises(Refusal, match=r"refloat:operator .* delete configmaps"):
        release.propose(actions={"ConfigMap lock": "recreate"})
    assert release.offer("ConfigMap lock").recommended == "recreate"


def test_a_plan_writes_as_the_proposer_with_their_groups(release, allow, wait_for):
    app = release.app
    allow({"kind": "Group", "name": f"refloat:{GROUP}"}, secrets=WRITE, configmaps=WRITE)
    # The API server itself refuses a create in this namespace by anyone else.
    rule = {
        "apiGroups": [""],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["secrets", "configmaps"],
    }
    here = {"matchLabels": {"kubernetes.io/metadata.name": app.namespace}}
    check = "request.userInfo.username.matches('^(refloat:operator$|system:)')"
    policy = {
        "matchConstraints": {"namespaceSelector": here, "resourceRules": [rule]},
        "validations": [{"expression": check, "message": "not the proposer"}],
    }
    binding = {"policyName": app.namespace, "validationActions": ["Deny"]}
    api = "admissionregistration.k8s.io/v1"
    app.create(
        named(api, "ValidatingAdmissionPolicy", app.namespace, spec=policy),
        named(api, "ValidatingAdmissionPolicyBinding", app.namespace, spec=binding),
    )
    probe = Write("POST", app.path("configmaps"), config_map("probe"))
    wait_for(lambda: "not the proposer" in Cluster.objects.get().connect().rehearse(probe).message)

    plan = release.run(
        release.approve(propose_plan(caller=release.proposer, ref=app.id, reason="a test"))
    )
    assert (plan.state, plan.error) == ("succeeded", "")
    assert app.get("configmap", "lock")["data"] == {"a": "2"}


def test_a_plan_does_not_start_once_its_proposer_has_lost_their_permissions(
    release, allow, operator, monkeypatch
):
    allow({"kind": "Group", "name": f"refloat:{GROUP}"}, secrets=WRITE, configmaps=WRITE)
    monkeypatch.setattr("recovery.execution.executor.START_PATIENCE_SECONDS", 0.1)
    plan = release.approve(release.propose())
    set_membership(actor=SYSTEM, user=operator.user, group=GROUP, member=False)
    plan = release.run(plan)
    assert (plan.state, release.app.statuses()) == ("failed", ["deployed", "failed"])
    assert "refloat:operator" in plan.error


def test_a_plan_that_loses_them_halfway_fails_and_leaves_no_pending_record(
    release, allow, monkeypatch
):
    allow(USER, secrets=WRITE, configmaps=WRITE)
    plan, opened = release.approve(release.propose()), PlanRecord.open

    def open_and_revoke(*arguments, **options):
        opened(*arguments, **options)
        allow(USER, secrets="get", configmaps="get")

    monkeypatch.setattr(PlanRecord, "open", open_and_revoke)
    plan = release.run(plan)
    assert (plan.state, release.app.statuses()) == ("failed", ["deployed", "failed", "failed"])
    assert 'User "refloat:operator" cannot' in plan.error


def test_an_account_that_only_reads_closes_a_failed_record_as_the_proposer(
    release, allow, cluster, sandbox, tmp_path, after_write
):
    allow(USER, secrets=WRITE, configmaps=WRITE)
    verbs = ["get", "list", "watch", "impersonate"]
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]
    cluster.kubeconfig = str(sandbox.restricted_kubeconfig(tmp_path / "k", rules=rules))
    cluster.save()
    after_write(
        "POST",
        "/secrets",
        lambda: release.app.delete("configmap", "lock") or release.app.create(config_map("lock")),
    )
    plan = propose_plan(caller=release.proposer, ref=release.app.id, reason="a test")

    plan = release.run(release.approve(plan))

    assert (plan.state, release.app.statuses()) == ("failed", ["deployed", "failed", "failed"])


def test_an_account_that_may_not_impersonate_says_so(app4, sandbox, operator, tmp_path):
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    file = sandbox.restricted_kubeconfig(tmp_path / "k", rules=rules, namespaces=[app4.namespace])
    arguments = ["few", f"--kubeconfig={file}", "-n", app4.namespace, "--impersonate=sso:"]
    call_command("cluster", "add", *arguments, stdout=io.StringIO())
    cluster = Cluster.objects.get()
    assert Entry.objects.get(action="cluster.added").detail["impersonate"] == "sso:NAME"
    assert update_command(cluster).endswith("--impersonate=sso:")
    assert "impersonate users in the cluster" in check_permissions(cluster).results[-1].lines
    with pytest.raises(Refusal, match="may not impersonate sso:operator"):
        checked_acting_for(cluster, operator)


@pytest.mark.parametrize(
    ("prefix", "sent"),
    [
        ("", ("sre",)),
        ("system", ("system system:masters", "systemsre", "systemsystem:masters")),
        ("a:", ("a: system:masters", "a::masters", "a:sre", "a:system:masters")),
    ],
)
def test_no_group_can_become_one_of_kubernetes_own(operator, prefix, sent):
    groups = ["sre", "system:masters", " system:masters", *([":masters"] if prefix else [])]
    caller = SimpleNamespace(user=operator.user, groups=groups)
    assert kube_user_of(caller, prefix).groups == sent


@pytest.mark.parametrize("prefix", ["system:", "system:serviceaccount:a:", "a b", "a\nb", "é"])
def test_a_bad_prefix_is_refused(prefix):
    with pytest.raises(BadInput):
        clean_prefix(prefix)
