"""Makes a merged object fit to be created: without what belongs to the old one alone. Pure."""

from releases.compare.ports import port_key
from releases.compare.restoring import BOOKKEEPING, restorable
from releases.compare.services import CLUSTER_IP, is_service, node_ports, without_ports
from releases.kube.fields import Path, differences, restored, value_at, with_value
from releases.kube.identity import Json

_ANNOTATIONS = ("metadata", "annotations")
_LABELS = ("metadata", "labels")
_OWNERS = ("metadata", "ownerReferences")
_REPLICAS = ("spec", "replicas")
_FAMILIES = ("spec", "ipFamilies")
_ADDRESSES: tuple[Path, ...] = (("spec", "clusterIPs"), _FAMILIES, ("spec", "ipFamilyPolicy"))
# The annotations that tie a claim to its present volume, class and node.
_BINDING = ("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/")
# A controller fills these in, unless the chart does.
_ASSIGNED: dict[tuple[str, str], tuple[Path, ...]] = {
    ("v1", "Pod"): (("spec", "nodeName"),),
    ("v1", "PersistentVolumeClaim"): (("spec", "volumeName"), ("metadata", "finalizers")),
    ("v1", "Service"): (("metadata", "finalizers"),),
    # A Job is recreated to run it, also one that was put back suspended.
    ("batch/v1", "Job"): (("spec", "suspend"),),
}


def assigned_paths(obj: Json, desired: Json) -> list[Path]:
    """What the cluster gave this one object, and gives a new one by itself."""
    paths = [
        *differences(obj, restorable(obj)),
        *_ASSIGNED.get((obj["apiVersion"], obj["kind"]), ()),
    ]
    paths += [(*_ANNOTATIONS, key) for key in _map(obj, _ANNOTATIONS) if _is_assigned(obj, key)]
    return [path for path in paths if value_at(desired, path) is None]


def renewed(merged: Json, live: Json, desired: Json) -> Json:
    body: Json = restored(merged, {}, assigned_paths(merged, desired))
    if (body["apiVersion"], body["kind"]) == ("batch/v1", "Job"):
        # The chart may render a backup, which has the old Job's selector.
        body = restorable(body)
    return _with_addresses(body, live, desired) if is_service(body) else body


def keeps_count(desired: Json, origin: Json) -> bool:
    """The live replica count stays unless the target itself asks for a new one."""
    return value_at(desired, _REPLICAS) in (None, value_at(origin, _REPLICAS))


def without_refreshed(body: Json, *rendered: Json, keeps_count: bool) -> Json:
    """Less what controllers change by themselves, which `refreshed` fills in."""
    ours = {key for each in rendered for key in _map(each, _ANNOTATIONS)}
    paths: list[Path] = [(*_ANNOTATIONS, it) for it in _map(body, _ANNOTATIONS) if it not in ours]
    steady: Json = restored(body, {}, [*paths, _REPLICAS] if keeps_count else paths)
    return steady


def refreshed(body: Json, old: Json, approved: Json | None, *, keeps_count: bool = False) -> Json:
    """With the count, and the metadata that `approved` left out, as `old` had them at its end."""
    for part in (_LABELS, _ANNOTATIONS):
        known = _map(body, part).keys() | _map(approved, part).keys()
        for key, value in _map(old, part).items():
            if key not in known and not _is_assigned(old, key):
                body = with_value(body, (*part, key), value)
    owners = [] if value_at(body, _OWNERS) or value_at(approved, _OWNERS) else [_OWNERS]
    fresh: Json = restored(body, old, [*owners, _REPLICAS] if keeps_count else owners)
    return fresh


def without_binding(claim: Json) -> Json:
    bound = [(*_ANNOTATIONS, key) for key in _map(claim, _ANNOTATIONS) if key.startswith(_BINDING)]
    unbound: Json = restored(claim, {}, bound)
    return unbound


def _is_assigned(obj: Json, key: str) -> bool:
    is_claim = obj["kind"] == "PersistentVolumeClaim"
    return key in BOOKKEEPING or (is_claim and key.startswith(_BINDING))


def _with_addresses(body: Json, live: Json, desired: Json) -> Json:
    """A Service keeps its address and node ports where the target allows."""
    address = value_at(live, CLUSTER_IP)
    asked = value_at(desired, CLUSTER_IP) or value_at(desired, ("spec", "clusterIPs", 0))
    # Nobody allocates "None", so it stays only if the merge has it.
    is_free = not asked and (address != "None" or value_at(body, CLUSTER_IP) == "None")
    same_family = value_at(desired, (*_FAMILIES, 0)) in (None, value_at(live, (*_FAMILIES, 0)))
    kind = value_at(body, ("spec", "type"))
    if address and (is_free or asked == address) and same_family and kind != "ExternalName":
        body = with_value(body, CLUSTER_IP, address)
    else:
        body = restored(body, desired, [CLUSTER_IP, *_ADDRESSES])
    if kind not in ("NodePort", "LoadBalancer"):
        asked_for = node_ports(desired).values()
        return without_ports(body, {*node_ports(body).values()} - {*asked_for})
    spec, old = dict(body["spec"]), live["spec"]
    spec["ports"] = _with_node_ports(spec.get("ports") or [], old.get("ports") or [])
    if (kind, spec.get("externalTrafficPolicy")) != ("LoadBalancer", "Local"):
        spec.pop("healthCheckNodePort", None)
    elif old.get("healthCheckNodePort") and not spec.get("healthCheckNodePort"):
        spec["healthCheckNodePort"] = old["healthCheckNodePort"]
    return {**body, "spec": spec}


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


def _map(obj: Json | None, path: Path) -> Json:
    found = value_at(obj, path)
    return found if isinstance(found, dict) else {}
