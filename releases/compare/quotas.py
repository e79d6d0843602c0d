"""Whether the objects of an upgrade fit their namespaces' quotas together.

A dry-run checks one at a time. Helm creates before it deletes, so nothing dropped makes room.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal

from releases.compare.context import CompareContext
from releases.compare.result import Blocker, Resource, Verdict
from releases.kube.builtin import BUILT_IN, QUOTAS
from releases.kube.client import KubeError
from releases.kube.discovery import ApiResource, BadName
from releases.kube.fields import children, value_at
from releases.kube.identity import Identity, Json, group_of
from releases.kube.quantity import amount, quantity_text
from releases.workloads.templates import PodTemplate

# Helm's default --history-max. From then on it deletes a record for each one that it stores.
_HISTORY_MAX = 10
_RECORD = "Helm's record"

# What is written, as the API, the object as it is now, and as it will be.
_Write = tuple[ApiResource, Json | None, Json]


def quota_blockers(context: CompareContext, resources: Sequence[Resource]) -> Iterator[Blocker]:
    subject = context.subject
    writes: dict[str, dict[str, _Write]] = defaultdict(dict)
    for each in resources:
        checked = each.verdict not in (Verdict.IN_SYNC, Verdict.UNKNOWN)
        if checked and each.api and each.desired and each.identity.namespace:
            writes[each.identity.namespace][str(each.identity)] = each.api, each.live, each.desired
    if not subject.base or subject.base[-1].version < _HISTORY_MAX:
        writes[context.storage.namespace][_RECORD] = (BUILT_IN["", context.storage.kind], None, {})
    refused = {str(each.identity) for each in resources if each.verdict == Verdict.REJECTED}
    for namespace, written in writes.items():
        if not context.may_see(Identity("", QUOTAS.kind, namespace, "")):
            continue
        try:
            quotas = list(context.client.items(QUOTAS.collection(namespace)))
        except (KubeError, BadName):
            # The dry-runs have checked each object by itself.
            continue
        for quota in quotas:
            yield from _over(context, quota, written, refused)


def _over(
    context: CompareContext, quota: Json, written: dict[str, _Write], refused: set[str]
) -> Iterator[Blocker]:
    if value_at(quota, ("spec", "scopes")) or value_at(quota, ("spec", "scopeSelector")):
        return
    # Helm writes a quota before what it counts.
    own = context.inventory.entries.get(Identity.of(quota))
    hard = value_at(own.desired if own and own.desired else quota, ("spec", "hard"))
    for name, limit in children(hard).items():
        added = {
            who: _usage(api, after, str(name)) - _usage(api, before, str(name))
            for who, (api, before, after) in written.items()
        }
        added = {who: each for who, each in added.items() if each > 0}
        used = amount(value_at(quota, ("status", "used", name))) or Decimal(0)
        needed, allowed = sum(added.values(), Decimal(0)), amount(limit)
        is_reported = len(added) == 1 and added.keys() <= refused
        if added and not is_reported and allowed is not None and used + needed > allowed:
            who = ", ".join(list(added)[:5]) + (" and more" if len(added) > 5 else "")
            yield Blocker(
                f"{Identity.of(quota)}: the upgrade exceeds this quota. It adds "
                f"{quantity_text(needed)} of {name} ({who}) to the {quantity_text(used)} in use, "
                f"and the limit is {limit}. Raise it to {quantity_text(used + needed)}."
            )


def _usage(api: ApiResource, obj: Json | None, name: str) -> Decimal:
    """How much of the quota's resource `name` the object takes."""
    if obj is None:
        return Decimal(0)
    group = group_of(api.api_version)
    if name in (f"count/{api.plural}.{group}".rstrip("."), "" if group else api.plural):
        return Decimal(1)
    kind, type_ = "" if group else api.kind, value_at(obj, ("spec", "type"))
    if kind == "Pod":
        return PodTemplate.of(obj).usage(name)
    if kind == "Service" and name == "services.loadbalancers":
        return Decimal(type_ == "LoadBalancer")
    if kind == "Service" and name == "services.nodeports":
        ports = children(value_at(obj, ("spec", "ports"))).values()
        allocates = value_at(obj, ("spec", "allocateLoadBalancerNodePorts")) is not False
        exposed = type_ in ("NodePort", "LoadBalancer")
        return Decimal(
            sum(exposed and (allocates or bool(value_at(it, ("nodePort",)))) for it in ports)
        )
    if kind == "PersistentVolumeClaim":
        class_ = value_at(obj, ("spec", "storageClassName"))
        name = name.removeprefix(f"{class_}.storageclass.storage.k8s.io/")
        if name == "requests.storage":
            return amount(value_at(obj, ("spec", "resources", "requests", "storage"))) or Decimal(0)
        return Decimal(name == api.plural)
    return Decimal(0)
