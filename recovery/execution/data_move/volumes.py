"""Keeping volumes, and moving a claim's name from one volume to another."""

from recovery.execution.errors import StepFailed
from recovery.execution.run import Run
from recovery.recipes.volumes import is_intact
from releases.compare.writes import deletion
from releases.kube.builtin import CLAIMS, STORAGE_CLASSES, VOLUMES
from releases.kube.client import MERGE_PATCH, Write
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json
from releases.snapshots.reading import read_object

_POLICY = "persistentVolumeReclaimPolicy"


def retain(run: Run, name: str) -> None:
    """From now on the volume outlives its claim."""
    volume = _read(run, name)
    if name not in (noted := run.notes.get("policies", {})):
        run.note(policies={**noted, name: volume["spec"][_POLICY]})
    if volume["spec"][_POLICY] != "Retain":
        _patch(run, volume, {_POLICY: "Retain"})


def restore_policy(run: Run, claim: Json) -> None:
    """Only once the claim is bound to it: a released volume would be destroyed."""
    name = claim["spec"].get("volumeName", "")
    if (policy := run.notes.get("policies", {}).get(name)) is None:
        return
    volume = _read(run, name)
    is_bound = value_at(volume, ("spec", "claimRef", "uid")) == claim["metadata"]["uid"]
    is_in_use = volume["status"]["phase"] == "Bound" and is_intact(claim)
    if is_bound and is_in_use and volume["spec"][_POLICY] != policy:
        _patch(run, volume, {_POLICY: policy})


def release(run: Run, claim: Json) -> None:
    """Deletes the claim, and keeps its volume."""
    metadata = claim["metadata"]
    path = CLAIMS.path(metadata["namespace"], metadata["name"])
    if volume := claim["spec"].get("volumeName"):
        retain(run, volume)
    if is_intact(claim):
        run.must(deletion(path, uid=metadata["uid"]), tolerating=(404, 409))

    def obstacle() -> str:
        live = run.read(path)
        if live is None or live["metadata"]["uid"] != metadata["uid"]:
            return ""
        blocker = ", ".join(live["metadata"].get("finalizers") or ())
        return f"The deletion of the claim {metadata['name']} is blocked by {blocker}."

    run.wait(obstacle, may_stop=False)


def reserve(run: Run, name: str, claim: str) -> None:
    """For the next claim of this name. A volume with no claimRef at all could go to anyone."""
    _patch(
        run, _read(run, name), {"claimRef": {"name": claim, "uid": None, "resourceVersion": None}}
    )


def wait_until_bound(run: Run, namespace: str, name: str, *, may_stop: bool) -> Json:
    def read() -> Json:
        if (claim := run.read(CLAIMS.path(namespace, name))) is None:
            raise StepFailed(f"Someone else deleted the claim {name} while the plan ran.")
        return claim

    def obstacle() -> str:
        if value_at(claim := read(), ("status", "phase")) == "Bound":
            return ""
        waiting = f"Waiting for the claim {name} to get its volume."
        warnings = read_object(run.client, claim).warnings_about(Identity.of(claim))
        return " ".join([waiting, *map(str, warnings[-1:])])

    run.wait(obstacle, may_stop=may_stop)
    return read()


def binds_at_once(run: Run, claim: Json) -> bool:
    name = claim["spec"].get("storageClassName")
    storage_class = run.read(STORAGE_CLASSES.path("", name)) if name else None
    return bool(value_at(storage_class, ("volumeBindingMode",)) != "WaitForFirstConsumer")


def how_to_remove(names: list[str]) -> str:
    """To delete only the object would leave the disk behind, still paid for."""
    # As YAML, since JSON in an error is masked.
    patch = f"spec: {{{_POLICY}: Delete}}"
    return f"`kubectl patch pv {' '.join(names)} -p '{patch}'`"


def _read(run: Run, name: str) -> Json:
    if (volume := run.read(VOLUMES.path("", name))) is None:
        raise StepFailed(f"The volume {name} no longer exists.")
    return volume


def _patch(run: Run, volume: Json, spec: Json) -> None:
    metadata = volume["metadata"]
    patch = {"metadata": {"uid": metadata["uid"]}, "spec": spec}
    path = VOLUMES.path("", metadata["name"])
    run.must(Write("PATCH", path, patch, MERGE_PATCH, {"fieldManager": "refloat"}))
