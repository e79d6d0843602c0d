"""The Snapshot of the release that a comparison is about. It reuses what that has read."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from releases.compare.result import Comparison, Resource, Subject, Verdict
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import BadName
from releases.kube.identity import Identity
from releases.snapshots.reading import SnapshotReader
from releases.workloads import kinds
from releases.workloads.documents import bodies_in
from releases.workloads.expected import expected_in
from releases.workloads.objects import Object, Service, parse
from releases.workloads.snapshot import Expected, Snapshot, Unread


def expected_now(subject: Subject) -> tuple[Expected, ...]:
    """As the mirror would have it, for a release whose last attempt may have stopped anywhere."""
    records = filter(None, (subject.last_good, *subject.base[-1:]))
    return expected_in([bodies_in(each.manifest, subject.namespace) for each in records])


def visible_namespaces(comparison: Comparison) -> set[str]:
    shown = (each.identity.namespace for each in comparison.resources if not each.hidden)
    return {comparison.subject.namespace, *shown}


def read_snapshot(
    client: KubeClient,
    comparison: Comparison,
    expected: Iterable[Expected],
    hooks: Collection[Identity] = (),
) -> Snapshot:
    """With every part but the quotas. It reads nothing in a namespace that the comparison hides."""
    reader, home = SnapshotReader(client), comparison.subject.namespace
    resources = {each.identity: each for each in comparison.resources}
    visible = visible_namespaces(comparison)
    # A manifest does not say which kinds are cluster-scoped.
    expected = tuple(
        replace(each, identity=bare)
        if (bare := replace(each.identity, namespace="")) in resources
        else each
        for each in expected
    )
    objects: dict[Identity, Object | None] = {}
    unread = {}
    for name, resource in resources.items():
        if resource.live:
            objects[name] = parse(resource.live, name)
        elif resource.verdict != Verdict.UNKNOWN and resource.api:
            objects[name] = None
        elif why := _why_unread(client, resource):
            unread[name] = why
    snapshot = Snapshot(namespace=home, expected=expected, objects=objects, unread=unread)
    others = (it.identity for it in expected if it.required and it.identity not in resources)
    snapshot = reader.with_objects(
        snapshot, (it for it in (*others, *hooks) if it.namespace in visible)
    )
    snapshot = reader.with_endpoints(snapshot)
    for name, each in snapshot.members.items():
        if isinstance(each, Service) and each.selector and name not in snapshot.endpoints:
            unread[name] = Unread(
                f"Refloat cannot read the endpoints of the Services in {name.namespace}."
            )
    with_pods = (*kinds.WORKLOADS, kinds.CRON_JOB, kinds.SERVICE)
    places = {
        it.namespace for it in (*resources, *hooks) if kinds.kind_of(it) in with_pods
    } & visible
    snapshot = reader.with_pods(replace(snapshot, unread=unread), places)
    return reader.with_causes(snapshot, places)


def _why_unread(client: KubeClient, resource: Resource) -> Unread | None:
    """None for a kind that says nothing about whether the release works, or that is gone."""
    name = resource.identity
    if not kinds.has_status(name):
        return None
    if resource.hidden:
        return Unread("Some of its resources are outside your grants, and could not be checked.")
    if resource.verdict != Verdict.UNKNOWN:
        return None
    try:
        if resource.api:
            client.get(resource.api.path_of(name))
    except BadName:
        return None
    except KubeError as error:
        if error.status >= 500 and kinds.is_custom(name):
            return Unread.of_broken_kind(str(error))
    return Unread(f"{name} could not be checked.")
