"""The Helm controller built into k3s and RKE2."""

from releases.controllers.controller import Controller, Switch, annotation_switch
from releases.controllers.evidence import ControllerEvidence
from releases.kube.builtin import PODS
from releases.kube.client import KubeError
from releases.kube.commands import kubectl
from releases.kube.discovery import ApiResource
from releases.kube.identity import Json
from releases.workloads.readiness import condition

UNMANAGED = "helmcharts.helm.cattle.io/unmanaged"
_USUAL_NAMESPACE = "kube-system"
_JOBS = ApiResource("batch/v1", "Job", "jobs")
_PRUNES = (
    "Pausing makes the controller delete that Job and its ServiceAccount, which can leave the "
    "release half installed or half uninstalled."
)


def find(evidence: ControllerEvidence) -> Controller | None:
    api = evidence.discovery.find("helm.cattle.io/v1", "HelmChart")
    if api is None:
        return None
    charts, complete = _charts_named_like_release(evidence, api)
    # Of several that claim the release, one that still runs is the one that matters.
    charts = sorted(
        (it for it in charts if _target(it) == evidence.storage_namespace), key=_unmanaged
    )
    if charts:
        chart = charts[0]
        switch = annotation_switch(chart, api, UNMANAGED, is_set=_unmanaged(chart))
        obstacle = "" if switch.is_set else _pause_obstacle(evidence, chart)
        return _controller(chart["metadata"]["namespace"], evidence.name, switch, obstacle)
    return None if complete else _controller(_USUAL_NAMESPACE, evidence.name, None)


def _pause_obstacle(evidence: ControllerEvidence, chart: Json) -> str:
    namespace, name = chart["metadata"]["namespace"], chart["metadata"]["name"]
    job = f"helm-{'delete' if chart['metadata'].get('deletionTimestamp') else 'install'}-{name}"
    try:
        if not _is_active(evidence, namespace, job):
            return ""
    except KubeError:
        return f"Refloat cannot tell whether the Job {namespace}/{job} is running. {_PRUNES}"
    return (
        f"The Job {namespace}/{job} is still running Helm. {_PRUNES} Wait until it has ended. If "
        "it keeps retrying, set spec.failurePolicy to abort and spec.backOffLimit to 0 on the "
        "HelmChart, which makes it give up."
    )


def _is_active(evidence: ControllerEvidence, namespace: str, name: str) -> bool:
    try:
        job = evidence.client.get(_JOBS.path(namespace, name))
    except KubeError:
        pods = evidence.client.items(PODS.collection(namespace), labelSelector=f"job-name={name}")
        return any(pod["status"].get("phase") not in ("Succeeded", "Failed") for pod in pods)
    # A suspended Job counts too: the controller creates it so, and starts it a moment later.
    ended = (condition(job or {}, each).get("status") == "True" for each in ("Complete", "Failed"))
    return job is not None and not any(ended)


def _charts_named_like_release(
    evidence: ControllerEvidence, api: ApiResource
) -> tuple[list[Json], bool]:
    """HelmCharts with the release's name, and whether the likely places could all be read."""
    try:
        selector = f"metadata.name={evidence.name}"
        return list(evidence.client.items(api.collection(), fieldSelector=selector)), True
    except KubeError:
        places = sorted({evidence.storage_namespace, _USUAL_NAMESPACE})
        replies = [evidence.client.read(api.path(each, evidence.name)) for each in places]
        return [it.body for it in replies if it.ok], all(it.status in (200, 404) for it in replies)


def _target(chart: Json) -> str:
    return str((chart.get("spec") or {}).get("targetNamespace") or chart["metadata"]["namespace"])


def _unmanaged(chart: Json) -> bool:
    return UNMANAGED in (chart["metadata"].get("annotations") or {})


def _controller(namespace: str, name: str, switch: Switch | None, obstacle: str = "") -> Controller:
    def annotate(change: str) -> str:
        return kubectl(namespace, "annotate", "helmcharts.helm.cattle.io", name, change)

    caveat = (
        "Refloat may not read this cluster's HelmCharts. Look for one named like the release with "
        f"{kubectl('', 'get', 'helmcharts.helm.cattle.io', '-A')}; if there is one: "
    )
    return Controller(
        name="k3s",
        label=f"k3s or RKE2 (HelmChart {namespace}/{name})" if switch else "possibly k3s or RKE2",
        paused=switch.is_set if switch else None,
        pause_instructions=(
            f"{'' if switch else caveat}Make sure that the Job helm-install-{name} has ended. "
            f"{_PRUNES} Then mark the HelmChart as unmanaged: {annotate(f'{UNMANAGED}=true')}."
        ),
        resume_instructions=f"Remove the annotation: {annotate(f'{UNMANAGED}-')}.",
        resume_warning=(
            "The controller may deploy the HelmChart's version again. If that fails, by default it "
            "uninstalls the release and installs it again, deleting its claims: correct the "
            "HelmChart, or set spec.failurePolicy to abort, first."
        ),
        if_running="By default the controller uninstalls a failed release and installs it again.",
        switch=switch,
        pause_obstacle=obstacle,
    )
