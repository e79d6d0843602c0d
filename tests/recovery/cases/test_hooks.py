from refloat.sandbox.cases.hooks import migrated_web
from tests.recovery.cases.broken import case, first, tag, verdicts, words


@case("hook-job-left-behind")
def test_the_migration_runs_before_the_new_code(release):
    assert "migrate" in words(release.shown_as("failed", last_good=1)["causes"])
    assert verdicts(release.diff(3)) == {"Deployment/web": "patchable"}
    with release.watching("jobs", "deployments") as events:
        plan = release.recover(3)
    assert "migrate" in words(plan["steps"])
    migrated = first(
        events, "Job", lambda _, job: tag(job) == "2" and job["status"].get("succeeded")
    )
    assert migrated < first(events, "Deployment", lambda _, web: tag(web) == "2.0.1")
    assert release.living("jobs") == {}
    assert not plan["will_fail_again"]
    release.upgrades_to(*migrated_web("3.0.0", "3"))


@case("hook-job-left-behind", helm=3)
def test_going_back_clears_the_leftover_job_and_nothing_else(release):
    release.shown_as("failed", last_good=1)
    assert verdicts(release.diff(1)) == {"Deployment/web": "in_sync"}
    pods = release.app.uids("pods", "app=web")
    with release.untouched("deployments"):
        release.recover(1)
    assert release.app.uids("pods", "app=web") == pods
    assert release.living("jobs") == {}
    release.upgrades_to(*migrated_web("2.0.1", "2"))


@case("stuck-uninstalling")
def test_finishing_an_uninstall_is_explained_and_left_to_a_person(release, wait_for):
    app = release.app
    causes = words(release.shown_as("stuck", last_good=1)["causes"])
    assert "drain" in causes
    assert "--no-hooks" in causes
    assert release.diff(1)["Deployment/web"]["actions"] == []

    app.run_helm("uninstall", app.name, "--no-hooks")
    assert not app.find("deployment", "web")

    def healths():
        listed = release.operator.get("releases/", namespace=app.namespace)["results"]
        return {each["health"] for each in listed}

    wait_for(lambda: healths() <= {"uninstalled"})
