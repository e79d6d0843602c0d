"""A live object without what the server and its controllers assign. Pure."""

from releases.kube.fields import value_at, with_value
from releases.kube.identity import Json

_SERVER_METADATA = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "selfLink",
    "managedFields",
)

# Controllers and kubectl keep these about one particular object.
BOOKKEEPING = {
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/last-applied-configuration",
    "batch.kubernetes.io/job-tracking",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
    "controller-uid",
    "job-name",
}

_LABELS = ("metadata", "labels")
_ANNOTATIONS = ("metadata", "annotations")
_TEMPLATE = ("spec", "template")
_REPLICAS = ("spec", "replicas")


def restorable(live: Json) -> Json:
    """The object without what the server assigns, so that it can be created again."""
    body = with_value(live, ("status",), None)
    for name in _SERVER_METADATA:
        body = with_value(body, ("metadata", name), None)
    if (live["apiVersion"], live["kind"]) == ("batch/v1", "Job") and not value_at(
        live, ("spec", "manualSelector")
    ):
        body = with_value(body, ("spec", "selector"), None)
        for labels in (_LABELS, (*_TEMPLATE, *_LABELS)):
            for key in BOOKKEEPING:
                body = with_value(body, (*labels, key), None)
    restored: Json = body
    return restored


def stable_state(live: Json, *rendered: Json | None) -> Json:
    """The object without what controllers change by themselves: its status, its replicas, and the
    annotations that no document of the chart has. No step overwrites or drops those."""
    body = with_value(restorable(live), _REPLICAS, None)
    ours = {key for each in rendered if each for key in _annotations(each)}
    annotations = {key: value_at(live, (*_ANNOTATIONS, key)) for key in ours}
    steady: Json = with_value(body, _ANNOTATIONS, annotations)
    return steady


def _annotations(obj: Json) -> Json:
    found = value_at(obj, _ANNOTATIONS)
    return found if isinstance(found, dict) else {}
