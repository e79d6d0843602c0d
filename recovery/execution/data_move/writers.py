"""Stopping and starting the workloads that mount a claim."""

from collections.abc import Collection

import yaml

from recovery.execution.errors import StepFailed
from recovery.execution.pods import delete_pod
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.recipes.claim_users import (
    STOPPABLE,
    pods_mounting,
)
from releases.kube.client import MERGE_PATCH, Write
from releases.kube.fields import Path, leaves, value_at, with_value
from releases.kube.identity import Identity, Json
from releases.kube.managed import entries_of, owners, slot_of
from releases.workloads.pods import Pod

_MANAGER = "refloat-migrate"
_WHEN_SCALED = ("spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")


def stop(run: Run, writer: Identity) -> None:
    if (live := run.read(_path(writer))) is None:
        return
    stopped = _stopped(live)
    if writer.key not in (noted := run.notes.get("running", {})):
        run.back_up(live, keep_earlier=True)
        running: Json = {}
        for path in leaves(stopped):
            running = with_value(running, path, value_at(live, path))
        managers = [each for path in leaves(stopped) for each in owners(live, path)]
        run.note(running={**noted, writer.key: {"fields": running, "managers": managers}})
    _change(run, live, stopped)


def wait_until_unused(run: Run, namespace: str, claims: Collection[str], *, may_stop: bool) -> None:
    def obstacle() -> str:
        pods = pods_mounting(run.client, namespace, claims)
        for pod in map(Pod.of, pods):
            # Kubernetes does not delete a claim while even a finished pod names it.
            if not (pod.is_active or pod.terminating):
                delete_pod(run, pod)
        names = ", ".join(pod["metadata"]["name"] for pod in pods)
        return f"Waiting for these pods to stop: {names}." if pods else ""

    run.wait(obstacle, may_stop=may_stop)


def require_stopped(run: Run, writer: Identity) -> None:
    if (live := run.read(_path(writer))) and _differs(live, _stopped(live)):
        raise StepFailed(f"Something started {writer} again while its data was being copied.")


def start(run: Run, writer: Identity) -> None:
    """Leaves the fields with the managers that had them: Helm's next apply would conflict with
    ours. If someone else has started it, their values stay."""
    noted = run.notes.get("running", {}).get(writer.key)
    if noted is None or (live := run.read(_path(writer))) is None:
        return
    ours = {path for path in leaves(noted["fields"]) if _is_ours(live, path)}
    fields = noted["fields"]
    for path in set(leaves(fields)) - ours:
        fields = with_value(fields, path, None)
    _change(run, live, fields)
    for _ in ticks(RETRY_SECONDS):
        live = run.read(_path(writer))
        if live is None or all(each["manager"] != _MANAGER for each in entries_of(live)):
            return
        current = [each for each in entries_of(live) if each["manager"] != _MANAGER]
        entries = {slot_of(each): each for each in [*current, *noted["managers"]]}
        version = live["metadata"]["resourceVersion"]
        patch = {"metadata": {"resourceVersion": version, "managedFields": [*entries.values()]}}
        run.must(Write("PATCH", _path(writer), patch, MERGE_PATCH), tolerating=(404, 409))


def start_command(run: Run, writer: Identity) -> str:
    """For a person, when the plan may write no more. Empty if it never stopped this one."""
    if (noted := run.notes.get("running", {}).get(writer.key)) is None:
        return ""
    name = f"{writer.kind.lower()} {writer.name}"
    # As YAML, since JSON in an error is masked.
    spec = yaml.safe_dump(noted["fields"]["spec"], default_flow_style=True, width=1000).strip()
    return f"`kubectl -n {writer.namespace} patch {name} -p 'spec: {spec}'`"


def _stopped(live: Json) -> Json:
    if live["kind"] == "CronJob":
        return {"spec": {"suspend": True}}
    fields: Json = {"spec": {"replicas": 0}}
    # Otherwise the controller would delete the claims along with the pods.
    deletes_claims = value_at(live, _WHEN_SCALED) == "Delete"
    return with_value(fields, _WHEN_SCALED, "Retain") if deletes_claims else fields


def _differs(live: Json, fields: Json) -> bool:
    wanted = ((path, value_at(fields, path)) for path in leaves(fields))
    return any(value != {} and value_at(live, path) != value for path, value in wanted)


def _change(run: Run, live: Json, fields: Json) -> None:
    if _differs(live, fields):
        patch = {"metadata": {"uid": live["metadata"]["uid"]}, **fields}
        path = _path(Identity.of(live))
        run.must(Write("PATCH", path, patch, MERGE_PATCH, {"fieldManager": _MANAGER}))


def _is_ours(live: Json, path: Path) -> bool:
    """A field that nobody owns counts: the server may not be tracking this object's managers."""
    return all(each["manager"] == _MANAGER for each in owners(live, path))


def _path(writer: Identity) -> str:
    return STOPPABLE[writer.kind].path_of(writer)
