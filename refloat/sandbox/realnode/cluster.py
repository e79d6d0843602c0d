"""The real node as seen from the host: an API server on loopback, and a way to reach Services."""

import os
import platform
import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

from refloat.sandbox import programs
from refloat.sandbox.cluster import Cluster
from refloat.sandbox.controlplane import claimed, wait_until_up
from refloat.sandbox.errors import SandboxError, UnsupportedHost
from refloat.sandbox.processes import Child, module_command, module_environment
from refloat.sandbox.realnode import building, components, debian, relay
from refloat.sandbox.waiting import wait_for

# The files through which the process inside speaks to the one outside.
KUBECONFIG, SOCKETS, IMAGES, UNSUPPORTED = "kubeconfig", "sockets", "images", "unsupported"


class RealCluster(Cluster):
    def http_get(self, address: str, port: int = 80, path: str = "/", timeout: float = 20) -> str:
        """Asks a Service or a pod from the node's own network, on a new connection."""
        with closing(HTTPConnection(address, port)) as connection:
            connection.sock = self._socket()
            connection.sock.settimeout(timeout)
            connection.sock.connect((address, port))
            connection.request("GET", path)
            response = connection.getresponse()
            if response.status != 200:
                raise ConnectionError(f"{address} answered {response.status}")
            return response.read().decode()

    def import_image(self, archive: Path) -> None:
        """Takes what `docker save` writes."""
        with archive.open("rb") as file, socket.socket(socket.AF_UNIX) as node:
            node.connect(str(self.kubeconfig.with_name(IMAGES)))
            socket.send_fds(node, [b"."], [file.fileno()])
            with node.makefile() as reply:
                if (answer := reply.read()) != relay.DONE:
                    raise SandboxError(f"The node did not take {archive}. {answer}")

    def _socket(self) -> socket.socket:
        with socket.socket(socket.AF_UNIX) as node:
            node.connect(str(self.kubeconfig.with_name(SOCKETS)))
            return socket.socket(fileno=socket.recv_fds(node, 1, 1)[1][0])


class RunningNode(RealCluster):
    def __init__(self, kubeconfig: Path, process: Child) -> None:
        super().__init__(kubeconfig)
        self._process = process

    def check(self) -> None:
        """Raises if a part has died."""
        if not self._process.running:
            raise SandboxError(f"The real node has stopped:\n{self._process.last_words()}")


@contextmanager
def real_node(folder: Path) -> Iterator[RunningNode]:
    """Runs a new, empty cluster whose pods are real. Its kubeconfig and logs go in `folder`."""
    folder = folder.resolve()
    try:
        with _started(folder) as process:
            yield RunningNode(folder / KUBECONFIG, process)
    except UnsupportedHost as error:
        raise UnsupportedHost(f"This machine cannot run the real node. {error}") from error


@contextmanager
def _started(folder: Path) -> Iterator[Child]:
    _require_support()
    # Nothing can be fetched from inside.
    debian.root()
    building.python_image()
    programs.etcd()
    for name in ("kube-apiserver", "kube-controller-manager", *components.COMPONENTS):
        programs.server(name)
    with claimed(folder):
        for name in (KUBECONFIG, SOCKETS, IMAGES, UNSUPPORTED):
            (folder / name).unlink(missing_ok=True)
        command = module_command("refloat.sandbox.realnode", folder)
        process = Child(command, log=folder / "node.log", env=module_environment())
        try:
            _wait_until_ready(folder, process)
            yield process
        finally:
            process.kill()
            with suppress(TimeoutError):  # where nobody collects orphans, they stay as zombies
                wait_for(lambda: _has_ended(process), 20)


def _has_ended(process: Child) -> bool:
    """Process 1 of the namespaces is in its group, and is the last in there to end."""
    try:
        os.killpg(process.pid, 0)
    except ProcessLookupError:
        return True
    return False


def _wait_until_ready(folder: Path, process: Child) -> None:
    try:
        wait_until_up("the real node", (folder / KUBECONFIG).exists, {"real node": process}, 480)
    except SandboxError as error:
        if (folder / UNSUPPORTED).exists():
            raise UnsupportedHost((folder / UNSUPPORTED).read_text()) from error
        raise


def _require_support() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise UnsupportedHost("It needs Linux on x86_64.")
    if os.geteuid() != 0:
        raise UnsupportedHost("It needs root, to give its containers user ids.")
