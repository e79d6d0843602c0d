"""What follows a patch or a create: settling who owns the fields, and checking that they hold."""

from collections.abc import Collection

from recovery.execution.errors import Interrupted, StepFailed
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.steps import kinds
from recovery.steps.approved import gone, who_changed
from recovery.steps.base import ObjectStep
from releases.compare.drift import REPLICAS
from releases.compare.result import Change, Resource, Verdict
from releases.kube.client import APPLY, KubeError, Write
from releases.kube.identity import Json


def compare_again(run: Run, step: ObjectStep) -> Resource:
    resource = run.comparer.resource(step.identity)
    if resource.verdict == Verdict.UNKNOWN and resource.live is None:
        # Mostly a fault that passes, so the step starts over until its time is up.
        run.forget_discovery()
        raise KubeError(resource.reason, 500)
    return resource


def settle_ownership(run: Run, step: ObjectStep, *, uid: str = "") -> None:
    """After a write that was no server-side apply, leaves the fields as one would have."""
    for _ in ticks(RETRY_SECONDS):
        live = run.read(step.path)
        if live is None or live["metadata"]["uid"] != (uid or run.notes.get("uid")):
            return
        if (write := run.comparer.next_ownership_write(step.identity, live)) is None:
            return
        run.must(write, tolerating=(404, 409))
    raise StepFailed(f"The fields of {step.identity} could not be handed to Helm.")


def share_foreign_fields(run: Run, step: ObjectStep, foreign: Json) -> None:
    """Owned by Helm alone, the carried-over values would be dropped by its next apply."""
    if (live := run.read(step.path)) is None:
        raise Interrupted(f"The new {step.identity} was deleted as soon as it was created.")
    if not foreign or not run.comparer.style.server_side:
        return
    name = {key: live["metadata"][key] for key in ("name", "uid")}
    body = {
        **foreign,
        "apiVersion": live["apiVersion"],
        "kind": live["kind"],
        "metadata": {**foreign.get("metadata", {}), **name},
    }
    # A conflict means that a value's real owner, an autoscaler say, has taken it back already.
    write = Write("PATCH", step.path, body, APPLY, {"fieldManager": "refloat"})
    run.must(write, tolerating=(409,))


def require_live(run: Run, step: ObjectStep, *, only: Collection[str] | None = None) -> None:
    """Raises if someone has undone what the step wrote. `only`: the paths that it changed."""
    if kinds.kind_of(step.identity) in kinds.RUN_TO_COMPLETION:
        # It may have removed itself, and it was waited for.
        return
    resource = compare_again(run, step)
    live = resource.live
    if live is None or ("deletionTimestamp" in live["metadata"] and only is None):
        raise Interrupted(gone(step.identity))
    if resource.verdict == Verdict.UNOWNED:
        raise Interrupted(f"{step.identity} no longer belongs to the release.")
    if undone := [each.steps for each in resource.changes if _was_written(each, only)]:
        raise Interrupted(
            f"{step.identity} changed after the plan wrote it: {who_changed(live, undone)}. "
            "That change is left as it is."
        )


def _was_written(change: Change, only: Collection[str] | None) -> bool:
    # Charts leave a field empty for a controller or a hook to fill, as with a CA bundle.
    if change.steps == REPLICAS or change.target in (None, "", [], {}):
        return False
    return only is None or any(
        _is_within(change.path, path) or _is_within(path, change.path) for path in only
    )


def _is_within(path: str, ancestor: str) -> bool:
    return path == ancestor or path.startswith((f"{ancestor}.", f"{ancestor}["))
