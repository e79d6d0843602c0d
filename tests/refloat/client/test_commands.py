"""What the client does with rows alone: names, lists, decisions, errors and completion."""

import json
import shlex
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from recovery.batches import planning
from recovery.batches.models import Batch
from recovery.models import Plan
from refloat.client import inspecting, progress, proposing, server
from refloat.client.choices import read_edits
from refloat.client.errors import Unreachable
from refloat.processes.address import Address
from refloat.sandbox.app import App
from releases.models import Health
from tests.recovery.batches.conftest import store_row
from web.rates import counting


@pytest.fixture
def fleet(release_row):
    release_row("web", namespace="shop", summary="It broke", chart="web", chart_version="2.0")
    release_row("web", "healthy", namespace="blog", condition="down", condition_reason="No pods.")
    release_row("db", "stuck", namespace="shop")
    release_row("db", "healthy", namespace="shop", cluster="staging")
    release_row("cache", "healthy", namespace="shop")
    release_row("cache", "uninstalled", namespace="blog")


def test_the_client_and_the_server_agree_on_filters():
    assert list(inspecting.HEALTHS) == Health.values


def test_a_list_is_filtered_paged_and_printed_in_each_format(refloat, fleet, monkeypatch):
    monkeypatch.setattr(server, "LARGEST_PAGE", 2)

    def names(*words):
        return sorted(refloat("list", "-o", "name", *words).stdout.split())

    assert len(names()) == len(set(names("-A"))) == 6
    assert names("-n", "blog") == ["prod/blog/cache", "prod/blog/web"]
    assert names("--cluster", "staging") == ["staging/shop/db"]
    assert names("--condition", "down,degraded") == ["prod/blog/web"]
    troubled = ["prod/shop/db", "prod/shop/web"]
    assert names("--health", "failed,stuck") == names("--failed", "--health", "stuck") == troubled
    header, row = refloat("list", "--failed").stdout.splitlines()
    cells = dict(zip(header.split(), row.split(maxsplit=8), strict=True))
    assert (cells["NAME"], cells["CHART"], cells["SUMMARY"]) == ("web", "web-2.0", "It broke")
    assert refloat("list", "--condition", "down").stdout.endswith("No pods.\n")
    answer = json.loads(refloat("list", "-o", "json").stdout)
    assert (len(answer["results"]), answer["next"]) == (6, None)
    assert yaml.safe_load(refloat("list", "-oyaml").stdout) == answer
    nothing = refloat("list", "-n", "empty")
    assert (nothing.stdout, nothing.stderr) == ("", "No releases found in namespace empty.\n")


def test_a_bare_name_is_taken_only_where_it_is_unambiguous(refloat, fleet):
    def found(*words):
        return json.loads(refloat("show", *words, "-o", "json").stdout)["id"]

    assert found("web", "-n", "blog") == found("prod/blog/web") == "prod/blog/web"
    assert found("db", "--cluster", "staging") == "staging/shop/db"
    assert found("cache") == "prod/shop/cache"
    assert "prod/blog/web, prod/shop/web" in refloat("show", "web", status=2).stderr
    assert "staging/shop/db" in refloat("show", "db", "-n", "shop", status=2).stderr
    assert "not in namespace blog" in refloat("show", "prod/shop/web", "-nblog", status=2).stderr
    assert "no release gone" in refloat("show", "gone", status=1).stderr
    assert "no such release" in refloat("show", "prod/shop/web?x#", status=1).stderr
    refloat("show", "../../me", status=2)


def test_text_from_a_cluster_cannot_drive_the_terminal(refloat, release_row):
    release_row(summary="a\x1b]0;title\x07\x9b2J\nHealth: healthy\u202e")
    for words in (["list"], ["show", "app"], ["list", "-o", "yaml"]):
        shown = refloat(*words).stdout
        assert shown.replace("\n", "").isprintable()
        assert "\nHealth: healthy" not in shown


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("list -A -n shop", "not both"),
        ("list --health faild", "Choose from looping"),
        ("list plans --failed", "--health does not apply"),
        ("diff app --target 0", "--target"),
        ("watch twelve", "plan/12"),
        ("approve 1 --break-glass", "needs --reason"),
        ("propose app", "--reason"),
        ("propose --reason r", "at least one release"),
        ("propose app --reason r --back --target 2", "only one of --target, --back"),
        ("propose a b --reason r --uninstall", "--uninstall is for one release"),
        ("propose app --reason r --canary 0", "--canary is for a batch"),
        ("propose app --reason r --timeout soon", "5m"),
        ("propose app --reason r --action recreate", "Kind/name=ACTION"),
        ("propose app --reason r --set Job/a spec.x", "PATH=VALUE"),
        ("propose app --reason r --set-json Job/a x=NaN", "not JSON"),
        ("propose a/b/c --reason r -f -", "is empty"),
    ],
)
def test_bad_usage_is_2(refloat, line, complaint):
    assert complaint in refloat(*shlex.split(line), status=2).stderr


