"""Fixtures for the sandbox: one real control plane a run, and a namespace a test."""

import itertools
import json
import os
import re
import secrets
import socket
import socketserver
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from refloat.sandbox import controlplane, programs, waiting
from refloat.sandbox.app import App, Helm
from refloat.sandbox.cluster import Cluster
from refloat.sandbox.errors import UnsupportedHost
from refloat.sandbox.realnode.cluster import RealCluster, real_node
from releases.kube.config import connect

CLUSTER_FIXTURES = {"sandbox", "old_sandbox", "own_sandbox", "real_sandbox", "new_namespace"}
BUSY_KINDS = (
    *("secrets", "configmaps", "services", "horizontalpodautoscalers", "cronjobs", "jobs"),
    *("deployments", "statefulsets", "daemonsets", "replicasets", "pods", "persistentvolumeclaims"),
)
REAL_NODE = "real-node"
KEEPER = pytest.StashKey[str]()


class Keeper(socketserver.ThreadingUnixStreamServer):
    """Starts each control plane when it is first asked for.

    It lives in pytest's main process, so that xdist's workers share what it starts and none of
    them takes a control plane along when it ends.
    """

    daemon_threads = True

    def __init__(self):
        self.stack = ExitStack()
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory(prefix="sandbox-")))
        self.answers = {}
        self.locks = {}
        super().__init__(str(self.folder / "keeper"), self.Request)
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    class Request(socketserver.StreamRequestHandler):
        def handle(self):
            version = self.rfile.readline().decode().strip()
            self.wfile.write(json.dumps(self.server.answer(version)).encode())

    def answer(self, version):
        with self.locks.setdefault(version, threading.Lock()):
            if version not in self.answers:
                try:
                    self.answers[version] = {"kubeconfig": str(self.start(version).kubeconfig)}
                except UnsupportedHost as error:
                    self.answers[version] = {"error": str(error), "unsupported": True}
                except Exception as error:
                    self.answers[version] = {"error": f"{type(error).__name__}: {error}"}
            return self.answers[version]

    def start(self, version):
        folder = self.folder / version
        if version == REAL_NODE:
            return self.stack.enter_context(real_node(folder))
        if version == programs.KUBERNETES:
            return self.stack.enter_context(controlplane.sandbox(folder))
        old = controlplane.control_plane(folder, version=version, name="old-sandbox")
        return self.stack.enter_context(old)

    def close(self):
        self.shutdown()
        self.server_close()
        self.stack.close()


def pytest_configure(config):
    # Whatever a test forgets, it cannot reach the developer's own clusters.
    os.environ["KUBECONFIG"] = os.devnull
    os.environ.pop("KUBERNETES_SERVICE_HOST", None)
    if hasattr(config, "workerinput"):
        config.stash[KEEPER] = config.workerinput["keeper"]
    else:
        keeper = Keeper()
        config.add_cleanup(keeper.close)
        config.stash[KEEPER] = keeper.server_address


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["keeper"] = node.config.stash[KEEPER]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if CLUSTER_FIXTURES & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.cluster)
        if "real_sandbox" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.real_node)


def shared_cluster(config, version):
    capture = config.pluginmanager.getplugin("capturemanager")
    # Uncaptured, so that a first run shows the progress of its downloads.
    with capture.global_and_fixture_disabled(), socket.socket(socket.AF_UNIX) as connection:
        connection.connect(config.stash[KEEPER])
        connection.sendall(f"{version}\n".encode())
        with connection.makefile() as reply:
            answer = json.load(reply)
    if "unsupported" in answer and not os.environ.get("REFLOAT_TEST_REQUIRE_REAL_NODE"):
        pytest.skip(answer["error"])
    if "error" in answer:
        pytest.fail(answer["error"], pytrace=False)
    return Cluster(Path(answer["kubeconfig"]))


@pytest.fixture(scope="session")
def sandbox(pytestconfig):
    """The control plane that all tests share."""
    return shared_cluster(pytestconfig, programs.KUBERNETES)


@pytest.fixture(autouse=True)
def _helm_for_rendering(request):
    """Never the one on the developer's PATH."""
    if CLUSTER_FIXTURES & set(request.fixturenames):
        request.getfixturevalue("settings").REFLOAT_HELM = str(programs.helm(4))


