import pytest

from access.refusals import BadInput
from recovery.proposing import replan
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import claim, config_map, hook, named, service
from tests.recovery.desk import BLOCKER, descriptions


def as_hook(obj, event, **annotations):
    more = {f"helm.sh/hook-{key.replace('_', '-')}": value for key, value in annotations.items()}
    obj["metadata"]["annotations"] = {"helm.sh/hook": event, **more}
    return obj


def hooks_due(release, target=None):
    return [(each.event, each.name) for each in release.survey(target).hooks]


def phases(app):
    return {each["name"]: each["last_run"]["phase"] for each in app.records()[-1]["hooks"]}


def test_going_forward_runs_only_the_hooks_that_the_attempt_did_not_reach(either):
    app = either.app
    hooks = [
        hook("before", "1", "pre-upgrade"),
        hook("after", "1", "post-upgrade", delete_policy="hook-succeeded"),
        hook("both", "1", "pre-upgrade,post-upgrade"),
        hook("undo", "1", "pre-rollback"),
    ]
    either.breaks(BLOCKER[:1], [BLOCKER[1], *hooks])
    ran = app.uids("jobs")

    assert hooks_due(either) == [("post-upgrade", "after"), ("post-upgrade", "both")]
    either.recover()

    now = app.uids("jobs")
    assert now.keys() == {"before", "both"}
    assert (now["before"] == ran["before"], now["both"] == ran["both"]) == (True, False)
    assert phases(app) == dict.fromkeys(["before", "after", "both"], "Succeeded") | {"undo": ""}


def test_going_back_runs_the_rollback_hooks_by_weight_and_cleans_up_after_them_all(release):
    hooks = [
        as_hook(hook("a-last", "1", ""), "pre-rollback", weight="5"),
        as_hook(config_map("z-first"), "pre-rollback", weight="-1", delete_policy="hook-succeeded"),
        hook("forward", "1", "pre-upgrade"),
    ]
    release.breaks([BLOCKER[0], *hooks], BLOCKER[1:])

    plan = release.recover(1)

    assert descriptions(plan)[1:-1] == [
        "Run the pre-rollback hook ConfigMap z-first",
        "Run the pre-rollback hook Job a-last",
        "Delete the hook ConfigMap z-first, as its policy says",
    ]
    assert release.app.uids("jobs").keys() == {"a-last"}
    assert release.app.find("configmap", "z-first") is None


def test_a_failing_hook_fails_the_plan_before_anything_is_applied_and_can_be_skipped(release):
    app = release.app
    release.breaks(
        [config_map("settings", a="1")],
        [config_map("settings", a="2"), hook("migrate", "fail", "pre-upgrade")],
    )

    plan = release.attempt()

    assert (plan.state, "pre-upgrade hook failed" in plan.error) == ("failed", True)
    assert plan.impact["jobs"][0].endswith("Job migrate. It did not succeed the last time.")
    assert app.statuses() == ["deployed", "failed", "failed"]
    assert app.get("configmap", "settings")["data"] == {"a": "1"}
    assert phases(app) == {"migrate": "Failed"}
    assert "run 1 hook" in replan(caller=release.proposer, plan=plan).summary

    plan = release.recover(skip_hooks=["migrate"])

    assert plan.steps.filter(state="skipped").count() == 1
    assert "skipped hook migrate" in app.history()[-1]["description"]
    assert app.get("configmap", "settings")["data"] == {"a": "2"}


def test_a_hook_that_helm_started_before_it_was_killed_is_awaited_and_not_run_again(
    release, settings
):
    settings.REFLOAT_STUCK_AFTER = 0
    app = release.app
    app.chart("1.0.0", config_map("settings"), hook("migrate", "slow", "pre-install"))
    app.deploy_killed(when=lambda: app.find("job", "migrate"))
    started = app.uid("job", "migrate")

    release.recover()

    assert app.uid("job", "migrate") == started
    assert app.get("job", "migrate")["status"]["succeeded"] == 1
    assert app.statuses() == ["failed", "deployed"]


def test_a_hook_never_replaces_a_claim(release):
    release.breaks(
        [BLOCKER[0], as_hook(claim("data", "1Gi"), "pre-install,pre-rollback")], BLOCKER[1:]
    )
    uid = release.app.uid("pvc", "data")

    release.recover(1)

    metadata = release.app.get("pvc", "data")["metadata"]
    assert (metadata["uid"], metadata.get("deletionTimestamp")) == (uid, None)


def test_a_hook_never_deletes_a_namesake_that_is_no_hook(release):
    release.breaks([BLOCKER[0], as_hook(config_map("notes"), "pre-rollback")], BLOCKER[1:])
    release.app.create(config_map("notes", by="hand"))

    with pytest.raises(BadInput, match="is not a hook"):
        release.propose(1)


def test_a_hook_that_removes_itself_at_once_is_seen_to_have_completed(release):
    brief = hook("brief", "1", "post-upgrade")
    brief["spec"]["ttlSecondsAfterFinished"] = 0
    release.breaks(BLOCKER[:1], [BLOCKER[1], brief])

    release.recover()

    assert phases(release.app) == {"brief": "Succeeded"}


