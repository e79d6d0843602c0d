"""What deleting a kind of resource means. A dry-run cannot tell that, so it is listed."""

from releases.kube.fields import value_at
from releases.kube.identity import Json, group_of
from releases.workloads.kinds import DEFINITION, STATEFUL_SET
from releases.workloads.readiness import condition

# Never deleted, whatever the propagation policy.
DESTROYS = {
    ("", "PersistentVolumeClaim"): "deleting a claim can destroy its volume",
    ("", "PersistentVolume"): "deleting a volume can destroy its data",
    ("", "Namespace"): "deleting a namespace deletes everything in it",
    DEFINITION: "deleting a CRD deletes every object of its kind",
}


def loss_from_deleting(obj: Json) -> str:
    """The data that would go with this object, as a clause; empty if none would."""
    kind = (group_of(obj["apiVersion"]), obj["kind"])
    retention = ("spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted")
    if kind == STATEFUL_SET and value_at(obj, retention) == "Delete":
        return "under `whenDeleted: Delete` its volumes would go with it"
    return DESTROYS.get(kind, "")


def keep_reason(obj: Json) -> str:
    """Why this object, live or as rendered, is never pruned; empty if it may be."""
    if loss := loss_from_deleting(obj):
        return f"Refloat never deletes it: {loss}."
    policy = value_at(obj, ("metadata", "annotations", "helm.sh/resource-policy"))
    if str(policy).strip().lower() == "keep":
        return "It is marked `helm.sh/resource-policy: keep`."
    return ""


def job_is_active(job: Json) -> bool:
    """A suspended Job without pods is not: nothing of it runs."""
    ended = any(condition(job, end).get("status") == "True" for end in ("Complete", "Failed"))
    has_pods = bool((job.get("status") or {}).get("active"))
    return has_pods or not (ended or job["spec"].get("suspend"))
