"""The Job that copies one volume to another and verifies the copy."""

from pathlib import Path

from recovery.recipes.volumes import size_of
from releases.kube.fields import value_at
from releases.kube.identity import Json

LABEL = "refloat/copy-of"

_PROGRAM = Path(__file__).with_name("copy_program.py").read_text(encoding="utf-8")

# A service mesh's sidecar would keep the Job from ever completing.
_NO_SIDECAR = {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"}

_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "MKNOD", "SETFCAP"]


def temporary_claim(name: str, target: Json) -> Json:
    """Gets the new volume. It has none of the chart's labels, so nothing else takes it for its
    own, but it has the annotations, which some provisioners read."""
    annotations = value_at(target, ("metadata", "annotations")) or {}
    theirs = {key: value for key, value in annotations.items() if "helm.sh/" not in key}
    spec = {key: value for key, value in target["spec"].items() if not key.startswith("dataSource")}
    metadata = {"name": name, "annotations": theirs}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def pod_template(name: str, old: str, target: Json, *, image: str, placement: Json) -> Json:
    """From the claim `old` to the temporary claim `name`."""
    container = {
        "name": "copy",
        "image": image,
        "command": ["python3", "-c", _PROGRAM, "/old", "/new", str(int(size_of(target)))],
        "volumeMounts": [
            {"name": "old", "mountPath": "/old", "readOnly": True},
            {"name": "new", "mountPath": "/new"},
        ],
        # Only root can keep the files' owners.
        "securityContext": {
            "runAsUser": 0,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"], "add": _CAPABILITIES},
        },
        "resources": {
            "requests": {"cpu": "100m", "memory": "128Mi"},
            "limits": {"cpu": "1", "memory": "1Gi"},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    spec = {
        **placement,
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": 1,
        "containers": [container],
        "volumes": [
            {"name": "old", "persistentVolumeClaim": {"claimName": old}},
            {"name": "new", "persistentVolumeClaim": {"claimName": name}},
        ],
    }
    return {"metadata": {"labels": {LABEL: name}, "annotations": _NO_SIDECAR}, "spec": spec}


def job(name: str, template: Json) -> Json:
    spec = {"backoffLimit": 0, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}