@pytest.fixture(scope="session")
def old_sandbox(pytestconfig):
    """Kubernetes 1.21, also shared."""
    return shared_cluster(pytestconfig, programs.OLD_KUBERNETES)


@pytest.fixture(scope="session")
def real_sandbox(pytestconfig):
    """A cluster whose node runs real containers, also shared."""
    return RealCluster(shared_cluster(pytestconfig, REAL_NODE).kubeconfig)


@pytest.fixture
def own_sandbox(tmp_path):
    """A control plane for this test alone, to stop or restart. It takes seconds to start."""
    with controlplane.control_plane(tmp_path / "own-sandbox", name="own-sandbox") as plane:
        yield plane


@pytest.fixture
def kube(sandbox):
    """Refloat's own client, as the sandbox's admin."""
    return connect(str(sandbox.kubeconfig))


def _clear_away(cluster, namespace):
    """To delete a namespace costs as much as to install a release. On a control plane that ends
    with the run, it is enough to delete what a controller or a mirror would go on working at."""
    if cluster.name != "sandbox" or "REFLOAT_TEST_KUBECONFIG" in os.environ:
        cluster.delete_namespace(namespace)
        return
    for kind in BUSY_KINDS:
        path = cluster.api.resource(kind).path(namespace)
        selector = "owner=helm" if kind == "configmaps" else ""
        cluster.api.request(
            "DELETE", path, {"propagationPolicy": "Background"}, labelSelector=selector
        )


@pytest.fixture
def new_namespace(request):
    """new_namespace(cluster=sandbox): the name of a namespace that goes with the test."""

    def create(cluster=None):
        cluster = cluster or request.getfixturevalue("sandbox")
        hint = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower().removeprefix("test_"))
        name = cluster.create_namespace(f"t{secrets.token_hex(4)}-{hint[:20]}".rstrip("-"))
        if not isinstance(cluster, controlplane.ControlPlane):
            request.addfinalizer(lambda: _clear_away(cluster, name))
        return name

    return create


@pytest.fixture
def namespace(sandbox, new_namespace):
    return new_namespace(sandbox)


@pytest.fixture(scope="session")
def helm3():
    return Helm(3)


@pytest.fixture(scope="session")
def helm4():
    return Helm(4)


@pytest.fixture(params=[3, 4], ids=["helm3", "helm4"])
def helm(request):
    return Helm(request.param)


@pytest.fixture
def helm_validates():
    """Override it where Helm's verdict on a chart is what Refloat is held to."""
    return False


@pytest.fixture
def new_app(request, new_namespace, tmp_path, helm_validates):
    """new_app(helm, name="app", namespace=a new one, cluster=sandbox): a release's driver."""
    numbers = itertools.count()

    def create(helm, *, name="app", namespace=None, cluster=None):
        cluster = cluster or request.getfixturevalue("sandbox")
        folder = tmp_path / f"{name}-{next(numbers)}"
        app = App(cluster, namespace or new_namespace(cluster), helm, folder, name=name)
        # Half of Helm's work is to read the schemas, only to find that this server has no need of
        # its checks. The old server does need them.
        if not helm_validates and cluster.name != "old-sandbox":
            app.flags = ["--disable-openapi-validation"]
        if not isinstance(cluster, controlplane.ControlPlane):
            request.addfinalizer(app.clean_up)
        return app

    return create


@pytest.fixture
def app(new_app, helm, namespace):
    """The release "app" in the test's namespace. The test runs once under each Helm."""
    return new_app(helm, namespace=namespace)


@pytest.fixture
def app3(new_app, helm3, namespace):
    return new_app(helm3, namespace=namespace)


@pytest.fixture
def app4(new_app, helm4, namespace):
    return new_app(helm4, namespace=namespace)


@pytest.fixture
def old_app(new_app, helm3, old_sandbox):
    return new_app(helm3, cluster=old_sandbox)


@pytest.fixture(scope="session")
def wait_for():
    """wait_for(condition, timeout=60): polls until it gives something true, and returns that."""
    return waiting.wait_for
