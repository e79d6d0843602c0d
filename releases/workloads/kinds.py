"""The kinds of object that Refloat knows by name."""

from releases.kube.identity import Identity, Json, group_of

# API group and kind.
Kind = tuple[str, str]

RBAC = "rbac.authorization.k8s.io"

DEPLOYMENT = ("apps", "Deployment")
STATEFUL_SET = ("apps", "StatefulSet")
DAEMON_SET = ("apps", "DaemonSet")
REPLICA_SET = ("apps", "ReplicaSet")
JOB = ("batch", "Job")
CRON_JOB = ("batch", "CronJob")
POD = ("", "Pod")
SERVICE = ("", "Service")
SLICE = ("discovery.k8s.io", "EndpointSlice")
CLAIM = ("", "PersistentVolumeClaim")
VOLUME = ("", "PersistentVolume")
STORAGE_CLASS = ("storage.k8s.io", "StorageClass")
QUOTA = ("", "ResourceQuota")
NODE = ("", "Node")
SECRET = ("", "Secret")
CONFIG_MAP = ("", "ConfigMap")
SERVICE_ACCOUNT = ("", "ServiceAccount")
DEFINITION = ("apiextensions.k8s.io", "CustomResourceDefinition")
API_SERVICE = ("apiregistration.k8s.io", "APIService")

BINDINGS = ((RBAC, "RoleBinding"), (RBAC, "ClusterRoleBinding"))
ROLLING = (DEPLOYMENT, STATEFUL_SET, DAEMON_SET)
BARE_POD_KINDS = (POD, REPLICA_SET, ("", "ReplicationController"))
RUN_TO_COMPLETION = (JOB, POD)
WORKLOADS = (*ROLLING, JOB, *BARE_POD_KINDS)
# The built-in kinds whose state, and not just their existence, says whether a release works.
WITH_STATUS = (*ROLLING, SERVICE, SLICE, CLAIM, API_SERVICE)

# Other groups under k8s.io, such as volume snapshots and gateways, are custom resources.
_BUILT_IN_GROUPS = {"", "apps", "autoscaling", "batch", "policy", RBAC} | {
    f"{name}.k8s.io"
    for name in (
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "certificates",
        "coordination",
        "discovery",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "resource",
        "scheduling",
        "storage",
    )
}


def kind_of(identity: Identity) -> Kind:
    return identity.group, identity.kind


def kind_in(obj: Json) -> Kind:
    return group_of(str(obj.get("apiVersion"))), str(obj.get("kind"))


def is_custom(identity: Identity) -> bool:
    return identity.group not in _BUILT_IN_GROUPS


def has_status(identity: Identity) -> bool:
    return kind_of(identity) in WITH_STATUS or is_custom(identity)
