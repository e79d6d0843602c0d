"""What a release means to be there, from its manifests and from what has worked before."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, replace

from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.objects import Service, Workload, parse_document
from releases.workloads.selectors import POD_INDEX, POD_NAME
from releases.workloads.snapshot import Expected, Snapshot

_COUNTED = (kinds.DEPLOYMENT, kinds.STATEFUL_SET, *kinds.BARE_POD_KINDS)
_LINKED = (*kinds.WORKLOADS, kinds.CRON_JOB, kinds.SERVICE)


def expected_in(
    manifests: Sequence[Mapping[Identity, Json]], before: Iterable[Expected] = ()
) -> tuple[Expected, ...]:
    """`manifests` are the last one that Helm deployed, and those that it has tried since.
    `before` is what was expected until now.

    A failed upgrade may have stopped anywhere, so only what all of them have is required.
    """
    versions = [_in_manifest(each) for each in manifests]
    merged = {}
    for identity in (identity for each in reversed(versions) for identity in each):
        found = [each[identity] for each in versions if identity in each]
        counts = [each.replicas for each in found if each.replicas is not None]
        merged[identity] = Expected(
            identity,
            required=len(found) == len(versions) and all(each.required for each in found),
            replicas=min(counts) if len(counts) == len(found) else None,
            serves=tuple(dict.fromkeys(it for each in found for it in each.serves)),
        )
    return _with_memory(merged, {each.identity: each for each in before})


def newly_working(snapshot: Snapshot) -> set[Identity]:
    """The Services to remember: each has endpoints now, although no manifest says whose."""
    # Monitoring charts add Services in kube-system, for a control plane that is not theirs.
    places = {snapshot.namespace, *(each.namespace for each in snapshot.workloads)}
    return {
        each.identity
        for each in snapshot.expected
        if not (each.serves or each.has_worked)
        and snapshot.endpoints.get(each.identity)
        and each.identity.namespace in places
    }


def to_text(expected: Iterable[Expected]) -> str:
    rows = [
        [*astuple(it.identity), it.required, it.replicas, [*map(astuple, it.serves)], it.has_worked]
        for it in expected
    ]
    return json.dumps(rows, separators=(",", ":"))


def from_text(text: str) -> tuple[Expected, ...]:
    return tuple(
        Expected(Identity(*row[:4]), row[4], row[5], tuple(Identity(*it) for it in row[6]), row[7])
        for row in json.loads(text or "[]")
    )


def _in_manifest(documents: Mapping[Identity, Json]) -> dict[Identity, Expected]:
    found = {}
    for identity, body in documents.items():
        kind, count = kinds.kind_of(identity), value_at(body, ("spec", "replicas"))
        replicas = count if kind in _COUNTED and isinstance(count, int) else None
        # A Job, or a pod that can end, is often cleaned up once it has run.
        restarts = value_at(body, ("spec", "restartPolicy")) in (None, "Always")
        lasts = restarts if kind == kinds.POD else kind != kinds.JOB
        if identity.name:
            found[identity] = Expected(identity, lasts and replicas != 0, replicas)
    linked = {it: parse_document(documents[it], it) for it in found if kinds.kind_of(it) in _LINKED}
    rendered = Snapshot(namespace="", expected=tuple(found.values()), objects=linked)
    services = [it for it in linked.values() if isinstance(it, Service) and it.selector]
    serves = {it.identity: rendered.selected_by(it) for it in services}
    served = {workload.identity for each in serves.values() for workload in each}
    rolling = [it for it in rendered.workloads.values() if it.kind in kinds.ROLLING]
    for service in services:
        meant = serves[service.identity] or [
            each for each in rolling if _is_meant_for(service, each, served)
        ]
        identities = tuple(each.identity for each in meant)
        found[service.identity] = replace(found[service.identity], serves=identities)
    return found


def _is_meant_for(service: Service, workload: Workload, served: set[Identity]) -> bool:
    """For a Service that selects nothing: whether its selector is wrong, and not just unused."""
    name, other = service.identity, workload.identity
    if name.namespace != other.namespace or service.selector.keys & {POD_NAME, POD_INDEX}:
        return False
    offers_port = not service.target_ports.isdisjoint(workload.template.ports)
    return name.name == other.name or not served or (other not in served and offers_port)


def _with_memory(
    now: dict[Identity, Expected], before: dict[Identity, Expected]
) -> tuple[Expected, ...]:
    """A Service that worked is still meant to, unless the release now asks for fewer pods."""
    asks_for_less = any(
        name not in now or (now[name].replicas or 0) < (each.replicas or 0)
        for name, each in before.items()
        if kinds.kind_of(name) in kinds.ROLLING or kinds.is_custom(name)
    )
    served = {workload for each in now.values() for workload in each.serves}
    # A workload that was renamed leaves its Service behind in the same way.
    newcomers = tuple(
        it for it in now if kinds.kind_of(it) in kinds.ROLLING and it not in {*before, *served}
    )

    def is_cut(name: Identity) -> bool:
        """A Service may be for one pod of a StatefulSet."""
        had, has = (each[name].replicas if name in each else None for each in (before, now))
        is_fewer = had is not None and has is not None and has < had
        return has == 0 or (is_fewer and kinds.kind_of(name) == kinds.STATEFUL_SET)

    def remembered(each: Expected) -> Expected:
        old = before.get(each.identity)
        if old is None or each.serves:
            return each
        stays = tuple(it for it in old.serves if it in now and not is_cut(it))
        gone = {(it.kind, it.namespace) for it in old.serves if it not in now}
        serves = stays or tuple(it for it in newcomers if (it.kind, it.namespace) in gone)
        return replace(each, serves=serves, has_worked=old.has_worked and not asks_for_less)

    return tuple(map(remembered, now.values()))
