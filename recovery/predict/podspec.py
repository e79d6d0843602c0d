"""What a pod, or the pods of a workload, need in order to start. Pure.

A document that the cluster has not validated can have any shape, so nothing here indexes one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from recovery.steps import kinds
from releases.kube.fields import children, value_at
from releases.kube.identity import Identity, Json, group_of
from releases.kube.readiness import condition

CLAIM = ("", "PersistentVolumeClaim")
_CRON_JOB = ("batch", "CronJob")
_BY_NAME = {
    "serviceAccount": kinds.SERVICE_ACCOUNT,
    "serviceAccountName": kinds.SERVICE_ACCOUNT,
    "priorityClassName": ("scheduling.k8s.io", "PriorityClass"),
    "runtimeClassName": ("node.k8s.io", "RuntimeClass"),
}


@dataclass(frozen=True)
class Reference:
    identity: Identity
    # Empty if the pod takes the whole object.
    key: str = ""
    # The pod starts without it.
    optional: bool = False


def items(node: Any, *path: str) -> list[Any]:
    return list(children(value_at(node, path)).values())


def mapping(node: Any, *path: str) -> Json:
    found = value_at(node, path)
    return found if isinstance(found, dict) else {}


def template_of(obj: Json | None) -> Json:
    """Empty for a kind that has no pods. A Pod is its own template."""
    kind = obj and (group_of(obj["apiVersion"]), obj["kind"])
    if kind == kinds.POD:
        return {"metadata": {"labels": labels_of(obj)}, "spec": mapping(obj, "spec")}
    if kind == _CRON_JOB:
        return mapping(obj, "spec", "jobTemplate", "spec", "template")
    return mapping(obj, "spec", "template") if kind in kinds.WORKLOADS else {}


def labels_of(obj: Json | None) -> Json:
    return mapping(obj, "metadata", "labels")


def label_pairs(labels: Json) -> frozenset[tuple[str, str]]:
    return frozenset((key, str(value)) for key, value in labels.items())


def containers_of(template: Json) -> list[Any]:
    return items(template, "spec", "initContainers") + items(template, "spec", "containers")


def images_of(template: Json) -> list[str]:
    return [str(value_at(each, ("image",))) for each in containers_of(template)]


def pull_secrets_of(template: Json) -> frozenset[str]:
    return frozenset(
        str(value_at(each, ("name",))) for each in items(template, "spec", "imagePullSecrets")
    )


def claims_of(template: Json) -> dict[str, str]:
    """Claim names by volume name."""
    return {
        str(value_at(volume, ("name",))): str(name)
        for volume in items(template, "spec", "volumes")
        if (name := value_at(volume, ("persistentVolumeClaim", "claimName")))
    }


def claim_templates_of(workload: Json | None) -> list[str]:
    templates = items(workload, "spec", "volumeClaimTemplates")
    return [str(value_at(each, ("metadata", "name"))) for each in templates]


def mounts_of(template: Json) -> dict[str, str]:
    """Volume names by mount path."""
    return {
        str(value_at(mount, ("mountPath",))): str(value_at(mount, ("name",)))
        for container in containers_of(template)
        for mount in items(container, "volumeMounts")
    }


def admission_references(template: Json, namespace: str) -> dict[str, Identity]:
    """The objects that the API server itself looks up, by the field that names them."""
    return {
        field: Identity(group, kind, "" if group else namespace, str(name))
        for field, (group, kind) in _BY_NAME.items()
        if (name := value_at(template, ("spec", field))) and name != "default"
    }


def references_of(workload: Json | None, namespace: str) -> list[Reference]:
    template = template_of(workload)
    found = [Reference(each) for each in admission_references(template, namespace).values()]
    found += [
        Reference(Identity(*CLAIM, namespace, claim))
        for volume, claim in claims_of(template).items()
        if volume not in claim_templates_of(workload)
    ]
    found += [
        Reference(Identity(*kinds.SECRET, namespace, name), optional=True)
        for name in sorted(pull_secrets_of(template))
    ]
    for kind, source in _sources(template):
        if name := source.get("name") or source.get("secretName"):
            keys = [value_at(each, ("key",)) for each in items(source, "items") or [source]]
            identity = Identity(*kind, namespace, str(name))
            optional = bool(source.get("optional"))
            found += [Reference(identity, str(key or ""), optional) for key in keys]
    return list(dict.fromkeys(found))


def _sources(template: Json) -> Iterator[tuple[kinds.Kind, Json]]:
    mounted = set(mounts_of(template).values())
    for kind, word in ((kinds.CONFIG_MAP, "configMap"), (kinds.SECRET, "secret")):
        for volume in items(template, "spec", "volumes"):
            # The kubelet sets up no volume that nothing mounts.
            if str(value_at(volume, ("name",))) in mounted:
                for each in (volume, *items(volume, "projected", "sources")):
                    yield kind, mapping(each, word)
        for container in containers_of(template):
            for each in items(container, "envFrom"):
                yield kind, mapping(each, f"{word}Ref")
            for each in items(container, "env"):
                yield kind, mapping(each, "valueFrom", f"{word}KeyRef")


def keys_of(obj: Json) -> set[str]:
    """Of a ConfigMap or a Secret."""
    return {key for part in ("data", "binaryData", "stringData") for key in mapping(obj, part)}


def name_of(obj: Json) -> str:
    return str(obj["metadata"]["name"])


def is_ready(pod: Json) -> bool:
    return condition(pod, "Ready").get("status") == "True"


def is_active(pod: Json) -> bool:
    finished = value_at(pod, ("status", "phase")) in ("Succeeded", "Failed")
    return not finished and "deletionTimestamp" not in pod["metadata"]


def workload_of(pod: Json) -> Identity:
    """The pod itself if nothing controls it."""
    metadata = pod["metadata"]
    owner = next((it for it in metadata.get("ownerReferences") or () if it.get("controller")), None)
    if owner is None:
        return Identity(*kinds.POD, metadata["namespace"], metadata["name"])
    kind, name = (group_of(owner["apiVersion"]), owner["kind"]), owner["name"]
    suffix = f"-{labels_of(pod).get('pod-template-hash')}"
    if kind == ("apps", "ReplicaSet") and name.endswith(suffix):
        kind, name = kinds.DEPLOYMENT, name.removesuffix(suffix)
    return Identity(*kind, metadata["namespace"], name)