def test_a_hook_that_a_failed_plan_got_through_is_not_run_by_the_next(release):
    hooks = [hook("a-migrate", "1", "post-upgrade"), hook("b-check", "fail", "post-upgrade")]
    release.breaks(BLOCKER[:1], [BLOCKER[1], *hooks])

    assert release.attempt(2).state == "failed"

    assert hooks_due(release, 2) == hooks_due(release, 3) == [("post-upgrade", "b-check")]


def test_a_default_that_the_chart_spells_out_is_no_proof_that_the_hooks_ran(desk, app3, settings):
    settings.REFLOAT_STUCK_AFTER = 0
    install(app3, service("web"))
    hooks = [hook("backup", "forever", "pre-upgrade"), hook("migrate", "1", "pre-upgrade")]
    app3.chart("2.0.0", service("web", type="ClusterIP"), *hooks)
    app3.deploy_killed(when=lambda: app3.find("job", "backup"))

    assert hooks_due(desk(app3)) == [("pre-upgrade", "backup"), ("pre-upgrade", "migrate")]


def test_a_job_that_is_underway_stays_awaited_after_a_plan_gave_up_and_runs_for_its_next_event(
    release, settings
):
    settings.REFLOAT_STUCK_AFTER, settings.REFLOAT_WAIT_SECONDS = 0, 2
    app = release.app
    app.chart("1.0.0", config_map("settings"), hook("seed", "forever", "pre-install,post-install"))
    app.deploy_killed(when=lambda: app.find("job", "seed"))

    assert release.attempt().state == "failed"

    for target in (1, 2):
        assert [each.description for each in release.survey(target).hooks] == [
            "See that the pre-install hook Job seed, which Helm started, has completed",
            "Run the post-install hook Job seed",
        ]


def test_a_hook_that_the_cluster_would_refuse_is_refused_before_approval(release):
    invalid = as_hook(config_map("notes", **{"no key": "x"}), "pre-rollback")
    release.breaks([BLOCKER[0], invalid], BLOCKER[1:])

    with pytest.raises(BadInput, match="hook notes cannot run"):
        release.propose(1)


def test_what_a_hook_replaced_is_put_back_if_the_hook_is_refused(release, wait_for):
    app = release.app
    notes = as_hook(config_map("notes"), "pre-install,pre-rollback")
    release.breaks([BLOCKER[0], notes], BLOCKER[1:])
    app.patch("configmap", "notes", {"data": {"by": "hand"}})
    release.refuse_for_real(wait_for, "", "configmaps", "has(object.data)")

    plan = release.attempt(1)

    assert (plan.state, "put back" in plan.error) == ("failed", True)
    assert app.get("configmap", "notes")["data"] == {"by": "hand"}


def job_with_its_account(tag):
    events, policy = "pre-upgrade,post-upgrade", "hook-succeeded"
    account = named("v1", "ServiceAccount", "certs")
    job = hook("certs", tag, "pre-upgrade", delete_policy="hook-succeeded,hook-failed")
    job["spec"]["template"]["spec"]["serviceAccountName"] = "certs"
    return as_hook(account, events, weight="-1", delete_policy=policy), job


def test_a_failed_job_gets_back_the_account_that_helm_cleaned_up(release):
    app = release.app
    account, job = job_with_its_account("1")
    job["spec"]["template"]["spec"]["volumes"] = [{"name": "a", "configMap": {"name": "late"}}]
    release.breaks([config_map("settings")], [account, job], "--timeout=1s")
    assert app.find("serviceaccount", "certs") is None
    app.create(config_map("late"))

    plan = release.recover()

    assert descriptions(plan)[1:3] == [
        "Run the pre-upgrade hook ServiceAccount certs",
        "Run the pre-upgrade hook Job certs",
    ]


def test_an_awaited_job_keeps_its_account_until_it_has_completed(desk, app3, settings):
    settings.REFLOAT_STUCK_AFTER = 0
    install(app3, config_map("settings"))
    app3.chart("2.0.0", config_map("settings"), *job_with_its_account("slow"))
    app3.deploy_killed(when=lambda: app3.find("job", "certs"))

    plan = desk(app3).recover()

    assert descriptions(plan)[1:5] == [
        "See that the pre-upgrade hook Job certs, which Helm started, has completed",
        "Delete the hook Job certs, as its policy says",
        "Delete the hook ServiceAccount certs, as its policy says",
        "Run the post-upgrade hook ServiceAccount certs",
    ]
    assert app3.find("serviceaccount", "certs") is None


def test_a_job_that_outlived_helm_and_removed_itself_is_not_run_again(release, settings, wait_for):
    settings.REFLOAT_STUCK_AFTER = 0
    app = release.app
    brief = hook("migrate", "slow", "pre-install")
    brief["spec"]["ttlSecondsAfterFinished"] = 0
    app.chart("1.0.0", config_map("settings"), brief)
    app.deploy_killed(when=lambda: app.find("job", "migrate"))
    wait_for(lambda: not app.find("job", "migrate") and hooks_due(release) == [])

    release.recover()

    assert phases(app) == {"migrate": "Succeeded"}
