"""Kinds that every cluster serves at the same path, so they need no discovery."""

from releases.kube.discovery import ApiResource

PODS = ApiResource("v1", "Pod", "pods")
CLAIMS = ApiResource("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
ENDPOINTS = ApiResource("v1", "Endpoints", "endpoints")
EVENTS = ApiResource("v1", "Event", "events")
REPLICA_SETS = ApiResource("apps/v1", "ReplicaSet", "replicasets")
CONTROLLER_REVISIONS = ApiResource("apps/v1", "ControllerRevision", "controllerrevisions")
VOLUMES = ApiResource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
CLASSES = ApiResource("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)
JOBS = ApiResource("batch/v1", "Job", "jobs")
