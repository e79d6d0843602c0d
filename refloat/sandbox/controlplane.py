"""Real etcd, kube-apiserver and kube-controller-manager on loopback, with a simulated node."""

import base64
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from refloat.sandbox import programs
from refloat.sandbox.api import ApiError, Unreachable, write_kubeconfig
from refloat.sandbox.certificates import write_certificate, write_key
from refloat.sandbox.cluster import Cluster
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.node.registration import is_alive, require_no_real_node
from refloat.sandbox.processes import Child, free_ports, module_command, module_environment
from refloat.sandbox.waiting import wait_for

START_TIMEOUT = 180


class ControlPlane(Cluster):
    """Made by `control_plane`. Its parts can be stopped and started, to inject faults."""

    def __init__(
        self,
        folder: Path,
        *,
        version: str,
        name: str,
        api_server_flags: Sequence[str],
        further_addresses: Sequence[str] = (),
    ) -> None:
        self.folder = folder
        self.version = version
        self.children: dict[str, Child] = {}
        self._api_server_flags = api_server_flags
        self._port, self._etcd_port, self._peer_port = free_ports(3)
        self._serving = write_certificate(folder, "api-server", further_addresses)
        self._account_key = folder / "accounts.key"
        write_key(self._account_key)
        token = secrets.token_hex(24)
        self._tokens = folder / "tokens.csv"
        self._tokens.touch(mode=0o600)
        self._tokens.write_text(f"{token},admin,admin,system:masters\n")
        authority = base64.b64encode(self._serving.certificate.read_bytes()).decode()
        cluster = {
            "server": f"https://127.0.0.1:{self._port}",
            "certificate-authority-data": authority,
        }
        super().__init__(
            write_kubeconfig(folder / "kubeconfig", name=name, cluster=cluster, token=token)
        )

    def start_etcd(self) -> None:
        shutil.rmtree(self.folder / "etcd", ignore_errors=True)
        client, peer = (f"http://127.0.0.1:{port}" for port in (self._etcd_port, self._peer_port))
        self.spawn(
            "etcd",
            programs.etcd(),
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            f"--quota-backend-bytes={8 << 30}",
            "--unsafe-no-fsync",
        )

    def start_api_server(self) -> None:
        self.spawn(
            "api-server",
            programs.server("kube-apiserver", self.version),
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            # With Services and the node on loopback, so is whatever it dials: webhooks and logs.
            "--service-cluster-ip-range=127.96.0.0/16",
            "--kubelet-preferred-address-types=InternalIP",
            f"--tls-cert-file={self._serving.certificate}",
            f"--tls-private-key-file={self._serving.key}",
            f"--token-auth-file={self._tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://127.0.0.1",
            f"--service-account-key-file={self._account_key}",
            f"--service-account-signing-key-file={self._account_key}",
            "--allow-privileged=true",
            "--enable-priority-and-fairness=false",
            "--profiling=false",
            *self._api_server_flags,
        )
        self.wait_for("the API server", lambda: self.api.request("GET", "/readyz"))

    def stop_api_server(self) -> None:
        self.children.pop("api-server").kill()

    def restart_api_server(self) -> None:
        """Kills it and starts it again, on the same port with the same data."""
        self.stop_api_server()
        self.start_api_server()

    def start_controllers(self) -> None:
        self.spawn(
            "controllers",
            programs.server("kube-controller-manager", self.version),
            f"--kubeconfig={self.kubeconfig}",
            "--controllers=*,-nodelifecycle",
            "--leader-elect=false",
            "--secure-port=0",
            *(["--port=0"] if self.version == programs.OLD_KUBERNETES else []),
            f"--service-account-private-key-file={self._account_key}",
            f"--root-ca-file={self._serving.certificate}",
            f"--flex-volume-plugin-dir={self.folder / 'plugins'}",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
            "--concurrent-namespace-syncs=2",
        )
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        self.wait_for("the controller manager", lambda: self.api.find(account))

    def stop_controllers(self) -> None:
        self.children.pop("controllers").kill()

    def start_node(self) -> None:
        self.children["node"] = _node(self, self.folder)
        self.wait_for("the simulated node", lambda: is_alive(self.api))

    def check(self) -> None:
        """Raises if a part has died."""
        _check(self.children)

    def stop(self) -> None:
        while self.children:
            self.children.popitem()[1].kill()

    def spawn(self, name: str, *command: str | Path, **variables: str) -> None:
        # None of the user's environment: ETCD_* would override flags, a proxy divert webhooks.
        env = {"PATH": os.defpath, "GOGC": "400", **variables}
        if name in self.children:
            raise SandboxError(f"The sandbox's {name} is already running.")
        self.children[name] = Child(command, log=self.folder / f"{name}.log", env=env)

    def wait_for(self, what: str, probe: Callable[[], object]) -> None:
        wait_until_up(what, probe, self.children)


