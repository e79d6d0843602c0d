"""A dry-run makes up a blank node port as the one before it plus one, and then refuses a later
port that asks for that number."""

from dataclasses import replace

from releases.kube.client import KubeClient, Reply, Write
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Json

_PORTS = ("spec", "ports")


def rehearse_blanks_first(client: KubeClient, write: Write, refusal: Reply) -> Reply:
    """The answer to the same write with its ports in a harmless order, put back in their own."""
    ports = value_at(write.body, _PORTS)
    if "port is already allocated" not in refusal.message or not isinstance(ports, list):
        return refusal
    harmless = sorted(ports, key=lambda port: bool(value_at(port, ("nodePort",))))
    if harmless == ports:
        return refusal
    reply = client.rehearse(replace(write, body=with_value(write.body, _PORTS, harmless)))
    if not reply.ok:
        return refusal if reply.status == refusal.status else reply
    rank = {port_key(port): index for index, port in enumerate(ports)}
    answered = sorted(
        value_at(reply.body, _PORTS), key=lambda it: rank.get(port_key(it), len(rank))
    )
    return replace(reply, body=with_value(reply.body, _PORTS, answered))


def port_key(port: Json) -> tuple[object, object]:
    return port.get("port"), port.get("protocol") or "TCP"
