"""What the cluster's authoriser lets these credentials do."""

from releases.kube.client import KubeClient, KubeError, Write
from releases.kube.discovery import ApiResource
from releases.kube.identity import group_of

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def client_may(
    client: KubeClient, verb: str, api: ApiResource, namespace: str, name: str = ""
) -> bool:
    asked = {
        "verb": verb,
        "group": group_of(api.api_version),
        "resource": api.plural,
        "namespace": namespace,
        "name": "" if verb == "create" else name,
    }
    body = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": asked},
    }
    reply = client.rehearse(Write("POST", _REVIEWS, body))
    if not reply.ok:
        raise KubeError(reply.message, reply.status)
    return bool(reply.body["status"].get("allowed"))


def lacks(client: KubeClient, verb: str, api: ApiResource, namespace: str, name: str = "") -> str:
    """The missing permission in words, or nothing. Tells a 403 of RBAC from one of a policy."""
    if client_may(client, verb, api, namespace, name):
        return ""
    group = group_of(api.api_version)
    where = f"in namespace {namespace}" if namespace else "in the cluster"
    return f"permission to {verb} {f'{api.plural}.{group}'.rstrip('.')} {where}"