@contextmanager
def control_plane(
    folder: Path,
    *,
    version: str = programs.KUBERNETES,
    name: str = "sandbox",
    node: bool = True,
    api_server_flags: Sequence[str] = (),
    further_addresses: Sequence[str] = (),
) -> Iterator[ControlPlane]:
    """Runs a new, empty cluster. Its kubeconfig, data and logs go in `folder`."""
    programs.etcd()
    programs.server("kube-apiserver", version)
    folder = folder.absolute()
    with claimed(folder):
        plane = ControlPlane(
            folder,
            version=version,
            name=name,
            api_server_flags=api_server_flags,
            further_addresses=further_addresses,
        )
        try:
            plane.start_etcd()
            plane.start_api_server()
            plane.start_controllers()
            if node:
                plane.start_node()
            yield plane
        finally:
            plane.stop()
            shutil.rmtree(folder / "etcd", ignore_errors=True)


@contextmanager
def attached(kubeconfig: Path, folder: Path) -> Iterator[Cluster]:
    """Uses someone's throwaway cluster, and gives it the simulated node unless it has one."""
    cluster = Cluster(kubeconfig.absolute())
    require_no_real_node(cluster.api)
    if is_alive(cluster.api):
        yield cluster
        return
    folder.mkdir(parents=True, exist_ok=True)
    node = _node(cluster, folder)
    try:
        wait_until_up("the simulated node", lambda: is_alive(cluster.api), {"node": node})
        yield cluster
    finally:
        node.kill()


@contextmanager
def sandbox(folder: Path, *, name: str = "sandbox") -> Iterator[Cluster]:
    """The cluster that REFLOAT_TEST_KUBECONFIG names, or else a new one. Never KUBECONFIG's."""
    named = os.environ.get("REFLOAT_TEST_KUBECONFIG")
    with attached(Path(named), folder) if named else control_plane(folder, name=name) as cluster:
        yield cluster


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """A start overwrites files, so the folder must be empty or that of a stopped sandbox."""
    import fcntl  # absent on Windows, which has to get as far as saying so

    mark = folder / ".sandbox"
    if folder.exists() and not mark.exists() and (folder.is_file() or any(folder.iterdir())):
        raise SandboxError(f"{folder} holds other files. Give the sandbox a new or empty folder.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with mark.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SandboxError(f"A sandbox is already running in {folder}.") from None
        yield


def _node(cluster: Cluster, folder: Path) -> Child:
    command = module_command("refloat.sandbox.node", cluster.kubeconfig, folder)
    return Child(command, log=folder / "node.log", env=module_environment())


def _check(children: dict[str, Child]) -> None:
    for name, child in children.items():
        if not child.running:
            raise SandboxError(f"The sandbox's {name} has stopped:\n{child.last_words()}")


def wait_until_up(
    what: str,
    probe: Callable[[], object],
    children: dict[str, Child],
    timeout: float = START_TIMEOUT,
) -> None:
    """Gives up as soon as one of the processes has died."""

    def ready() -> object:
        _check(children)
        try:
            return probe()
        except (ApiError, Unreachable):
            return None

    try:
        wait_for(ready, timeout, what=what)
    except TimeoutError as error:
        raise SandboxError(f"{error}\n{[*children.values()][-1].last_words()}") from error
