"""Credentials and kubeconfigs against the real API server; odd answers against a stub."""

import base64
import json
import os
import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest

from refloat.sandbox.api import write_kubeconfig
from refloat.sandbox.processes import free_ports
from releases.kube import config, credentials
from releases.kube.client import APPLY, ConfigError, KubeError, Write
from releases.kube.config import connect
from releases.kube.kubeconfig import read_context

REVIEW = Write(
    "POST",
    "/apis/authentication.k8s.io/v1/selfsubjectreviews",
    {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"},
)


def who(client):
    reply = client.send(REVIEW)
    return reply.body["status"]["userInfo"]["username"] if reply.ok else reply.status


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(credentials, "PAUSE_BETWEEN_RUNS", 0)


@pytest.fixture
def token(sandbox):
    return read_context(str(sandbox.kubeconfig)).user["token"]


@pytest.fixture
def plugin(tmp_path, kubeconfig):
    """plugin(shell code): a client whose credentials come from that script."""

    def create(code):
        script = tmp_path / "plugin"
        script.write_text(f"#!/bin/sh\ncd {tmp_path}\necho >>runs\n{code}\n")
        script.chmod(0o700)
        return connect(
            kubeconfig(user={"exec": {"command": "./plugin", "provideClusterInfo": True}})
        )

    return create


def answer(tmp_path, **status):
    (tmp_path / "answer").write_text(json.dumps({"status": status}))


def test_a_plugin_runs_once_and_again_when_its_token_expires_or_is_refused(plugin, token, tmp_path):
    client = plugin("env >environment; cat answer")
    answer(tmp_path, token="revoked")
    assert who(client) == 401
    answer(tmp_path, token=token, expirationTimestamp="2020-01-01T00:00:00Z")
    assert who(client) == "admin"
    answer(tmp_path, token=token, expirationTimestamp="2999-01-01T00:00:00Z")
    (tmp_path / "runs").unlink()
    assert [who(client), who(client)] == ["admin", "admin"]
    assert (tmp_path / "runs").read_text() == "\n"
    environment = (tmp_path / "environment").read_text()
    assert client.server in environment
    assert "REFLOAT_" not in environment


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("echo session expired >&2; exit 3", "status 3: session expired. Sign in again"),
        ("echo hunter2", "printed no valid ExecCredential"),
        ("""echo '{"status": {}}'""", "printed no valid ExecCredential"),
        ("exec sleep 30", "gave no answer"),
    ],
)
def test_a_failing_plugin_is_an_error_and_never_an_anonymous_request(
    plugin, code, message, monkeypatch
):
    monkeypatch.setattr(credentials, "PLUGIN_TIMEOUT", 0.2 if "sleep" in code else 60)
    with pytest.raises(ConfigError, match=message):
        plugin(code).get("/version")


def test_a_token_file_is_read_again(kubeconfig, token, tmp_path):
    (tmp_path / "token").write_text("revoked\n")
    client = connect(kubeconfig(user={"tokenFile": "token"}))
    with pytest.raises(KubeError, match="refused the credentials"):
        client.get("/api")
    (tmp_path / "token").write_text(f"{token}\n")
    assert who(client) == "admin"


def test_impersonation_is_honoured(kubeconfig, token):
    assert who(connect(kubeconfig(user={"token": token, "as": "auditor"}))) == "auditor"


