"""The smallest valid form of each kind that the cases and the demo are made of."""

from typing import Any

from refloat.sandbox.api import Object


def named(api_version: str, kind: str, name: str, /, **fields: Any) -> Object:
    metadata = {"name": name, **fields.pop("metadata", {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def config_map(name: str, /, **data: Any) -> Object:
    return named("v1", "ConfigMap", name, **({"data": data} if data else {}))


def secret(name: str, /, **values: Any) -> Object:
    return named("v1", "Secret", name, stringData=values)


def service(name: str, port: int = 80, **spec: Any) -> Object:
    defaults = {"selector": {"app": name}, "ports": [{"port": port}]}
    return named("v1", "Service", name, spec=defaults | spec)


def claim_spec(size: str, **spec: Any) -> Object:
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}, **spec}


def claim(name: str, size: str, *, labels: Object | None = None, **spec: Any) -> Object:
    metadata = {"labels": labels} if labels else {}
    return named(
        "v1", "PersistentVolumeClaim", name, metadata=metadata, spec=claim_spec(size, **spec)
    )


def pod_spec(name: str, tag: str, container: Object | None = None, **spec: Any) -> Object:
    main = {"name": name, "image": f"example.invalid/{name}:{tag}", **(container or {})}
    return {"containers": [main], **spec}


def workload(
    kind: str,
    name: str,
    tag: str = "1",
    *,
    label: str = "app",
    container: Object | None = None,
    pod: Object | None = None,
    **spec: Any,
) -> Object:
    """It selects its pods by `label: name`."""
    template = {
        "metadata": {"labels": {label: name}},
        "spec": pod_spec(name, tag, container, **(pod or {})),
    }
    selector = {"matchLabels": {label: name}}
    return named("apps/v1", kind, name, spec={**spec, "selector": selector, "template": template})


def deployment(name: str, tag: str = "1", **options: Any) -> Object:
    return workload("Deployment", name, tag, **options)


def stateful_set(name: str, tag: str = "1", **options: Any) -> Object:
    return workload("StatefulSet", name, tag, **{"replicas": 2, "serviceName": name, **options})


def job(name: str, tag: str) -> Object:
    template = {"spec": pod_spec(name, tag, restartPolicy="Never")}
    return named("batch/v1", "Job", name, spec={"template": template})


def hook(name: str, tag: str, event: str, *, delete_policy: str = "") -> Object:
    """A hook Job that gets one try."""
    made = job(name, tag)
    made["spec"]["backoffLimit"] = 0
    made["metadata"]["annotations"] = {"helm.sh/hook": event}
    if delete_policy:
        made["metadata"]["annotations"]["helm.sh/hook-delete-policy"] = delete_policy
    return made


def definition(kind: str, group: str, **properties: Object) -> Object:
    """A namespaced custom kind whose spec has these properties."""
    plural = f"{kind.lower()}s"
    spec = {"type": "object", "properties": properties}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return named(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        f"{plural}.{group}",
        spec={
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    )