def test_the_target_of_a_batch_must_mean_the_same_for_each_release(
    refloat, release_row, monkeypatch
):
    def plan_now(server, job):
        planning.plan_some(job.id)
        return server.get(job.path)

    monkeypatch.setattr(planning, "_propose", store_row)
    monkeypatch.setattr(proposing, "wait_until_planned", plan_now)
    for name, good in (("a", 1), ("b", 1), ("c", 4)):
        release_row(name, last_good_revision=good)
    refused = refloat("propose", "a", "c", "--reason", "r", "--target", 1, status=1)
    assert "--finish or --back" in refused.stderr
    refloat("propose", "a", "b", "--reason", "r", "--target", 1, "-o", "name")
    assert Batch.objects.get().direction == "back"


@pytest.mark.parametrize(
    ("assignment", "path", "value"),
    [
        ("spec.replicas=3", "spec.replicas", 3),
        ("spec.paused=true", "spec.paused", True),
        ("spec.x=null", "spec.x", None),
        ("data.version=1.10", "data.version", "1.10"),
        ("data.code=007", "data.code", "007"),
        ("data.empty=", "data.empty", ""),
        ("containers[web].args[0]=--a=b,c", "containers[web].args[0]", "--a=b,c"),
        ('labels["a=]b"]=c', 'labels["a=]b"]', "c"),
    ],
)
def test_set_reads_a_value_as_helm_does(assignment, path, value):
    edit = {"resource": "Job/a", "path": path, "value": value}
    assert read_edits([("Job/a", assignment)], [], []) == [edit]


def test_approve_shows_the_plan_and_takes_only_yes(refloat, reviewer, plan_row):
    plan = plan_row()
    assert "approver role" in refloat("approve", plan.pk, input="y\n", status=1).stderr
    assert "Patch it" in reviewer("approve", plan.pk, input="\n", status=1).stdout
    assert "--digest" in reviewer("approve", plan.pk, status=1).stderr
    reviewer("approve", plan.pk, "--digest", "other", status=1)
    reviewer("approve", plan.pk, "--digest", "", input="y\n", status=1)
    assert not plan.approvals.exists()
    answer = json.loads(reviewer("approve", f"plan/{plan.pk}", "-o", "json", input="y\n").stdout)
    assert answer["state"] == "queued"
    assert "still queued" in refloat("watch", plan.pk, "--timeout", "1", status=1).stderr


def test_a_plan_is_shown_with_the_other_open_plans_of_its_release(refloat, plan_row):
    first, second = plan_row(), plan_row()

    assert f"Plan {first.pk} by operator is proposed" in refloat("show", f"plan/{second.pk}").output


def test_a_plan_that_is_rejected_or_cancelled_ends_a_watch_with_1(refloat, reviewer, plan_row):
    first, second = plan_row("a"), plan_row("b")
    refloat("reject", first.pk, status=1)
    reviewer("reject", first.pk, "--reason", "Not today")
    assert refloat("list", "plans", "--state", "proposed", "-oname").stdout == f"plan/{second.pk}\n"
    refloat("cancel", second.pk)
    assert "Not today" in refloat("watch", first.pk, status=1).stdout
    ended = json.loads(refloat("watch", second.pk, "-o", "json", status=1).stdout)
    assert ended["state"] == "cancelled"
    refloat("watch", second.pk + 1, status=1)


def test_a_watch_outlasts_a_restart_of_the_server(refloat, plan_row, monkeypatch):
    plan, get, calls = plan_row(), server.Server.get, []

    def restarting(self, path):
        calls.append(path)
        if len(calls) in (2, 3):
            Plan.objects.update(state="succeeded")
            raise Unreachable("Connection refused.")
        return get(self, path)

    monkeypatch.setattr(server.Server, "get", restarting)
    assert "succeeded" in refloat("watch", plan.pk).stdout
    calls.clear()
    Plan.objects.update(state="proposed")
    monkeypatch.setattr(progress, "RECONNECT_SECONDS", 0)
    refloat("watch", plan.pk, status=2)


def test_a_watch_outlasts_the_rate_limit(refloat, plan_row, monkeypatch):
    plan, calls = plan_row(), []

    def count_request(who, limit):
        calls.append(who)
        if len(calls) == 3:
            Plan.objects.update(state="succeeded")
        return 1 if len(calls) in (1, 3) else 0

    monkeypatch.setattr(counting, "count_request", count_request)
    assert "succeeded" in refloat("watch", plan.pk).stdout
    monkeypatch.setattr(counting, "count_request", lambda who, limit: 1)
    assert "Try again in 1 seconds" in refloat("list", status=1).stderr
    monkeypatch.setattr(progress, "RECONNECT_SECONDS", 3600)
    gave_up = refloat("watch", plan.pk, "--timeout", "1s", status=1)
    assert f"Cannot follow plan/{plan.pk}" in gave_up.stderr


