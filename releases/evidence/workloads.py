"""Finds a release's workloads and hooks in the cluster, with their pods. Nothing here is masked."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from access.caller import Caller
from access.roles import Role
from releases.compare.objects import RELEASE_NAME, RELEASE_NAMESPACE, annotation
from releases.compare.versions import lasting_group
from releases.diagnosis.documents import identity_of
from releases.diagnosis.records import newest_revisions, readable_records
from releases.diagnosis.workloads import label_query
from releases.helm.manifest import documents_in
from releases.helm.record import Record
from releases.kube.builtin import PODS, REPLICA_SETS
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import ApiResource, BadName
from releases.kube.identity import Identity, Json
from releases.models import Release

_REVISIONS_TO_READ = 10
_JOBS = ApiResource("batch/v1", "Job", "jobs")
_KINDS = {
    ("", "Pod"): PODS,
    ("", "ReplicationController"): ApiResource(
        "v1", "ReplicationController", "replicationcontrollers"
    ),
    ("apps", "Deployment"): ApiResource("apps/v1", "Deployment", "deployments"),
    ("apps", "StatefulSet"): ApiResource("apps/v1", "StatefulSet", "statefulsets"),
    ("apps", "DaemonSet"): ApiResource("apps/v1", "DaemonSet", "daemonsets"),
    ("apps", "ReplicaSet"): REPLICA_SETS,
    ("batch", "Job"): _JOBS,
    ("batch", "CronJob"): ApiResource("batch/v1", "CronJob", "cronjobs"),
}


@dataclass(frozen=True, repr=False)
class Workload:
    identity: Identity
    is_hook: bool
    pods: list[Json] = field(default_factory=list)
    # A Deployment's ReplicaSets, or a CronJob's Jobs.
    children: list[Json] = field(default_factory=list)
    # Why it could not be read.
    error: KubeError | None = None


@dataclass(frozen=True, repr=False)
class ReleaseWorkloads:
    records: list[Record]
    # Every resource and hook of those records that the caller may see.
    resources: list[Identity]
    workloads: list[Workload]
    # How many workloads are outside the caller's grants.
    hidden: int


def find_workloads(caller: Caller, release: Release, client: KubeClient) -> ReleaseWorkloads:
    """Those of the last good revision and the newest since, as a failed upgrade is half applied."""
    oldest = release.last_good_revision or 0
    newest = newest_revisions(release, _REVISIONS_TO_READ)
    good = release.history().filter(number=oldest).exclude(pk__in=[each.pk for each in newest])
    records = readable_records([*good, *newest])
    home = release.target_namespace or release.namespace
    is_hook: dict[Identity, bool] = {}
    for record in (each for each in records if each.version >= oldest):
        manifests = [(record.manifest, False), *((hook.manifest, True) for hook in record.hooks)]
        for manifest, hook in manifests:
            is_hook |= {_served_as(each.body, home): hook for each in documents_in(manifest)}
    cluster = release.cluster.name
    visible = [it for it in is_hook if caller.may(Role.VIEWER, cluster, it.namespace)]
    wanted = [it for it in visible if (it.group, it.kind) in _KINDS]

    def read(identity: Identity) -> Workload:
        try:
            return _read(client, identity, is_hook[identity], (release.name, home))
        except BadName:
            return Workload(identity, is_hook[identity])
        except KubeError as error:
            if not error.status:
                raise
            return Workload(identity, is_hook[identity], error=error)

    with ThreadPoolExecutor(8) as pool:
        workloads = list(pool.map(read, wanted))
    hidden = sum((it.group, it.kind) in _KINDS for it in is_hook) - len(wanted)
    return ReleaseWorkloads(records, visible, workloads, hidden)


def _served_as(body: Json, namespace: str) -> Identity:
    group = lasting_group(body["apiVersion"], body["kind"])
    return replace(identity_of(body, namespace), group=group)


def _read(
    client: KubeClient, identity: Identity, is_hook: bool, owner: tuple[str, str]
) -> Workload:
    live = client.get(_KINDS[identity.group, identity.kind].path_of(identity))
    # A record can be forged, so the live object must say itself that it is this release's.
    marks = live and (annotation(live, RELEASE_NAME), annotation(live, RELEASE_NAMESPACE))
    if not live or not (annotation(live, "helm.sh/hook") if is_hook else marks == owner):
        return Workload(identity, is_hook)
    if identity.kind == "Pod":
        return Workload(identity, is_hook, [live])

    def owned(api: ApiResource, owners: list[Json], selected_by: Json) -> list[Json]:
        uids = {each["metadata"]["uid"] for each in owners}
        query = label_query(selected_by["spec"].get("selector") or {})
        return [
            each
            for each in client.items(api.collection(identity.namespace), labelSelector=query)
            if any(ref["uid"] in uids for ref in each["metadata"].get("ownerReferences") or ())
        ]

    if identity.kind == "CronJob":
        jobs = owned(_JOBS, [live], live)
        pods = [pod for job in jobs for pod in owned(PODS, [job], job)]
        return Workload(identity, is_hook, pods, jobs)
    children = owned(REPLICA_SETS, [live], live) if identity.kind == "Deployment" else []
    return Workload(identity, is_hook, owned(PODS, [live, *children], live), children)
