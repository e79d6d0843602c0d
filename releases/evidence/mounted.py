"""The secret values that a pod can read, and so could print."""

from collections.abc import Iterator, Sequence
from typing import Any

from releases.kube.builtin import CONFIG_MAPS, SECRETS
from releases.kube.client import KubeClient
from releases.kube.discovery import ApiResource
from releases.kube.identity import Json
from releases.masking.secrets import Secrets, secrets_of

_REFERENCES = {
    **dict.fromkeys(("secret", "secretRef", "secretKeyRef"), SECRETS),
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), CONFIG_MAPS),
}


def secrets_of_pods(client: KubeClient, pods: Sequence[Json]) -> Secrets:
    return secrets_of(objects=[*pods, *objects_used_by(client, pods)])


def objects_used_by(client: KubeClient, pods: Sequence[Json]) -> list[Json]:
    """Secrets and ConfigMaps, in the release or not. Raises KubeError if one is unreadable."""
    paths = {
        api.path(pod["metadata"]["namespace"], name)
        for pod in pods
        for api, name in _references(pod["spec"])
    }
    return list(filter(None, map(client.get, sorted(paths))))


def _references(node: Any, key: str = "") -> Iterator[tuple[ApiResource, str]]:
    if isinstance(node, list):
        for each in node:
            yield from _references(each, key)
    elif isinstance(node, dict):
        name = node.get("name") or node.get("secretName")
        # A volume may name anything, but no object has such a name.
        if key in _REFERENCES and name and name.strip(".") and not {"/", "%"} & set(name):
            yield _REFERENCES[key], name
        for field, each in node.items():
            yield from _references(each, field)