@pytest.fixture
def other_server():
    """Answers as a proxy in trouble, or with a redirect."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(302 if self.path.startswith("/moved") else 502)
            self.send_header("Location", "/login")
            self.end_headers()
            self.wfile.write(b"<h1>Bad gateway</h1>")

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_bad_server_or_token_gets_one_line_and_2(refloat, other_server, tmp_path):
    with Address("127.0.0.1", 0).claim() as closed:
        for name, value, words in [
            ("URL", "", "Set REFLOAT_URL"),
            ("URL", "127.0.0.1", "must look like"),
            ("URL", other_server.replace("//", "//me:canary@"), "must look like"),
            ("URL", f"http://{Address.of(closed)}", "Connection refused"),
            ("URL", other_server.replace("http", "https"), "Cannot reach"),
            ("URL", other_server, "status 502"),
            ("URL", f"{other_server}/moved", "redirects to /login"),
            ("TOKEN", "", "Set REFLOAT_TOKEN"),
            ("TOKEN", "canary", "does not accept REFLOAT_TOKEN"),
            ("TOKEN", "canary\n\u201d", "Copy it again"),
            ("TOKEN_FILE", str(tmp_path / "gone"), "No such file"),
        ]:
            done = refloat("list", status=2, **{f"REFLOAT_{name}": value})
            [line] = done.stderr.splitlines()
            assert (words in line, "canary" in line, done.stdout) == (True, False, ""), line
    (tmp_path / "token").write_text(f"\ufeff{refloat.env['REFLOAT_TOKEN']}\r\n")
    url = f"{refloat.env['REFLOAT_URL']}/api/v1/"
    refloat("list", REFLOAT_TOKEN="", REFLOAT_TOKEN_FILE=str(tmp_path / "token"), REFLOAT_URL=url)


def test_a_certificate_is_checked_and_a_private_authority_can_be_named(refloat, new_receiver):
    private = new_receiver(tls=True)
    untrusted = refloat("cancel", 1, status=2, REFLOAT_URL=private.url).stderr
    assert ("certificate verify failed" in untrusted, private.received) == (True, [])
    authority = {"SSL_CERT_FILE": str(private.certificate)}
    refloat("cancel", 1, status=2, REFLOAT_URL=private.url, **authority)
    assert [each.path for each in private.received] == ["/api/v1/plans/1/cancel/"]


def test_a_list_loads_no_django_and_leaves_no_data_folder(refloat, fleet, tmp_path):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "refloat", "list", "--failed"],
        env=refloat.environment | {"HOME": str(tmp_path), "REFLOAT_DATA_DIR": str(tmp_path / "d")},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "It broke" in done.stdout, "\x1b" in done.stdout) == (0, True, False)
    loaded = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert loaded.isdisjoint({"django", "celery", "kubernetes", "rich", "yaml"})
    assert not any(tmp_path.iterdir())


def test_bash_completes_commands_options_and_releases(refloat, fleet):
    script = """
        source <(refloat completion bash)
        for line in "refloat se" "refloat list --health st" "refloat diff -n blog w"; do
          COMP_WORDS=($line) COMPREPLY=(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
          _refloat_completion refloat; echo "${COMPREPLY[*]}"
        done
    """
    done = subprocess.run(["bash", "-c", script], env=refloat.environment, capture_output=True)
    assert done.stdout.decode().splitlines() == ["serve", "stuck", "web"]


@pytest.mark.cluster
def test_helm_runs_it_as_a_plugin(refloat, fleet, helm, sandbox, tmp_path):
    environment = App(sandbox, "", helm, tmp_path).environment | refloat.environment

    def run(*words, status=0):
        done = subprocess.run([helm.path, *words], env=environment, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout

    run("plugin", "install", refloat("helm-plugin").stdout.strip())
    assert run("refloat", "list", "-n", "shop", "--failed", "-o", "name") == "prod/shop/web\n"
    assert run("refloat", "list", "-o", "name") == ""
    assert (
        run("refloat", "list", "-A", "--kube-context", "staging", "-oname") == "staging/shop/db\n"
    )
    run("refloat", "show", "web", "--namespace", "empty", status=1)
    run("refloat", "propose", status=2)
    assert run("__complete", "refloat", "diff", "-n", "blog", "w").splitlines()[0] == "web"
    run("plugin", "uninstall", "refloat")
    assert Path(refloat("helm-plugin").stdout.strip(), "plugin.yaml").exists()
