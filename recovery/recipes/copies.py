"""What passes from a deleted object to its replacement, or to its restored self. Pure."""

from dataclasses import dataclass
from typing import Any

from recovery.steps.kinds import (
    CONFIG_MAP,
    DEPLOYMENT,
    JOB,
    SECRET,
    SERVICE,
    STATEFUL_SET,
    kind_of,
)
from releases.compare.ports import port_key
from releases.compare.restoring import BOOKKEEPING
from releases.kube.fields import Path, value_at, with_value
from releases.kube.identity import Identity, Json

_LABELS = ("metadata", "labels")
_ANNOTATIONS = ("metadata", "annotations")
_TEMPLATE = ("spec", "template")
_REPLICAS = ("spec", "replicas")
_DEFAULT_REPLICAS = 1
_KEY_MAPS = ("data", "binaryData", "stringData")


@dataclass(frozen=True)
class Replacement:
    body: Json
    # The part of `body` that the chart does not render, and that the next upgrade must not drop.
    foreign: Json


def replacement(live: Json, desired: Json, origin: Json) -> Replacement:
    """`origin` is the chart's document that `live` came from: what only it had is dropped."""
    kind = kind_of(Identity.of(live))
    foreign: dict[Path, Any] = {}
    maps: list[Path] = [_LABELS, _ANNOTATIONS]
    if kind != JOB:
        # Without a `kubectl rollout restart` stamp, say, every pod would restart.
        maps.append((*_TEMPLATE, *_ANNOTATIONS))
    for path in maps:
        known = _keys(desired, path) | _keys(origin, path) | BOOKKEEPING
        foreign |= _only_live(live, path, known)
    if kind in (CONFIG_MAP, SECRET):
        known = {
            key for each in (desired, origin) for at in _KEY_MAPS for key in _keys(each, (at,))
        }
        for name in _KEY_MAPS:
            foreign |= _only_live(live, (name,), known)
    owners = ("metadata", "ownerReferences")
    if value_at(live, owners) and not value_at(desired, owners):
        foreign[owners] = value_at(live, owners)

    body = _with_addresses(desired, live) if kind == SERVICE else desired
    if kind in (DEPLOYMENT, STATEFUL_SET):
        replicas = value_at(live, _REPLICAS)
        if value_at(desired, _REPLICAS) is not None:
            body = (
                with_value(body, _REPLICAS, replicas) if keeps_replicas(desired, origin) else body
            )
        elif replicas != _DEFAULT_REPLICAS:
            foreign[_REPLICAS] = replicas
    return Replacement(_with_values(body, foreign), _with_values({}, foreign))


def keeps_replicas(desired: Json, origin: Json) -> bool:
    """The live count stays unless the target itself asks for a new one."""
    return value_at(desired, _REPLICAS) in (None, value_at(origin, _REPLICAS))


def keeps_address(live: Json, desired: Json) -> bool:
    spec = desired["spec"]
    asked = spec.get("clusterIP") or next(iter(spec.get("clusterIPs") or ()), None)
    address = live["spec"].get("clusterIP")
    has_one = address not in (None, "", "None")
    return has_one and spec.get("type") != "ExternalName" and asked in (None, address)


def _with_addresses(desired: Json, live: Json) -> Json:
    spec, old = dict(desired["spec"]), live["spec"]
    same_family = (spec.get("ipFamilies") or [None])[0] in (None, *old.get("ipFamilies", ())[:1])
    if keeps_address(live, desired) and same_family:
        spec["clusterIP"] = old["clusterIP"]
    if spec.get("type") in ("NodePort", "LoadBalancer"):
        spec["ports"] = _with_node_ports(spec.get("ports") or [], old.get("ports") or [])
    checks_health = (spec.get("type"), spec.get("externalTrafficPolicy")) == (
        "LoadBalancer",
        "Local",
    )
    if checks_health and old.get("healthCheckNodePort") and not spec.get("healthCheckNodePort"):
        spec["healthCheckNodePort"] = old["healthCheckNodePort"]
    return {**desired, "spec": spec}


def _with_node_ports(ports: list[Json], old_ports: list[Json]) -> list[Json]:
    asked = {port.get("nodePort") for port in ports}
    free = [old for old in old_ports if old.get("nodePort") and old["nodePort"] not in asked]
    pinned = [dict(port) for port in ports]
    for sameness in (port_key, _port_name):
        for port in pinned:
            old = next((each for each in free if sameness(each) == sameness(port)), None)
            if old and not port.get("nodePort"):
                port["nodePort"] = old["nodePort"]
                free.remove(old)
    return pinned


def _port_name(port: Json) -> object:
    return port.get("name") or ""


def _keys(obj: Json, path: Path) -> set[str]:
    found = value_at(obj, path)
    return set(found) if isinstance(found, dict) else set()


def _only_live(live: Json, path: Path, known: set[str]) -> dict[Path, Any]:
    return {(*path, key): value_at(live, (*path, key)) for key in sorted(_keys(live, path) - known)}


def _with_values(obj: Json, values: dict[Path, Any]) -> Json:
    for path, value in values.items():
        obj = with_value(obj, path, value)
    return obj
