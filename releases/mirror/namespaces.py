"""Which namespaces the credentials may read records in, and what to say about the others."""

from dataclasses import dataclass

from releases.helm.storage import Storage
from releases.kube.client import ConfigError, KubeClient, KubeError
from releases.models import Cluster
from releases.pinning import WrongCluster

EVERYWHERE = ""


@dataclass(frozen=True)
class ReadableNamespaces:
    names: tuple[str, ...]
    warning: str = ""


def find_namespaces(cluster: Cluster, client: KubeClient) -> ReadableNamespaces:
    def readable(namespace: str) -> bool:
        path = Storage(cluster.storage_driver, namespace).collection_path
        try:
            next(client.pages(path, metadata_only=True, limit="1"), None)
        except KubeError as error:
            if error.status != 403:
                raise
            return False
        return True

    if not cluster.namespaces and readable(EVERYWHERE):
        return ReadableNamespaces((EVERYWHERE,))
    wanted = cluster.namespaces or _candidates(cluster, client)
    allowed = tuple(filter(readable, wanted))
    kinds = f"{Storage(cluster.storage_driver, '').kind}s"
    fix = (
        f"Grant it get, list and watch on {kinds}, or name the namespaces that it may read with "
        "`refloat cluster add --namespace NS`."
    )
    if not allowed:
        # Names none: everyone with a grant on the cluster reads this.
        where = f"any namespace {'that it was given' if cluster.namespaces else 'it knows of'}"
        raise ConfigError(f"Refloat may not list {kinds} in {where}. {fix}", 403)
    if not cluster.namespaces:
        seen = f"Refloat may not list {kinds} cluster-wide, and sees only {_some(allowed)}."
        return ReadableNamespaces(allowed, f"{seen} {fix}")
    if refused := [each for each in wanted if each not in allowed]:
        unseen = f"Refloat may not list {kinds} in {_some(refused)}, so it sees no changes there."
        return ReadableNamespaces(allowed, f"{unseen} {fix}")
    return ReadableNamespaces(allowed)


def advice_for(error: KubeError) -> str:
    if isinstance(error, ConfigError | WrongCluster) or error.status == 401:
        return str(error)
    if error.status == 403:
        return f"{str(error).rstrip('.')}. Grant Refloat's account get, list and watch on them."
    return (
        f"{str(error).rstrip('.')}. Check that the cluster is up and that kubectl reaches it "
        "from here; Refloat keeps trying."
    )


def _candidates(cluster: Cluster, client: KubeClient) -> list[str]:
    try:
        return [each["metadata"]["name"] for each in client.items("/api/v1/namespaces")]
    except KubeError as error:
        if error.status != 403:
            raise
    known = cluster.releases.values_list("namespace", flat=True).distinct()
    return sorted({cluster.access.resolve().namespace or "default", *known})


def _some(namespaces: "list[str] | tuple[str, ...]") -> str:
    more = f" and {len(namespaces) - 5} more" if len(namespaces) > 5 else ""
    return f"namespace{'s' if len(namespaces) > 1 else ''} {', '.join(namespaces[:5])}{more}"
