"""Kinds that every cluster serves at the same path, so they need no discovery."""

from releases.kube.discovery import ApiResource
from releases.kube.identity import group_of

PODS = ApiResource("v1", "Pod", "pods")
CLAIMS = ApiResource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
ENDPOINTS = ApiResource("v1", "Endpoints", "endpoints")
EVENTS = ApiResource("v1", "Event", "events")
SECRETS = ApiResource("v1", "Secret", "secrets")
CONFIG_MAPS = ApiResource("v1", "ConfigMap", "configmaps")
QUOTAS = ApiResource("v1", "ResourceQuota", "resourcequotas")
REPLICA_SETS = ApiResource("apps/v1", "ReplicaSet", "replicasets")
CONTROLLER_REVISIONS = ApiResource("apps/v1", "ControllerRevision", "controllerrevisions")
SLICES = ApiResource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
JOBS = ApiResource("batch/v1", "Job", "jobs")
NAMESPACES = ApiResource("v1", "Namespace", "namespaces", namespaced=False)
NODES = ApiResource("v1", "Node", "nodes", namespaced=False)
VOLUMES = ApiResource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
STORAGE_CLASSES = ApiResource(
    "storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False
)

# By API group and kind.
BUILT_IN = {
    (group_of(each.api_version), each.kind): each
    for each in (
        *(PODS, CLAIMS, SECRETS, CONFIG_MAPS, REPLICA_SETS, SLICES),
        *(NODES, VOLUMES, STORAGE_CLASSES),
        ApiResource("v1", "Service", "services"),
        ApiResource("v1", "ServiceAccount", "serviceaccounts"),
        ApiResource("apps/v1", "Deployment", "deployments"),
        ApiResource("apps/v1", "StatefulSet", "statefulsets"),
        ApiResource("apps/v1", "DaemonSet", "daemonsets"),
        JOBS,
    )
}
