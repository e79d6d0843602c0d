"""What a release needs, and what a failed revision left behind, with real Helm."""

import pytest

from access.refusals import BadInput
from recovery.execution.handlers import wait
from recovery.planning.confirming import NeedsConfirmation
from recovery.proposing import propose_plan
from recovery.suggesting import find_ways
from refloat.sandbox.cases import CASES
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import (
    claim,
    config_map,
    definition,
    deployment,
    hook,
    job,
    named,
    pod_spec,
    service,
)
from releases.diagnosis.report import diagnose
from tests.recovery.desk import descriptions, images
from tests.web.api.conftest import LocalApi

RECREATE = {"strategy": {"type": "Recreate"}}
WAITS = ("--wait", "--timeout", "2s")


def causes(release):
    return diagnose(caller=release.proposer, release=release.mirror()).causes


def suggested(release):
    return find_ways(caller=release.proposer, release=release.mirror()).suggestions


def as_account(made, name):
    made["spec"]["template"]["spec"]["serviceAccountName"] = name
    return made


def test_a_hook_gets_the_account_that_helm_would_only_create_after_it(either):
    migrate = as_account(hook("migrate", "2", "pre-upgrade"), "runner")
    after = [named("v1", "ServiceAccount", "runner"), deployment("web", "2"), migrate]
    either.breaks([deployment("web")], after, "--timeout", "2s")
    assert "needs ServiceAccount runner" in causes(either)[0].title

    steps = descriptions(either.recover())
    assert (steps[1], "hook Job migrate" in steps[2]) == ("Create ServiceAccount runner", True)


def test_a_hook_whose_account_nothing_creates_is_refused_for_that_reason(release):
    migrate = as_account(hook("migrate", "2", "pre-upgrade"), "nobody")
    release.breaks([deployment("web")], [deployment("web", "2"), migrate], "--timeout", "2s")
    with pytest.raises(BadInput, match="needs ServiceAccount nobody, which does not exist"):
        release.propose()
    assert [each.title for each in suggested(release)] == ["Go back to revision 1"]


def test_a_later_hook_runs_before_the_wait_for_pods_that_need_it(release):
    settings = config_map("late", a="1")
    settings["metadata"]["annotations"] = {"helm.sh/hook": "post-upgrade"}
    web = deployment("web", "2", container={"envFrom": [{"configMapRef": {"name": "late"}}]})
    release.breaks([deployment("web"), deployment("db")], [web, deployment("db"), settings], *WAITS)
    assert "hook ConfigMap late, which never ran" in causes(release)[0].title

    assert descriptions(release.recover())[1:4] == [
        "Wait until Deployment db is ready",
        "Run the post-upgrade hook ConfigMap late",
        "Wait until Deployment web is ready",
    ]


def test_going_back_restores_settings_that_a_hook_rewrote(either):
    def version(number, migration):
        settings = config_map("settings", schema=number)
        events = {"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-weight": "-1"}
        settings["metadata"]["annotations"] = events
        return [settings, hook("migrate", migration, "pre-upgrade"), deployment("web", number)]

    either.breaks(version("1", "1"), version("2", "fail"))
    assert either.app.get("configmap", "settings")["data"] == {"schema": "2"}
    assert suggested(either)[0].request == {"release": either.app.id, "target": 1}
    either.recover(1)
    assert either.app.get("configmap", "settings")["data"] == {"schema": "1"}


def test_a_run_of_the_bad_revision_that_never_ends_is_named(release, wait_for):
    def backup(tag):
        template = {"spec": {"template": {"spec": pod_spec("b", tag, restartPolicy="Never")}}}
        spec = {"schedule": "0 0 1 1 *", "concurrencyPolicy": "Forbid", "jobTemplate": template}
        return named("batch/v1", "CronJob", "backup", spec=spec)

    install(release.app, backup("1"))
    release.app.chart("2.0.0", backup("broken"))
    release.app.deploy()
    release.app.kubectl("create", "job", "backup-1", "--from=cronjob/backup")
    assert "Job backup-1, a run of" in wait_for(lambda: causes(release))[0].title

    [warning] = (it for it in release.propose(1).impact["warnings"] if "Job backup-1" in it)
    assert "cannot pull b:broken. It holds back every later run" in warning


def test_a_claim_that_waits_for_its_first_pod_is_no_trouble(release):
    late = {"provisioner": "example.invalid/late", "volumeBindingMode": "WaitForFirstConsumer"}
    release.app.create(named("storage.k8s.io/v1", "StorageClass", release.app.namespace, **late))
    backups = claim("backups", "1Gi", storageClassName=release.app.namespace)
    release.breaks([deployment("web")], [deployment("web"), backups], *WAITS)

    [cause] = causes(release)
    assert (cause.fix.startswith("Nothing is wrong"), "delete" in cause.fix) == (True, False)
    outcome = release.recover().outcome
    assert [outcome[key] for key in ("now", "condition", "observed")] == ["serving"] * 3


def test_a_job_that_its_ttl_removed_is_told_from_one_that_was_deleted(desk, app3):
    setup = job("setup", "slow")
    setup["spec"]["ttlSecondsAfterFinished"] = 0
    release = desk(app3)
    release.breaks([deployment("web")], [deployment("web"), setup], "--wait", "--wait-for-jobs")
    assert "TTL removed it" in causes(release)[0].detail


