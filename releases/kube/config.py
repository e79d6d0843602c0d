"""Connection settings from a kubeconfig or the in-cluster account."""

import hashlib
import ipaddress
import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies_environment

from releases.kube.chart_role import ChartRole
from releases.kube.client import KubeClient
from releases.kube.credentials import Credentials, read_material
from releases.kube.errors import ConfigError
from releases.kube.kubeconfig import Context, kubeconfig_paths, read_context

ACCOUNT_DIR = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Access:
    """Where a cluster's settings are found. Empty fields mean kubectl's defaults."""

    kubeconfig: str = ""
    context: str = ""
    in_cluster: bool = False

    def resolve(self) -> Context:
        return _own_account() if self.in_cluster else read_context(self.kubeconfig, self.context)


def connect(kubeconfig: str | None = None, context: str | None = None) -> KubeClient:
    """As kubectl would: in a pod that has no kubeconfig, by the pod's account."""
    return client_for(default_access(kubeconfig, context).resolve())


def default_access(kubeconfig: str | None = None, context: str | None = None) -> Access:
    unnamed = not kubeconfig and not context
    if unnamed and runs_in_cluster() and not any(path.is_file() for path in kubeconfig_paths()):
        return Access(in_cluster=True)
    return Access(str(kubeconfig or ""), context or "")


def runs_in_cluster() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST")) and (ACCOUNT_DIR / "token").exists()


def client_for(context: Context) -> KubeClient:
    # Importing the library takes half a second, which processes that never connect are spared.
    from kubernetes.client import Configuration

    cluster = context.cluster
    configuration = Configuration(host=server_of(context))
    configuration.verify_ssl = not cluster.get("insecure-skip-tls-verify")
    authority = read_material(cluster, "certificate-authority").decode("ascii", errors="ignore")
    configuration.ca_cert_data = authority or None
    configuration.tls_server_name = cluster.get("tls-server-name") or None
    configuration.proxy = cluster.get("proxy-url") or _proxy_from_environment(configuration.host)
    if cluster.get("proxy-url"):
        configuration.no_proxy = None
    # Like kubectl, send no credentials in the clear.
    user = context.user if configuration.host.startswith("https://") else {}
    is_own_account = user.get("tokenFile") == str(ACCOUNT_DIR / "token")
    role = ChartRole.from_environment() if is_own_account else None
    return KubeClient(configuration, Credentials(user, cluster), role)


def server_of(context: Context) -> str:
    server = str(context.cluster["server"]).strip().rstrip("/")
    try:
        parts = urlsplit(server if "://" in server else f"https://{server}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
    except ValueError:
        pass
    raise ConfigError(f"The server of context {context.name} is not an http or https address.")


def fingerprint_of(context: Context) -> str:
    """Tells clusters apart without asking them."""
    authority = read_material(context.cluster, "certificate-authority")
    return hashlib.sha256(server_of(context).encode() + b"".join(authority.split())).hexdigest()


def _own_account() -> Context:
    if not runs_in_cluster():
        raise ConfigError(
            "There is no in-cluster account here. Run Refloat in a pod that mounts its service "
            "account's token, or use a kubeconfig."
        )
    host = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    cluster = {
        "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        "certificate-authority": str(ACCOUNT_DIR / "ca.crt"),
    }
    own = ACCOUNT_DIR / "namespace"
    namespace = own.read_text().strip() if own.exists() else ""
    return Context("in-cluster", cluster, {"tokenFile": str(ACCOUNT_DIR / "token")}, namespace)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _proxy_from_environment(server: str) -> str | None:
    parts = urlsplit(server)
    proxy = (
        None if is_loopback(parts.hostname or "") else getproxies_environment().get(parts.scheme)
    )
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
