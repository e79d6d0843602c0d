"""Finds the served version of a kind, and brings an old document to it."""

from typing import Any

from releases.kube.discovery import ApiResource, Discovery
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Json, lasting_group

_SELECTOR = ("spec", "selector")
_METRICS = ("spec", "metrics")
# Each field of a metric in autoscaling/v2beta1, with its place since then.
_METRIC_FIELDS = {
    "metricName": ("metric", "name"),
    "metricSelector": ("metric", "selector"),
    "selector": ("metric", "selector"),
    "target": ("describedObject",),
    "targetValue": ("target", "value"),
    "averageValue": ("target", "averageValue"),
    "targetAverageValue": ("target", "averageValue"),
    "targetAverageUtilization": ("target", "averageUtilization"),
}
_TARGET_TYPES = {"averageUtilization": "Utilization", "averageValue": "AverageValue"}


def served(discovery: Discovery, api_version: str, kind: str) -> ApiResource | None:
    """The version named if it is served, else the preferred one."""
    return discovery.find(api_version, kind) or discovery.preferred(
        lasting_group(api_version, kind), kind
    )


def converted(body: Json, api_version: str) -> Json:
    if body["apiVersion"] == api_version:
        return body
    if body["apiVersion"] == "autoscaling/v2beta1" and api_version.startswith("autoscaling/v2"):
        metrics = value_at(body, _METRICS)
        if isinstance(metrics, list):
            body = with_value(body, _METRICS, [_modern_metric(each) for each in metrics])
    body = {**body, "apiVersion": api_version}
    labels = value_at(body, ("spec", "template", "metadata", "labels"))
    if api_version == "apps/v1" and labels and not value_at(body, _SELECTOR):
        # The beta versions defaulted it so.
        body = with_value(body, _SELECTOR, {"matchLabels": labels})
    if (api_version, body["kind"]) == ("networking.k8s.io/v1", "Ingress"):
        spec = _modern_ingress(body.get("spec"))
        if isinstance(spec, dict) and "backend" in spec:
            spec["defaultBackend"] = spec.pop("backend")
        body["spec"] = spec
    return body


def _modern_ingress(node: Any, key: str = "") -> Any:
    if isinstance(node, list):
        return [_modern_ingress(each, key) for each in node]
    if not isinstance(node, dict):
        return node
    if "serviceName" in node:
        port = node.get("servicePort")
        form = "name" if isinstance(port, str) else "number"
        return {"service": {"name": node["serviceName"], "port": {form: port}}}
    default = {"pathType": "ImplementationSpecific"} if key == "paths" else {}
    return default | {name: _modern_ingress(each, name) for name, each in node.items()}


def _modern_metric(metric: Any) -> Any:
    for key, source in metric.items() if isinstance(metric, dict) else ():
        if isinstance(source, dict):
            modern: Json = {}
            for name, value in source.items():
                modern = with_value(modern, _METRIC_FIELDS.get(name, (name,)), value)
            given = modern.get("target", ())
            type_ = next((it for name, it in _TARGET_TYPES.items() if name in given), "Value")
            metric = {**metric, key: with_value(modern, ("target", "type"), type_)}
    return metric