def test_a_flag_that_helm_refuses_after_storing_a_revision_is_named(desk, app3, new_app, helm4):
    install(app3, deployment("web"))
    release = desk(new_app(helm4, namespace=app3.namespace))
    release.app.chart("2.0.0", deployment("web", "2"))
    release.app.deploy_fails("--force-conflicts")
    assert causes(release)[0].title == "Helm refused the flag --force-conflicts"


def test_what_failed_under_atomic_is_known_to_be_bad_after_its_pods_are_gone(release):
    web, bad = (deployment("web", tag, **RECREATE) for tag in ("1", "unready"))
    release.breaks([web], [bad], "--atomic", "--timeout", "3s")
    release.app.wait_ready()
    assert images(release.app) == ["web:1"]

    assert suggested(release) == []
    with pytest.raises(NeedsConfirmation, match=r"did not become ready in revision 2.*goes down"):
        release.propose(2)


def test_every_suggestion_is_accepted_as_it_stands(release):
    release.breaks(
        [deployment("web"), service("web")], [deployment("web", "broken"), service("web")], *WAITS
    )
    api = LocalApi(release.proposer.user)
    release.mirror()
    fix, back = api.get(f"releases/{release.app.id}/")["suggestions"]
    assert fix["title"].startswith("Use the image of revision 1")
    assert (back["title"], back["condition"]) == ("Go back to revision 1", "serving")
    for each in (fix, back):
        body = each["request"] | {"reason": "a test"}
        plan = api.post("plans/", body, expect=201)
        assert (plan["state"], plan["outcome"]["condition"]) == ("proposed", "serving")


def test_a_way_that_keeps_a_databases_password_comes_first(release):
    CASES["random-password"](release.app)

    back, finish = find_ways(caller=release.proposer, release=release.mirror()).suggestions

    assert (back.way, finish.way) == ("back", "finish")
    assert "the data still needs the earlier value" in finish.risks[0]


def test_a_policy_against_bare_pods_does_not_withhold_a_recreate(release, wait_for):
    release.breaks([deployment("web")], [deployment("web", label="name")])
    owned = "true) && (has(object.metadata.ownerReferences)"
    release.refuse_for_real(wait_for, "", "pods", owned)
    assert release.offer("Deployment web").recommended == "recreate"


def tenants(group, conversion):
    crd = definition("Tenant", group, size={"type": "string"})
    [first] = crd["spec"]["versions"]
    crd["spec"]["versions"].append(first | {"name": "v2", "storage": False})
    crd["spec"]["conversion"] = conversion
    return crd


def test_a_custom_resource_that_cannot_be_read_is_never_passed_off_as_recovered(release):
    app, group = release.app, f"{release.app.namespace}.example.com"
    where = {"service": {"namespace": app.namespace, "name": "absent"}}
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": where}
    plain, broken = (
        tenants(group, it)
        for it in ({"strategy": "None"}, {"strategy": "Webhook", "webhook": webhook})
    )
    install(app, plain)
    for version, crd in (("2.0.0", plain), ("3.0.0", broken)):
        app.chart(version, crd, named(f"{group}/v2", "Tenant", "first", spec={"size": version}))
        app.deploy() if crd is plain else app.deploy_fails(*WAITS)

    with pytest.raises(NeedsConfirmation, match=r"Tenant first cannot be read.*conversion webhook"):
        release.propose(3, {"Tenant first": "abandon"})
    [back] = suggested(release)
    request = dict(back.request)
    plan = propose_plan(caller=release.proposer, ref=request.pop("release"), reason="a", **request)
    assert (plan.target, plan.outcome["now"]) == (2, "degraded")
    assert release.run(release.approve(plan)).outcome["observed"] == "serving"


@pytest.mark.parametrize("reports", [False, True])
def test_a_ready_from_before_the_change_proves_nothing(
    release, monkeypatch, while_waiting, reports
):
    monkeypatch.setattr(wait, "NEW_STATUS_SECONDS", 20 if reports else 0.3)
    app, group = release.app, f"{release.app.namespace}.example.com"
    crd = definition("Key", group, source={"type": "string"})
    [version] = crd["spec"]["versions"]
    version["schema"]["openAPIV3Schema"]["x-kubernetes-preserve-unknown-fields"] = True
    version["subresources"] = {"status": {}}
    app.create(crd)

    def report(message):
        status = {"conditions": [{"type": "Ready", "status": "True", "message": message}]}
        path = f"/apis/{group}/v1/namespaces/{app.namespace}/keys/a/status"
        app.cluster.api.request("PATCH", path, {"status": status})

    old, new = (named(f"{group}/v1", "Key", "a", spec={"source": each}) for each in "12")
    install(app, old)
    report("1")
    app.chart("2.0.0", hook("first", "fail", "pre-upgrade"), new)
    app.deploy_fails()
    if reports:
        while_waiting(lambda: report("2"))
    plan = release.attempt(2, skip_hooks=["first"])
    assert plan.outcome["observed"] == ("serving" if reports else "unknown")