def test_the_in_cluster_account_is_used_only_where_there_is_no_kubeconfig(
    sandbox, token, tmp_path, monkeypatch
):
    (tmp_path / "token").write_text(token)
    authority = base64.b64decode(sandbox.api.cluster["certificate-authority-data"])
    (tmp_path / "ca.crt").write_bytes(authority)
    monkeypatch.setattr(config, "ACCOUNT_DIR", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", sandbox.api.server.rpartition(":")[2])
    monkeypatch.setenv("KUBECONFIG", str(broken := tmp_path / "kubeconfig"))
    assert who(connect()) == "admin"
    broken.write_text("clusters: [")
    with pytest.raises(ConfigError, match="kubeconfig, line "):
        connect()


def test_an_unknown_authority_is_refused_unless_the_kubeconfig_says_otherwise(kubeconfig, recwarn):
    unknown = {"certificate-authority-data": None}
    with pytest.raises(KubeError, match="certificate verify failed"):
        connect(kubeconfig(cluster=unknown)).get("/version")
    assert (
        who(connect(kubeconfig(cluster={**unknown, "insecure-skip-tls-verify": True}))) == "admin"
    )


def test_proxy_variables_do_not_apply_to_loopback_but_proxy_url_does(kubeconfig, monkeypatch):
    closed = f"http://127.0.0.1:{free_ports(1)[0]}"
    monkeypatch.setenv("https_proxy", closed)
    monkeypatch.setenv("no_proxy", "")
    assert who(connect(kubeconfig())) == "admin"
    with pytest.raises(KubeError, match="the proxy failed"):
        connect(kubeconfig(cluster={"proxy-url": closed})).get("/version")


def test_in_a_list_of_kubeconfigs_the_first_word_holds(kubeconfig, tmp_path):
    (tmp_path / "empty").touch()
    first = kubeconfig("first", context="one")
    second = kubeconfig("second", context="two", user={"token": "other"})
    paths = os.pathsep.join(map(str, [tmp_path / "missing", tmp_path / "empty", first, second]))
    assert read_context(paths).name == "one"
    assert who(connect(paths, "two")) == "admin"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_kubeconfig_saved_on_windows_works(kubeconfig, encoding):
    path = Path(kubeconfig())
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert who(connect(str(path))) == "admin"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cluster": {"server": "ftp://127.0.0.1"}}, "not an http or https address"),
        ({"cluster": {"certificate-authority-data": "bm8="}}, "not valid PEM"),
        ({"cluster": {"insecure-skip-tls-verify": "false"}}, "wrong type"),
        ({"user": {"client-certificate": "missing.pem"}}, "Cannot read the client-certificate"),
        ({"user": {"token": "hunter2\nhunter2"}}, "not one line"),
        ({"user": {"exec": {"command": "./none", "installHint": "Get it."}}}, "be run: .* Get it"),
        ({"user": {"auth-provider": {"name": "gcp"}}}, "Switch it to an exec plugin"),
    ],
)
def test_unusable_settings_say_what_is_wrong(kubeconfig, changes, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        connect(kubeconfig(**changes)).get("/version")
    assert "hunter2" not in str(refusal.value)


def test_any_text_survives_a_server_side_apply(kube, namespace):
    data = {"a": "🌍 é \x85 \u2028 \x7f \ufeff \ufffe \x00 /"}
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data}
    path = f"/api/v1/namespaces/{namespace}/configmaps/a"
    reply = kube.rehearse(Write("PATCH", path, body, APPLY, {"fieldManager": "test"}))
    assert (reply.message, reply.body.get("data")) == ("", data)
    assert kube.get(path) is None


@pytest.fixture
def stub(tmp_path):
    """stub(answers...): a client, and the requests it made. None drops the connection."""
    answers, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append(self)
            if given := answers.pop(0):
                self.send_response(given[0])
                self.send_header("Content-Type", given[1])
                for header in given[3:]:
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(given[2].encode())

        do_GET = do_PUT = do_DELETE = do_CONNECT = handle_any

    def create(*given, as_proxy=False):
        answers.extend(given)
        address = f"127.0.0.1:{server.server_address[1]}"
        cluster = {"server": f"http://{address}"}
        if as_proxy:
            cluster = {"server": f"https://{address}", "proxy-url": f"http://a:b%40@{address}"}
        return connect(str(write_kubeconfig(tmp_path / "k", name="a", cluster=cluster, token="t")))

    create.requests = requests
    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield create
        server.shutdown()


FINE = (200, "application/json", '{"a": 1}')


def test_a_read_is_retried_after_a_429_or_a_dropped_connection(stub):
    assert stub((429, "text/plain", "slow down"), None, FINE).get("/") == {"a": 1}
    assert "Authorization" not in stub.requests[0].headers


def busy(seconds):
    return 429, "text/plain", "slow down", ("Retry-After", seconds)


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("releases.kube.client.time", SimpleNamespace(sleep=taken.append))
    return taken


def test_a_read_waits_as_long_as_the_server_asks_or_gives_up(stub, pauses):
    assert stub(busy("7"), busy("soon"), FINE).get("/") == {"a": 1}
    assert stub(busy("30"), busy("30")).read("/").status == 429
    assert (pauses, len(stub.requests)) == ([7, 0.5, 30], 5)


def test_a_write_or_a_watch_cannot_be_repeated_sooner_than_the_server_asks(stub, pauses):
    assert stub(busy("4")).send(Write("PUT", "/", {})).status == 429
    with pytest.raises(KubeError):
        stub(busy("9999")).watch("/", "1", metadata_only=True)
    assert (pauses, len(stub.requests)) == ([4, 35], 2)


@pytest.mark.parametrize("method", ["PUT", "DELETE"])
def test_a_write_whose_answer_is_lost_is_not_sent_again(stub, method):
    with pytest.raises(KubeError, match="connection was closed"):
        stub(None, FINE).send(Write(method, "/", {}))
    assert len(stub.requests) == 1


def test_a_log_is_text_even_if_it_looks_like_json(stub):
    assert stub(FINE).text("/") == FINE[2]


def test_a_sign_in_page_is_not_taken_for_an_answer(stub):
    with pytest.raises(KubeError, match="web page"):
        stub((200, "text/html", "<p>")).get("/")


def test_json_that_cannot_be_read_is_an_error_and_no_empty_answer(stub):
    with pytest.raises(KubeError, match="nested too deeply"):
        stub((200, "application/json", '{"a":' * 5000 + "1" + "}" * 5000)).get("/")


def test_a_proxy_gets_its_password_and_no_token(stub):
    with pytest.raises(KubeError):
        stub((403, "text/plain", ""), as_proxy=True).get("/")
    [request] = stub.requests
    assert base64.b64decode(request.headers["Proxy-Authorization"].split()[1]) == b"a:b@"
    assert "Authorization" not in request.headers
