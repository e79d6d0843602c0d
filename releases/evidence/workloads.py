"""Finds a release's workloads and hooks in the cluster, with their pods. Nothing here is masked."""

from dataclasses import dataclass

from access.caller import Caller
from access.roles import Role
from releases.compare.objects import RELEASE_NAME, RELEASE_NAMESPACE, annotation
from releases.helm.record import Record
from releases.kube.client import KubeClient
from releases.kube.identity import Identity, Json
from releases.models import Release
from releases.snapshots.reading import SnapshotReader, each_allowed
from releases.stored_records import recent_records
from releases.workloads import kinds
from releases.workloads.documents import bodies_in
from releases.workloads.objects import parse
from releases.workloads.pods import Pod
from releases.workloads.snapshot import Expected, Snapshot


@dataclass(frozen=True, repr=False)
class ReleasePods:
    records: list[Record]
    # It expects every resource and hook of those records that the caller may see.
    snapshot: Snapshot
    # Each with the resource that runs it, and whether that is a hook.
    pods: list[tuple[Pod, Identity, bool]]
    # The workloads that Refloat may not read, or whose pods it may not.
    forbidden: list[Identity]
    # How many workloads are outside the caller's grants.
    hidden: int


def find_pods(caller: Caller, release: Release, client: KubeClient) -> ReleasePods:
    """Those of the last good revision and the newest since, as a failed upgrade is half applied."""
    records, home = recent_records(release), release.target_namespace or release.namespace
    is_hook: dict[Identity, bool] = {}
    for record in (each for each in records if each.version >= (release.last_good_revision or 0)):
        is_hook |= dict.fromkeys(bodies_in(record.manifest, home), False)
        is_hook |= {name: True for hook in record.hooks for name in bodies_in(hook.manifest, home)}
    cluster = release.cluster.name
    visible = [it for it in is_hook if caller.may(Role.VIEWER, cluster, it.namespace)]
    reader = SnapshotReader(client)
    wanted = [it for it in visible if _is_workload(it) or kinds.is_custom(it)]

    def read(name: Identity) -> Json | None:
        # A record can be forged, so the live object must say itself that it is this release's.
        live = reader.get_unless_broken(name)
        marks = live and (annotation(live, RELEASE_NAME), annotation(live, RELEASE_NAMESPACE))
        is_own = live and (
            annotation(live, "helm.sh/hook") if is_hook[name] else marks == (release.name, home)
        )
        return live if is_own else None

    found = each_allowed(wanted, read)
    objects = {name: parse(live) for name, live in found.items() if live}
    snapshot = Snapshot(
        namespace=release.namespace,
        expected=tuple(map(Expected, [*visible, *(each.identity for each in objects.values())])),
        objects={each.identity: each for each in objects.values()},
    )
    snapshot = reader.with_pods(snapshot)
    pods = {
        pod.uid: (pod, name, is_hook[name])
        for name, each in objects.items()
        for pod in snapshot.pods_of(each.identity)
    }
    workloads = list(filter(_is_workload, wanted))
    forbidden = [
        it
        for it in workloads
        if it not in found or (it in objects and it.namespace not in snapshot.pods)
    ]
    hidden = sum(map(_is_workload, is_hook)) - len(workloads)
    return ReleasePods(records, snapshot, list(pods.values()), forbidden, hidden)


def _is_workload(identity: Identity) -> bool:
    return bool(identity.name) and kinds.kind_of(identity) in (*kinds.WORKLOADS, kinds.CRON_JOB)
