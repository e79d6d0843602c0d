"""What the cluster's authoriser lets these credentials do."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import chain

from releases.kube.client import KubeClient, KubeError, Write
from releases.kube.discovery import ApiResource
from releases.kube.identity import Json, group_of

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


@dataclass(frozen=True)
class Permission:
    verb: str
    group: str
    # With its subresource, as in pods/log.
    resource: str
    # Empty for the whole cluster.
    namespace: str = ""
    name: str = ""

    @property
    def target(self) -> str:
        where = f"in namespace {self.namespace}" if self.namespace else "in the cluster"
        return f"{f'{self.resource}.{self.group}'.rstrip('.')} {where}"


def is_allowed(client: KubeClient, permission: Permission) -> bool:
    resource, _, subresource = permission.resource.partition("/")
    asked = asdict(permission) | {"resource": resource, "subresource": subresource}
    body = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": asked},
    }
    reply = client.rehearse(Write("POST", _REVIEWS, body))
    if not reply.ok:
        raise KubeError(reply.message, reply.status)
    return bool(reply.body["status"].get("allowed"))


def who_am_i(client: KubeClient) -> Json | None:
    """The user name and groups. None before Kubernetes 1.28, which cannot be asked."""
    body = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
    reply = client.rehearse(Write("POST", _WHO_AM_I, body))
    if reply.status == 429 or reply.status > 500:
        raise KubeError(reply.message, reply.status)
    return reply.body["status"]["userInfo"] if reply.ok else None


def client_may(client: KubeClient, verb: str, api: ApiResource, namespace: str) -> bool:
    return is_allowed(client, _permission(verb, api, namespace, ""))


def lacks(client: KubeClient, verb: str, api: ApiResource, namespace: str, name: str = "") -> str:
    """The missing permission in words, or nothing. Tells a 403 of RBAC from one of a policy."""
    needed = _permission(verb, api, namespace, name)
    if is_allowed(client, needed):
        return ""
    return f"permission to {verb} {needed.target}{chart_hint(client, [(verb, api)], namespace)}"


def chart_hint(
    client: KubeClient, missing: Iterable[tuple[str, ApiResource]], namespace: str
) -> str:
    """To follow the words about a missing permission. Empty unless the chart can grant it."""
    changes = chart_changes(
        client, [_permission(verb, api, namespace, "") for verb, api in missing]
    )
    return f" (in Refloat's chart, {changes})" if changes else ""


def chart_changes(client: KubeClient, missing: Iterable[Permission]) -> str:
    """What to do to the values of Refloat's chart. Empty if the rights do not come from there."""
    if (role := client.chart_role) is None:
        return ""
    changes = (role.changes_for(each.verb, each.group, each.namespace) for each in missing)
    return " and ".join(dict.fromkeys(chain.from_iterable(changes)))


def _permission(verb: str, api: ApiResource, namespace: str, name: str) -> Permission:
    name = "" if verb == "create" else name
    return Permission(verb, group_of(api.api_version), api.plural, namespace, name)
