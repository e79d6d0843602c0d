"""Whether a create would pass, allowing for the dry-run's false alarms and its false passes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from releases.compare.trial import Attempt, Unchecked, rehearse
from releases.kube.client import KubeClient, KubeError, Write
from releases.kube.discovery import ApiResource
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Identity, Json

_PODS = ApiResource("v1", "Pod", "pods")
_CLAIMS = ApiResource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
_SERVICES = ApiResource("v1", "Service", "services")
_CLASSES = ApiResource("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
_ACCOUNTS = ApiResource("v1", "ServiceAccount", "serviceaccounts")
# The API server does not tell its range, and a dry-run does not check it.
_USUAL_NODE_PORTS = range(30000, 32768)
_POD_MAKERS = {
    *(("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")),
    ("batch", "Job"),
}


def rehearse_create(
    client: KubeClient,
    api: ApiResource,
    identity: Identity,
    body: Json,
    freed: Collection[int] = (),
) -> Attempt:
    """`freed`: node ports that are taken now, but will not be when it is created."""
    for index, port in enumerate(_ports(body)):
        if port.get("nodePort") in [*freed]:
            body = with_value(body, ("spec", "ports", index, "nodePort"), None)
    if value_at(body, ("spec", "healthCheckNodePort")) in [*freed]:
        body = with_value(body, ("spec", "healthCheckNodePort"), None)
    return rehearse(client, Write("POST", api.collection(identity.namespace), body), api, identity)


def would_replace(attempt: Attempt) -> bool:
    """Validation and admission come before the name is found taken. Quota comes last of all, and
    still counts the object that is to go."""
    return attempt.ok or attempt.reply.status == 409 or is_over_quota(attempt)


def is_over_quota(attempt: Attempt) -> bool:
    return attempt.reply.status == 403 and "exceeded quota" in attempt.reply.message


def node_ports(service: Json | None) -> set[int]:
    if service is None or service["kind"] != "Service":
        return set()
    numbers = [port.get("nodePort") for port in _ports(service)]
    numbers.append(value_at(service, ("spec", "healthCheckNodePort")))
    return {each for each in numbers if isinstance(each, int) and each}


@dataclass
class SecondLook:
    """At a replacement that passed its dry-run: would what it creates in turn be accepted?"""

    client: KubeClient
    identity: Identity
    live: Json
    desired: Json
    # The target's other resources, which will exist by then.
    coming: Collection[Identity]

    def findings(self) -> tuple[str, tuple[str, ...]]:
        """Why it would not work, and what could not be checked."""
        checks = {
            "its pods would be admitted": self._pods,
            "its claim templates are valid": self._claims,
            "its address is free": self._address,
            "its node ports are in range": self._node_ports,
        }
        refusals: list[str] = []
        unchecked = []
        for what, check in checks.items():
            try:
                refusals += check()
            except (Unchecked, KubeError) as error:
                unchecked.append(f"whether {what}: {error}")
        return " ".join(refusals), tuple(unchecked)

    @property
    def _claim_templates(self) -> list[Json]:
        is_stateful = (self.identity.group, self.identity.kind) == ("apps", "StatefulSet")
        return list(self.desired["spec"].get("volumeClaimTemplates") or ()) if is_stateful else []

    def _pods(self) -> Iterator[str]:
        if (self.identity.group, self.identity.kind) not in _POD_MAKERS:
            return
        template, namespace = self.desired["spec"]["template"], self.identity.namespace
        spec = dict(template["spec"])
        claimed = [value_at(each, ("metadata", "name")) for each in self._claim_templates]
        spec["volumes"] = [
            *({"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claimed),
            *(each for each in spec.get("volumes") or () if each["name"] not in claimed),
        ]
        account = Identity("", "ServiceAccount", namespace, spec.get("serviceAccountName") or "")
        if account in self.coming and self.client.get(_ACCOUNTS.path_of(account)) is None:
            spec = with_value(
                with_value(spec, ("serviceAccountName",), None), ("serviceAccount",), None
            )
        priority = Identity(
            "scheduling.k8s.io", "PriorityClass", "", spec.get("priorityClassName", "")
        )
        if priority in self.coming:
            del spec["priorityClassName"]
        attempt = self._create(_PODS, {**template, "spec": spec})
        if not attempt.ok:
            yield f"Its pods would be refused: {attempt.reply.message}"

    def _claims(self) -> Iterator[str]:
        for template in self._claim_templates:
            attempt = self._create(_CLAIMS, template)
            if not attempt.ok and not is_over_quota(attempt):
                yield f"Its claims would be refused: {attempt.reply.message}"
            name = value_at(template, ("spec", "storageClassName"))
            if name and Identity("storage.k8s.io", "StorageClass", "", name) not in self.coming:
                in_use = value_at(self.live, ("spec", "volumeClaimTemplates")) or ()
                is_new = all(each["spec"].get("storageClassName") != name for each in in_use)
                if is_new and self.client.get(_CLASSES.path("", name)) is None:
                    yield f"There is no StorageClass {name}, so its new claims would never bind."

    def _address(self) -> Iterator[str]:
        wanted = _addresses(self.desired) - _addresses(self.live)
        if wanted and any(
            wanted & _addresses(it) for it in self.client.items(_SERVICES.collection())
        ):
            yield f"Another Service has the address {', '.join(sorted(wanted))}."

    def _node_ports(self) -> Iterator[str]:
        for port in sorted(node_ports(self.desired) - node_ports(self.live)):
            if port not in _USUAL_NODE_PORTS:
                yield f"The node port {port} is outside the usual range, 30000 to 32767."

    def _create(self, api: ApiResource, template: Json) -> Attempt:
        metadata = {
            **{key: value_at(template, ("metadata", key)) for key in ("labels", "annotations")},
            # A fixed name keeps the server's answer the same from one comparison to the next.
            "name": f"{self.identity.name[:40].rstrip('.-')}-refloat-probe",
        }
        body = {"apiVersion": "v1", "kind": api.kind, "metadata": metadata}
        return rehearse_create(
            self.client, api, self.identity, {**body, "spec": template.get("spec")}
        )


def _ports(body: Json) -> list[Json]:
    ports = value_at(body, ("spec", "ports")) if body["kind"] == "Service" else None
    return ports if isinstance(ports, list) and all(isinstance(it, dict) for it in ports) else []


def _addresses(service: Json) -> set[str]:
    if (service["apiVersion"], service["kind"]) != ("v1", "Service"):
        return set()
    spec = service["spec"]
    return {spec.get("clusterIP"), *(spec.get("clusterIPs") or ())} - {None, "", "None"}
