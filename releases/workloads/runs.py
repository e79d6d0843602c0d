"""Jobs that go on running after the revision that started them."""

from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import Workload
from releases.workloads.snapshot import Snapshot
from releases.workloads.templates import PodTemplate
from releases.workloads.trouble import trouble_of


def is_running(snapshot: Snapshot, identity: Identity) -> bool:
    """Of a Job or a bare pod."""
    found = snapshot.get(identity, Workload)
    if found is None or found.terminating or found.readiness.failed:
        return False
    return not found.readiness.ready or any(pod.is_active for pod in snapshot.pods_of(identity))


def runs_of(snapshot: Snapshot, cron_job: Identity) -> list[Workload]:
    """Those that have not ended."""
    jobs = (
        it for it in snapshot.objects.values() if isinstance(it, Workload) and it.owner == cron_job
    )
    return [each for each in jobs if is_running(snapshot, each.identity)]


def other_runs(snapshot: Snapshot, cron_job: Workload, *, by_image: bool) -> list[Workload]:
    """Those that were started from another template than this one."""

    def content(template: PodTemplate) -> object:
        return template.images if by_image else template.spec

    runs = runs_of(snapshot, cron_job.identity)
    return [each for each in runs if content(each.template) != content(cron_job.template)]


def describe_run(snapshot: Snapshot, job: Workload) -> str:
    """In sentences that need no masking."""
    name, trouble = job.identity, trouble_of(snapshot, job.identity)
    said = [f"{name}, a run of {job.owner}, has not ended.", trouble.cause if trouble else ""]
    cron_job = snapshot.get(job.owner, Workload) if job.owner else None
    if cron_job and cron_job.kind == kinds.CRON_JOB and cron_job.forbids_overlap:
        said.append("It holds back every later run.")
    delete = f"kubectl -n {name.namespace} delete job {name.name}"
    return " ".join(filter(None, [*said, f"To end it: `{delete}`."]))
