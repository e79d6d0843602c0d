"""Configures and starts the node's programs. Only ever called inside the namespaces."""

import json
import os
import shlex
import socket
import subprocess
import threading
from pathlib import Path
from typing import IO

from refloat.sandbox import programs
from refloat.sandbox.api import Object
from refloat.sandbox.controlplane import ControlPlane
from refloat.sandbox.errors import SandboxError, UnsupportedHost
from refloat.sandbox.node.registration import NAME, NODES
from refloat.sandbox.realnode import building, debian, images

# From the range that is reserved for benchmarks, which no real network routes.
ADDRESS, PODS, SERVICES = "198.18.0.1", "198.18.0.0/24", "198.19.0.0/16"
# Where pods reach the API server.
KUBERNETES_SERVICE = "198.19.0.1"
BRIDGE = "pods"
SETUP = Path("/run/node")
CONTAINERD = "/run/containerd/containerd.sock"
COMPONENTS = ("kubelet", "kube-proxy", "kube-scheduler")
# containerd refuses a second import of a layer while the first is under way.
_IMPORTING = threading.Lock()

CONTAINERD_CONFIG = f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{images.PAUSE}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".containerd]
snapshotter = "overlayfs"
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{SETUP}/plugins"
conf_dir = "{SETUP}/cni"
"""
CNI_CONFIG = {
    "cniVersion": "1.0.0",
    "name": BRIDGE,
    "plugins": [
        {
            "type": "bridge",
            "bridge": BRIDGE,
            "isGateway": True,
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": PODS, "routes": [{"dst": SERVICES}]},
        }
    ],
}
KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{CONTAINERD}",
    "featureGates": {"KubeletInUserNamespace": True},
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupsPerQOS": False,
    "enforceNodeAllocatable": [],
    "failSwapOn": False,
    "resolvConf": "",
    # Nothing answers there, but without one every pod gets a warning event.
    "clusterDNS": ["198.19.0.10"],
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "makeIPTablesUtilChains": False,
    # However full or busy the host is, no pod is evicted and no image removed.
    "evictionHard": {"memory.available": "0%"},
    "imageGCHighThresholdPercent": 100,
    "localStorageCapacityIsolation": False,
}
PROXY_CONFIG = {
    "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
    "kind": "KubeProxyConfiguration",
    "mode": "iptables",
    "hostnameOverride": NAME,
    "clusterCIDR": PODS,
    "iptables": {"minSyncPeriod": "100ms", "localhostNodePorts": False},
    "oomScoreAdj": 0,
    # Zero leaves the kernel's settings alone.
    "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
}


def prepare() -> None:
    """The programs on a PATH of their own, and a network that ends at its bridge."""
    root = debian.root()
    (SETUP / "bin").mkdir(parents=True)
    (SETUP / "plugins").symlink_to(root / "usr/lib/cni")
    for program in root.glob("usr/bin/c*"):
        (SETUP / "bin" / program.name).symlink_to(program)
    _wrap("runc", next(root.glob("usr/*bin/runc")), "--rootless=true")
    for name in ("iptables", "iptables-save", "iptables-restore"):
        _wrap(name, root / "usr/sbin/xtables-legacy-multi", name)
    socket.sethostname(NAME)
    ip = (debian.busybox(), "ip")
    try:
        _run(*ip, "link", "set", "lo", "up")
        # A bridge with no address of its own changes it as pods come and go, and loses packets.
        _run(*ip, "link", "add", BRIDGE, "type", "bridge")
        _run(*ip, "link", "set", BRIDGE, "address", "02:00:00:00:00:01", "up")
        _run(*ip, "address", "add", f"{ADDRESS}/24", "dev", BRIDGE)
        _run(*ip, "route", "add", SERVICES, "dev", BRIDGE)
        _run(SETUP / "bin/iptables", "--table", "nat", "--list-rules")
    except SandboxError as error:
        raise UnsupportedHost(f"It needs a kernel with bridges and iptables. {error}") from error


def start_runtime(plane: ControlPlane) -> None:
    _write("cni/pods.conflist", json.dumps(CNI_CONFIG))
    config = _write("containerd.toml", CONTAINERD_CONFIG)
    command = [str(SETUP / "bin/containerd"), f"--config={config}"]
    plane.spawn("containerd", *command, PATH=_path(), TMPDIR="/run")
    plane.wait_for("containerd", Path(CONTAINERD).exists)
    busybox = images.write_busybox(SETUP / "busybox.tar", debian.busybox())
    for path in (busybox, building.python_image()):
        with path.open("rb") as archive:
            import_image(archive)


def import_image(archive: IO[bytes]) -> None:
    ctr = (SETUP / "bin/ctr", "--namespace=k8s.io", "--connect-timeout=120s")
    with _IMPORTING:
        _run(*ctr, "images", "import", "-", stdin=archive)


def start_kubernetes(plane: ControlPlane) -> None:
    kubelet, proxy, scheduler = map(programs.server, COMPONENTS)
    access = f"--kubeconfig={plane.kubeconfig}"
    config = _write("kubelet.json", json.dumps(KUBELET_CONFIG))
    flags = [access, f"--config={config}", f"--node-ip={ADDRESS}"]
    plane.spawn("kubelet", kubelet, *flags, PATH=_path())
    plane.spawn("scheduler", scheduler, access, "--leader-elect=false", "--secure-port=0")
    plane.wait_for("the kubelet", lambda: _is_ready(plane.api.find(f"{NODES}/{NAME}")))
    connection = {"clientConnection": {"kubeconfig": str(plane.kubeconfig)}}
    config = _write("proxy.json", json.dumps(PROXY_CONFIG | connection))
    plane.spawn("proxy", proxy, f"--config={config}", PATH=_path())
    plane.wait_for("kube-proxy", lambda: "KUBE-SERVICES" in _run(SETUP / "bin/iptables-save"))


def _is_ready(node: Object | None) -> bool:
    conditions = node["status"].get("conditions", []) if node else []
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _path() -> str:
    return f"{SETUP}/bin:{os.defpath}"


def _wrap(name: str, program: Path, argument: str) -> None:
    line = [
        "/usr/bin/env",
        f"LD_LIBRARY_PATH={debian.library_path(debian.root())}",
        f"XTABLES_LIBDIR={debian.root()}/usr/lib/x86_64-linux-gnu/xtables",
        str(program),
        argument,
    ]
    _write(f"bin/{name}", f'#!/bin/sh\nexec {shlex.join(line)} "$@"\n').chmod(0o755)


def _write(name: str, content: str) -> Path:
    path = SETUP / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(content)
    return path


def _run(*command: str | Path, stdin: IO[bytes] | None = None) -> str:
    result = subprocess.run(
        command, env={"PATH": _path()}, stdin=stdin, capture_output=True, text=True
    )
    if result.returncode:
        raise SandboxError(f"`{shlex.join(map(str, command))}` failed: {result.stderr.strip()}")
    return result.stdout
