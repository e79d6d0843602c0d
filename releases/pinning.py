"""One client a cluster, handed out only while it still leads to the cluster that was pinned."""

import time
from dataclasses import dataclass

from releases.kube.client import KubeClient, KubeError
from releases.kube.config import Access, client_for, fingerprint_of
from releases.kube.kubeconfig import Context

RECHECK_SECONDS = 2.0


class WrongCluster(KubeError):
    pass


@dataclass(frozen=True)
class Pin:
    """`uid` is kube-system's, if that may be read; `fingerprint` covers address and authority."""

    uid: str = ""
    fingerprint: str = ""

    def admits(self, seen: "Pin") -> bool:
        if self.uid and seen.uid:
            return self.uid == seen.uid
        return self == Pin() or self.fingerprint == seen.fingerprint


@dataclass(frozen=True)
class _Connection:
    context: Context
    fingerprint: str
    client: KubeClient
    uid: str = ""
    checked_at: float = float("-inf")


_connections: dict[Access, _Connection] = {}


def pinned_client(name: str, access: Access, pin: Pin) -> tuple[KubeClient, Pin]:
    """The client, and the pin to hold from now on."""
    connection = _connections.get(access)
    if connection is None or time.monotonic() - connection.checked_at > RECHECK_SECONDS:
        connection = _check(access, connection)
    seen = Pin(connection.uid, connection.fingerprint)
    if not pin.admits(seen):
        raise WrongCluster(
            f"The settings of cluster {name} now lead to another cluster, so Refloat does not "
            "use it. Restore the settings or, if it was rebuilt, run "
            f"`refloat cluster remove {name}` and add it again."
        )
    return connection.client, Pin(seen.uid or pin.uid, seen.fingerprint)


def settings_changed(access: Access, client: KubeClient) -> bool:
    """Whether `client` is out of date. It reads the settings, and asks the cluster nothing."""
    known, context = _connections.get(access), access.resolve()
    if known is None or known.client.transport is not client.transport:
        return True
    return (known.context, known.fingerprint) != (context, fingerprint_of(context))


def _check(access: Access, known: _Connection | None) -> _Connection:
    """Reads the settings again, so that a renewed kubeconfig needs no restart."""
    context = access.resolve()
    fingerprint = fingerprint_of(context)
    if known is None or (known.context, known.fingerprint) != (context, fingerprint):
        known = _connections[access] = _Connection(context, fingerprint, client_for(context))
    checked = _Connection(context, fingerprint, known.client, _uid(known.client), time.monotonic())
    _connections[access] = checked
    return checked


def _uid(client: KubeClient) -> str:
    try:
        namespace = client.get("/api/v1/namespaces/kube-system")
    except KubeError as error:
        if error.status == 403:
            return ""
        raise
    if not namespace or "metadata" not in namespace:
        raise KubeError(f"{client.server} does not answer as a Kubernetes cluster does.")
    return str(namespace["metadata"]["uid"])
