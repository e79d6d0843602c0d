"""Runs a control plane and the real node: `python -m refloat.sandbox.realnode FOLDER`."""

import logging
import socket
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from refloat.sandbox import programs
from refloat.sandbox.api import write_kubeconfig
from refloat.sandbox.controlplane import ControlPlane, control_plane
from refloat.sandbox.errors import SandboxError, UnsupportedHost
from refloat.sandbox.realnode import components, namespaces, relay
from refloat.sandbox.realnode.cluster import IMAGES, KUBECONFIG, SOCKETS, UNSUPPORTED
from refloat.sandbox.realnode.storage import LocalProvisioner

API_SERVER_FLAGS = (
    f"--service-cluster-ip-range={components.SERVICES}",
    # For pods. These are still only the addresses of the node's own network.
    "--bind-address=0.0.0.0",
    f"--advertise-address={components.ADDRESS}",
    "--endpoint-reconciler-type=lease",
    # The controller that would remove the new node's taint does not run.
    "--disable-admission-plugins=TaintNodesByCondition",
)


def main(folder: Path) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    on_host = socket.create_server(("127.0.0.1", 0))
    namespaces.enter()
    code = (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[3])
    namespaces.protect_host(writable=folder, needed=(programs.cache_folder(), *code))
    components.prepare()
    with control_plane(
        folder / "plane",
        name="real-node",
        node=False,
        api_server_flags=API_SERVER_FLAGS,
        further_addresses=[components.KUBERNETES_SERVICE],
    ) as plane:
        components.start_runtime(plane)
        components.start_kubernetes(plane)
        LocalProvisioner(plane.api).start()
        sockets = socket.create_server(str(folder / SOCKETS), family=socket.AF_UNIX)
        relay.hand_out_sockets(sockets)
        archives = socket.create_server(str(folder / IMAGES), family=socket.AF_UNIX)
        relay.take_files(archives, components.import_image)
        _publish(plane, on_host, folder)
        while True:
            time.sleep(1)
            plane.check()


def _publish(plane: ControlPlane, on_host: socket.socket, folder: Path) -> None:
    """The kubeconfig appears whole and last, as the sign that all is ready."""
    relay.forward(on_host, urlsplit(plane.api.server).port or 0)
    cluster = plane.api.cluster | {"server": f"https://127.0.0.1:{on_host.getsockname()[1]}"}
    token = yaml.safe_load(plane.kubeconfig.read_text())["users"][0]["user"]["token"]
    draft = write_kubeconfig(folder / "draft", name=plane.name, cluster=cluster, token=token)
    draft.rename(folder / KUBECONFIG)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except SandboxError as error:
        if isinstance(error, UnsupportedHost):
            Path(sys.argv[1], UNSUPPORTED).write_text(str(error))
        sys.exit(str(error))
