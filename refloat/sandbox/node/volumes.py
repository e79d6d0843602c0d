"""The storage driver: provisions, grows and destroys volumes."""

from refloat.sandbox.api import Api, ApiError, Object
from refloat.sandbox.node.registration import CLASSES, DRIVER

VOLUMES = "/api/v1/persistentvolumes"


def advance_claim(api: Api, claim: Object) -> float | None:
    """Returns the seconds after which to look again, if the claim's class does not exist yet."""
    if "deletionTimestamp" in claim["metadata"]:
        return None
    if claim["status"].get("phase") == "Bound":
        _grow(api, claim)
        return None
    return None if provision(api, claim, consumed=False) else 2


def provision(api: Api, claim: Object, *, consumed: bool) -> bool:
    """Creates the claim's volume if its class would. False if there is no such class."""
    spec, metadata = claim["spec"], claim["metadata"]
    if spec.get("volumeName") or not spec.get("storageClassName"):
        return True
    storage_class = api.find(f"{CLASSES}/{spec['storageClassName']}")
    if not storage_class:
        return False
    if storage_class["provisioner"] == "kubernetes.io/no-provisioner":
        return True
    if storage_class["volumeBindingMode"] == "WaitForFirstConsumer" and not consumed:
        return True
    name = _volume_name(claim)
    volume = {
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER}},
        "spec": {
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
            "csi": {"driver": DRIVER, "volumeHandle": name},
            "claimRef": {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                **{key: metadata[key] for key in ("namespace", "name", "uid")},
            },
        },
    }
    try:
        api.request("POST", VOLUMES, volume)
    except ApiError as error:
        if error.status != 409:
            raise
    return True


def advance_volume(api: Api, volume: Object) -> None:
    metadata, spec = volume["metadata"], volume["spec"]
    if (
        volume["status"].get("phase") == "Released"
        and spec["persistentVolumeReclaimPolicy"] == "Delete"
        and spec.get("csi", {}).get("driver") == DRIVER
        and "deletionTimestamp" not in metadata
    ):
        options = {"preconditions": {"uid": metadata["uid"]}}
        api.request("DELETE", f"{VOLUMES}/{metadata['name']}", options)


def _volume_name(claim: Object) -> str:
    return f"pvc-{claim['metadata']['uid']}"


def _grow(api: Api, claim: Object) -> None:
    size = {"storage": claim["spec"]["resources"]["requests"]["storage"]}
    name = _volume_name(claim)
    if claim["spec"]["volumeName"] != name or claim["status"].get("capacity") == size:
        return
    metadata = claim["metadata"]
    path = f"/api/v1/namespaces/{metadata['namespace']}/persistentvolumeclaims/{metadata['name']}"
    api.request("PATCH", f"{VOLUMES}/{name}", {"spec": {"capacity": size}})
    api.request("PATCH", f"{path}/status", {"status": {"capacity": size}})
