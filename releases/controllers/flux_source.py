"""From a Flux release to the Git repository, branch and folder that its HelmRelease comes from."""

import posixpath
import re

from releases.controllers.detect import find_controllers
from releases.helm.manifest import only_value
from releases.kube.discovery import BadName, Discovery
from releases.kube.fields import mapping_at, value_at
from releases.kube.identity import Json
from releases.models import Release

_KUSTOMIZE, _SOURCE = "kustomize.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"


def flux_source(release: Release) -> tuple[str, str, str] | None:
    """The path is a file only if Flux noted it (`originAnnotations`). Raises KubeError."""
    switches = (it.switch for it in find_controllers(release) if it.name == "flux" and it.switch)
    if (switch := next(switches, None)) is None:
        return None
    client = release.cluster.connect()
    discovery = Discovery(client)

    def read(group: str, kind: str, namespace: object, name: object) -> Json:
        if not (namespace and name and (api := discovery.preferred(group, kind))):
            return {}
        try:
            return client.get(api.path(str(namespace), str(name))) or {}
        except BadName:
            return {}

    own = client.get(switch.api.path_of(switch.identity))
    labels = mapping_at(own, "metadata", "labels")
    namespace = labels.get(f"{_KUSTOMIZE}/namespace")
    spec = mapping_at(
        read(_KUSTOMIZE, "Kustomization", namespace, labels.get(f"{_KUSTOMIZE}/name")), "spec"
    )
    reference = mapping_at(spec, "sourceRef")
    if reference.get("kind") != "GitRepository":
        return None
    git = read(
        _SOURCE, "GitRepository", reference.get("namespace") or namespace, reference.get("name")
    )
    if not (url := value_at(git, ("spec", "url"))):
        return None
    origin = mapping_at(own, "metadata", "annotations").get("config.kubernetes.io/origin", "")
    folder = re.sub(r"^\.?/*|/*$", "", str(spec.get("path") or ""))
    file = mapping_at(only_value(origin)).get("path")
    path = (
        posixpath.normpath(posixpath.join(folder, str(file))) if file else folder and f"{folder}/"
    )
    return str(url), str(value_at(git, ("spec", "ref", "branch")) or "master"), path
