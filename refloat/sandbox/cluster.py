"""A throwaway cluster as its users see it: a kubeconfig, namespaces and identities."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from refloat.sandbox.api import Api, ApiError, Object, write_kubeconfig
from refloat.sandbox.waiting import wait_for

RBAC = "rbac.authorization.k8s.io"


class Cluster:
    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig
        self.api = Api(kubeconfig)

    @property
    def name(self) -> str:
        """The name of the kubeconfig's context."""
        return self.api.context

    def create_namespace(self, name: str, *, exist_ok: bool = False) -> str:
        """Returns once pods can be created in it."""
        try:
            self.api.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        except ApiError as error:
            if not (exist_ok and error.status == 409):
                raise
        account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
        wait_for(lambda: self.api.find(account), what=f"the service account of {name}")
        return name

    def delete_namespace(self, name: str) -> None:
        """Does not wait until it is gone."""
        with suppress(ApiError):
            self.api.request("DELETE", f"/api/v1/namespaces/{name}")

    def account_kubeconfig(self, path: Path, *, namespace: str, account: str) -> Path:
        """Writes a kubeconfig that signs in as an existing service account."""
        answer = self.api.request(
            "POST",
            f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token",
            {"spec": {"expirationSeconds": 86400}},
        )
        token = answer["status"]["token"]
        return write_kubeconfig(path, name=self.name, cluster=self.api.cluster, token=token)

    def restricted_kubeconfig(
        self, path: Path, *, rules: Sequence[Object], namespaces: Sequence[str] = ()
    ) -> Path:
        """Writes a kubeconfig of a new identity that has only these RBAC rules.

        They hold in `namespaces`, or everywhere if none is named.
        """
        name = f"restricted-{secrets.token_hex(4)}"
        metadata = {"metadata": {"name": name}}
        home = namespaces[0] if namespaces else "default"
        self.api.request("POST", f"/api/v1/namespaces/{home}/serviceaccounts", metadata)
        self.api.request("POST", f"/apis/{RBAC}/v1/clusterroles", metadata | {"rules": rules})
        binding = metadata | {
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": home, "name": name}],
        }
        places = [f"namespaces/{each}/rolebindings" for each in namespaces]
        for place in places or ["clusterrolebindings"]:
            self.api.request("POST", f"/apis/{RBAC}/v1/{place}", binding)
        self.account_kubeconfig(path, namespace=home, account=name)
        _wait_until_granted(Api(path), rules, namespaces[-1] if namespaces else "default")
        return path


def _wait_until_granted(api: Api, rules: Sequence[Object], namespace: str) -> None:
    """The authoriser learns of a binding a moment after it is written."""

    def granted() -> bool:
        review = api.request(
            "POST",
            "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews",
            {"spec": {"namespace": namespace}},
        )
        known = review["status"]["resourceRules"]
        return all(rule in known for rule in rules if "resources" in rule)

    wait_for(granted, what="the new identity's rights")
