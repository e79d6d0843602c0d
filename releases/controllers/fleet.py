"""Rancher's Fleet. Its switch is on the GitRepo, in the management cluster."""

import hashlib
import re

from releases.controllers.controller import Controller, Switch
from releases.controllers.evidence import ControllerEvidence
from releases.kube.client import KubeError
from releases.kube.commands import kubectl
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json

GROUP = "fleet.cattle.io"
# The workspace whose GitRepos deploy to the management cluster itself, and to no other.
LOCAL = "fleet-local"
_MAX_RELEASE_NAME = 53
_IF_RUNNING = (
    "Fleet deploys again when Git changes, and keeps only two revisions, so it soon deletes the "
    "good one. It retries most errors too, but not a timeout or an immutable StatefulSet or claim."
)


def find(evidence: ControllerEvidence) -> Controller | None:
    annotations = evidence.records[-1].chart_annotations if evidence.records else {}
    if not (bundle := annotations.get(f"{GROUP}/bundle-id")):
        return None
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", bundle):
        bundle = "BUNDLE"
    paused = switch = None
    try:
        if deployment := _local_deployment(evidence, bundle):
            # The agent obeys this flag alone. Fleet copies it from the GitRepo, or the Cluster.
            paused = bool(value_at(deployment, ("spec", "paused")))
            switch = _switch(evidence, deployment)
    except KubeError:
        pass
    if switch:
        name = switch.identity.name
        return _controller(f"GitRepo {LOCAL}/{name}", LOCAL, name, "", paused, switch)
    lookup = kubectl(
        "",
        *("get", f"bundles.{GROUP}", "-A", f"--field-selector=metadata.name={bundle}"),
        *("-L", f"{GROUP}/repo-name"),
    )
    caveat = f"In Fleet's management cluster, find the GitRepo and its namespace with {lookup}. "
    return _controller(f"bundle {bundle}", "NAMESPACE", "GITREPO", caveat, paused, None)


def _local_deployment(evidence: ControllerEvidence, bundle: str) -> Json | None:
    """The BundleDeployment, if it is in this cluster and is for this release."""
    if not (api := evidence.discovery.preferred(GROUP, "BundleDeployment")):
        return None
    found = evidence.client.items(
        api.collection(),
        fieldSelector=f"metadata.name={bundle}",
        labelSelector=f"{GROUP}/bundle-namespace={LOCAL}",
    )
    release = f"{evidence.storage_namespace}/{evidence.name}"
    return next((each for each in found if release in _releases_of(each)), None)


def _releases_of(deployment: Json) -> tuple[str, str]:
    """The one that it asks for and the one that it last deployed. Some failures blank the last."""
    options = value_at(deployment, ("spec", "options")) or {}
    namespace = options.get("namespace") or options.get("defaultNamespace") or "default"
    name = value_at(options, ("helm", "releaseName"))
    deployed = str(value_at(deployment, ("status", "release")) or "").partition(":")[0]
    return f"{namespace}/{name or release_name(deployment['metadata']['name'])}", deployed


def release_name(bundle: str) -> str:
    """What Fleet calls the release of a bundle that does not name one."""

    def checksum(text: str, length: int) -> str:
        return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()[:length]

    name = f"{bundle}-{checksum(bundle, 8)}" if "." in bundle else bundle
    name = re.sub(r"[.-]+", "-", name).strip("-")
    if len(name) <= _MAX_RELEASE_NAME:
        return name
    return f"{name[: _MAX_RELEASE_NAME - 6].rstrip('-')}-{checksum(name, 5)}"


def _switch(evidence: ControllerEvidence, deployment: Json) -> Switch | None:
    name = deployment["metadata"]["labels"].get(f"{GROUP}/repo-name")
    api = evidence.discovery.preferred(GROUP, "GitRepo")
    if not name or not api or not (repo := evidence.client.get(api.path(LOCAL, name))):
        return None
    pause, resume = ({"spec": {"paused": value}} for value in (True, None))
    is_set = bool(value_at(repo, ("spec", "paused")))
    return Switch(Identity.of(repo), api, repo["metadata"]["uid"], pause, resume, is_set)


def _controller(
    source: str, namespace: str, name: str, caveat: str, paused: bool | None, switch: Switch | None
) -> Controller:
    def patch(value: str) -> str:
        body = f'{{"spec":{{"paused":{value}}}}}'
        return kubectl(namespace, "patch", f"gitrepos.{GROUP}", name, "--type=merge", "-p", body)

    delay = ""
    if switch and switch.is_set != paused:
        delay = (
            "The GitRepo is not paused, but its BundleDeployment is: Fleet has not resumed it "
            "yet, or the Cluster or the bundle itself is paused. "
            if paused
            else "The GitRepo is paused, but Fleet has not paused its BundleDeployment yet. "
        )
    return Controller(
        name="fleet",
        label=f"Fleet ({source})",
        paused=paused,
        pause_instructions=f"{caveat}Pause the GitRepo, with all its bundles: {patch('true')}.",
        resume_instructions=f"{caveat}Resume the GitRepo: {patch('false')}.",
        resume_warning=(
            f"{delay if paused else ''}Fleet deploys what is in Git again, so fix or revert it "
            "first. comparePatches only hides drift from reports: it does not keep a field out of "
            "the upgrade."
        ),
        if_running=f"{'' if paused else delay}{_IF_RUNNING}",
        switch=switch,
    )
