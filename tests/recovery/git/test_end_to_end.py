"""From a broken deploy to a merged fix, with real Gitea, Git, helmfile and Helm."""

import base64
import os
import subprocess

import pytest
import requests
import yaml
from django.core.management import call_command
from django.utils import timezone

from notifications.models import Notification
from recovery.proposing import propose_plan
from recovery.unfinished import unfinished_plans
from refloat.sandbox import programs
from refloat.sandbox.objects import deployment, secret
from refloat.sandbox.processes import Child, free_ports
from releases.models import Fix
from tests.support.stack import status_of
from tests.web.api.conftest import LocalApi

CONFIG = """\
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""
VALUES = """\
# The shop's values.
image:
    tag: 'v2-broken'  # bumped by the bot
replicas: 1
password: canary-password
"""


class Gitea:
    def __init__(self, site, token):
        self.site, self.token, self.url = site, token, f"{site}/team/deploy"

    def call(self, method, path, body=None):
        headers = {"Authorization": f"token {self.token}"}
        return requests.request(
            method, f"{self.site}/api/v1/{path}", json=body, headers=headers, timeout=60
        )

    def repository(self, method, path, body=None):
        answer = self.call(method, f"repos/team/deploy/{path}", body)
        assert answer.ok, answer.text
        return answer.json()

    def values(self):
        found = self.repository("GET", "contents/apps/app.yaml")
        return base64.b64decode(found["content"]).decode()


@pytest.fixture
def gitea(db, tmp_path, wait_for):
    folder, port = tmp_path / "gitea", free_ports(1)[0]
    folder.mkdir()
    (folder / "app.ini").write_text(CONFIG.format(folder=folder, port=port))
    program = [programs.program("gitea", "gitea==1.25.5"), "--config", folder / "app.ini"]
    environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "USER": "git"}

    def run(*words):
        return subprocess.check_output([*program, *words], env=environment, text=True)

    run("migrate")
    account = ["--username=team", "--password=only-for-a-test", "--email=team@example.invalid"]
    run("admin", "user", "create", *account, "--must-change-password=false")
    token = run("admin", "user", "generate-access-token", "--username=team", "--raw").split()[-1]
    server = Child([*program, "web"], log=folder / "log", env=environment)
    try:
        host = Gitea(f"http://127.0.0.1:{port}", token)
        wait_for(lambda: status_of(f"{host.site}/api/healthz") == 200, 120)
        assert host.call("POST", "user/repos", {"name": "deploy", "auto_init": True}).ok
        (folder / "token").write_text(f"\ufeff{token}\r\n")
        call_command("git", "add", host.url, "--kind=gitea", f"--token-file={folder}/token")
        yield host
    finally:
        server.kill()


@pytest.mark.slow
def test_the_merged_fix_survives_the_next_sync(gitea, desk, app3, operator, approver, wait_for):
    release, folder, api = desk(app3), app3.folder, lambda caller: LocalApi(caller.user)
    chart = app3.chart(
        "1.0.0",
        deployment("web", "{{ .Values.image.tag }}"),
        secret("login", password="{{ .Values.password }}"),
    )
    content = base64.b64encode(VALUES.encode()).decode()
    gitea.repository("POST", "contents/apps/app.yaml", {"content": content})
    entry = {
        "name": "app",
        "namespace": app3.namespace,
        "chart": str(chart),
        "values": ["app.yaml"],
    }
    (folder / "helmfile.yaml").write_text(yaml.safe_dump({"releases": [entry]}))

    def sync(values):
        (folder / "app.yaml").write_text(values)
        command = [programs.program("helmfile", "helmfile==1.5.2"), "-b", app3.helm.path, "sync"]
        subprocess.run(command, cwd=folder, env=app3.environment, check=True, capture_output=True)
        return release.mirror()

    sync(VALUES.replace("v2-broken", "v1"))
    ref = sync(gitea.values()).ref
    values = {"image": {"tag": "v2"}, "password": "canary-newer"}
    plan = propose_plan(caller=operator, ref=ref, reason="A wrong tag", values=values)
    assert release.run(release.approve(plan)).state == "succeeded"
    (to_do,) = api(operator).every("plans/unfinished/")
    assert to_do["fix"]["snippet"] == "image:\n  tag: v2\n"

    api(operator).post(f"plans/{plan.pk}/pull-request/", expect=409)
    source = {"repository": gitea.url, "branch": "main", "path": "apps/{name}.yaml"}
    assert api(approver).send("PUT", f"releases/{ref}/source/", source).status_code == 200
    link = api(operator).get(f"releases/{ref}/source/")["url"]
    assert status_of(link) == 200
    patch = api(operator).get(f"plans/{plan.pk}/patch/")
    assert (patch["left_out"], "+    tag: 'v2'  # bumped" in patch["patch"]) == (["password"], True)
    opened = api(operator).post(f"plans/{plan.pk}/pull-request/")["pull_request"]
    # As if Refloat had been killed before it stored the answer.
    Fix.objects.update(pull_url="", pull_state="", pull_number=None)
    assert api(operator).post(f"plans/{plan.pk}/pull-request/")["pull_request"] == opened

    (pull,) = gitea.repository("GET", "pulls?state=all")
    assert opened == {"url": pull["html_url"], "state": "open"}
    assert "Approved by `admin`" in pull["body"]
    assert "canary" not in repr([pull, patch, to_do, [*Notification.objects.values()]])
    assert gitea.values() == VALUES
    wait_for(lambda: gitea.call("POST", "repos/team/deploy/pulls/1/merge", {"Do": "merge"}).ok)
    assert gitea.values() == VALUES.replace("v2-broken", "v2")
    assert api(operator).post(f"plans/{plan.pk}/pull-request/")["pull_request"]["state"] == "merged"

    # The secret was left out, so a person adds it.
    sync(gitea.values().replace("canary-password", "canary-newer"))

    app3.wait_ready()
    assert "web:v2\n" in app3.run_helm("get", "manifest", "app")
    assert api(operator).every("plans/unfinished/") == []
    assert api(operator).get(f"plans/{plan.pk}/")["fix"]["state"] == "carried"


def test_a_deploy_that_undoes_the_fix_is_named_in_the_alert(release, operator, cluster):
    app = release.app
    cluster.first_synced_at = timezone.now()
    cluster.save()
    app.chart("1.0.0", deployment("web", replicas=1))
    app.deploy()
    app.chart("2.0.0", deployment("web", replicas=-1))
    app.deploy_fails("--set", "mode=new")
    release.mirror()
    plan = release.recover(1)
    assert plan.fix.lines == [
        "Use version 1.0.0 of the chart, not 2.0.0.",
        "Remove the value mode.",
    ]
    release.mirror()

    app.deploy_fails("--set", "mode=new")
    release.mirror()

    assert list(unfinished_plans(operator)) == [plan]
    alert = Notification.objects.filter(event="release.trouble").order_by("pk").last()
    assert f"Revision 4 undid the fix of plan {plan.pk}" in alert.text
