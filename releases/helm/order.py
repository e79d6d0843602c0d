"""The order in which Helm creates kinds, and deletes them."""

_INSTALL_ORDER = (
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
)
_RANKS = {kind: rank for rank, kind in enumerate(_INSTALL_ORDER)}


def install_rank(kind: str) -> int:
    """Kinds that Helm does not know, such as custom resources, come last."""
    return _RANKS.get(kind, len(_RANKS))


def uninstall_rank(kind: str) -> float:
    """The reverse, but Services go ahead of the workloads. Unlike under Helm, custom resources go
    first, while an operator of the release can still finalize them."""
    return -(_RANKS["IngressClass"] - 0.5 if kind == "Service" else install_rank(kind))
