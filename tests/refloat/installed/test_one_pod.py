"""The image and the chart, as a team would use them. One story, since each start takes long."""

import re

import pytest

from refloat.sandbox import programs
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import claim, deployment
from tests.recovery.real_node.workloads import STAY, running, shell
from tests.refloat.installed.installation import PATIENCE, from_the_manual
from tests.refloat.recovering import assert_recovered

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]

# Its pod is ready only once the test allows it, so that the plan waits for as long as needed.
HELD_BACK = running(
    STAY,
    readinessProbe={
        "exec": {"command": ["test", "-e", "/tmp/go"]},
        "periodSeconds": 1,
        "timeoutSeconds": 30,
    },
)


def test_one_command_gives_a_refloat_that_recovers_releases_and_keeps_its_data(
    refloat, app3, wait_for
):
    notes = refloat.install()
    install(app3, deployment("web", replicas=1, container=running(STAY)))
    fail_upgrade(
        app3, deployment("web", replicas=1, label="new", container=HELD_BACK), because="immutable"
    )
    ref = f"in-cluster/{app3.namespace}/{app3.name}"

    follow_the_notes(refloat, notes)
    check_the_container(refloat)
    check_that_pages_name_the_missing_value(refloat, ref)

    refloat.home.create(claim("backups", "16Mi"))
    refloat.upgrade(
        "rbac.mode=recovery",
        "settings.REFLOAT_LEASE_SECONDS=10",
        "backup.enabled=true,backup.existingClaim=backups,backup.keep=1,backup.schedule=@yearly",
    )
    # The session was signed with the keys of the pod before.
    refloat.page("/")
    recover_although_the_pod_is_deleted(refloat, app3, ref, wait_for)
    refloat.verify_trail()
    refusal = refloat.api("operator").propose(
        f"in-cluster/{refloat.home.namespace}/refloat", goal="uninstall", expect=409
    )
    assert "holds Refloat itself" in refusal["detail"]

    back_up(refloat)
    refloat.shell("helm uninstall refloat -n refloat")
    wait_for(lambda: not refloat.home.objects("pods"), PATIENCE)
    refloat.install("--set maintenance=true,backup.existingClaim=backups")
    refloat.wait_until_ready()
    refloat.verify_trail()
    [backup] = refloat.run("ls /backups").split()
    refloat.shell(from_the_manual("Restoring the one pod"), BACKUP=backup)
    refloat.wait_until_ready()
    refloat.sign_in()
    assert [plan["state"] for plan in refloat.api("operator").every("plans/")] == ["succeeded"]
    refloat.verify_trail()


def follow_the_notes(refloat, notes):
    wait, add_admin, forward, copy_keys = re.findall(r"^  (kubectl .*)", notes, re.MULTILINE)
    refloat.shell(wait)
    assert forward.endswith("port-forward service/refloat 8000:80")
    refloat.choose_password(refloat.shell(add_admin))
    refloat.sign_in()
    assert "encryption" in refloat.shell(copy_keys.removesuffix("> keys.json"))
    assert "code=" not in refloat.home.kubectl("logs", "statefulset/refloat")


def check_the_container(refloat):
    assert refloat.run("id -u") == "10001\n"
    assert re.search(r"^\S+ / \S+ ro,", refloat.run("cat /proc/mounts"), re.MULTILINE)
    # With a read-only root, whatever is not compiled yet is compiled at every start.
    assert (
        refloat.run("python -c 'import os, ssl; print(os.path.exists(ssl.__cached__))'") == "True\n"
    )
    assert refloat.run("helm version --short").startswith(f"v{programs.HELM[4]}")


def check_that_pages_name_the_missing_value(refloat, ref):
    operator = refloat.api("operator")
    operator.release(ref, health="failed", timeout=PATIENCE)
    assert "set `rbac.mode=recovery`" in operator.propose(ref, expect=409)["detail"]
    for path in ("/clusters/in-cluster/permissions/", f"/releases/{ref}/?live=1"):
        assert "<code>rbac.mode=recovery</code>" in refloat.page(path), path


def recover_although_the_pod_is_deleted(refloat, app, ref, wait_for):
    plan = refloat.api("operator").propose(ref, timeout=1200)
    refloat.api("approver").approve(plan)

    def held_back():
        for pod in app.objects("pods"):
            is_running = pod["status"]["phase"] == "Running"
            if is_running and "readinessProbe" in pod["spec"]["containers"][0]:
                return pod["metadata"]["name"]
        return None

    name = wait_for(held_back, PATIENCE)

    refloat.home.kubectl("delete", "pod", "refloat-0", "--grace-period=1")
    refloat.wait_until_ready()
    assert app.statuses()[-1] == "pending-upgrade"
    shell(app, name, "touch /tmp/go")

    plan = refloat.api("operator").finished(plan, timeout=PATIENCE)
    assert (plan["state"], plan["error"]) == ("succeeded", "")
    assert_recovered(app)
    assert "plan.resumed" in refloat.run("refloat audit export --action plan.resumed")


def back_up(refloat):
    """Twice, of which `backup.keep` leaves one."""
    for job in ("first", "second"):
        refloat.home.kubectl("create", "job", job, "--from=cronjob/refloat-backup")
        refloat.home.kubectl("wait", f"job/{job}", "--for=condition=Complete", "--timeout=5m")
        refloat.home.kubectl("delete", "job", job)
