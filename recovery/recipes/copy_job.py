"""The Job that copies one volume to another and verifies the copy."""

from recovery.recipes.volumes import size_of
from releases.kube.fields import value_at
from releases.kube.identity import Json

LABEL = "refloat/copy-of"

# Uses only what busybox has. What it prints when it fails becomes the plan's error.
SCRIPT = r"""
set -eu -o pipefail
fail() { echo "$*"; exit 1; }
fingerprint() (
  cd "$1"
  find . -exec stat -c '%N %F %u:%g %a' {} + | sort | sha256sum
  find . ! -type l -exec stat -c '%n %Y' {} + | sort | sha256sum
  find . -type f -exec stat -c '%n %h' {} + | sort | sha256sum
  find . -type f -exec sha256sum {} + | sort | sha256sum
)

# Some storage does not enforce a claim's size.
used=$(du -sk "$OLD" | cut -f1)
[ "$used" -le "$SIZE_KIB" ] ||
  fail "The new volume is too small: the data takes $used KiB, and it has $SIZE_KIB KiB."
rmdir "$NEW/lost+found" 2>/dev/null || true
[ -z "$(ls -A "$NEW")" ] || fail "The new volume is not empty, so nothing was copied to it."

cp -a "$OLD/." "$NEW/" 2>&1 | tail -n 3 || fail "Not every file could be copied."
chown "$(stat -c %u:%g "$OLD")" "$NEW"
chmod "$(stat -c %a "$OLD")" "$NEW"
touch -r "$OLD" "$NEW"
sync -f "$NEW" 2>/dev/null || sync

old=$(fingerprint "$OLD")
new=$(fingerprint "$NEW")
[ "$old" = "$new" ] ||
  fail "The copy differs from the original in content, owners, modes, links or times."
"""

# A service mesh's sidecar would keep the Job from ever completing.
_NO_SIDECAR = {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"}

_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "MKNOD"]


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
    variables = {"OLD": "/old", "NEW": "/new", "SIZE_KIB": str(int(size_of(target)) // 1024)}
    container = {
        "name": "copy",
        "image": image,
        "command": ["sh", "-c", SCRIPT],
        "env": [{"name": key, "value": value} for key, value in variables.items()],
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
