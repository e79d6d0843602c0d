"""What follows a patch or a create: settling who owns the fields, and checking that they hold."""

from collections.abc import Callable, Collection

from recovery.execution.errors import Interrupted, StepFailed
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.steps.approved import gone, who_changed
from recovery.steps.base import ObjectStep
from releases.compare.drift import REPLICAS
from releases.compare.result import Change, Resource, Verdict
from releases.kube.client import KubeError, Write
from releases.kube.identity import Json
from releases.workloads import kinds


def compare_again(run: Run, step: ObjectStep) -> Resource:
    resource = run.comparer.resource(step.identity)
    if resource.verdict == Verdict.UNKNOWN and resource.live is None:
        # Mostly a fault that passes, so the step starts over until its time is up.
        run.forget_discovery()
        raise KubeError(resource.reason, 500)
    return resource


def settle_ownership(run: Run, step: ObjectStep, *, uid: str = "") -> None:
    """After a write that was no server-side apply, leaves the fields as one would have."""
    _settle(run, step, lambda live: run.comparer.next_ownership_write(step.identity, live), uid)


def inherit_managers(run: Run, step: ObjectStep, old: Json) -> None:
    """Owned by Helm alone, what was carried over would be dropped by its next apply."""
    if run.read(step.path) is None:
        raise Interrupted(f"The new {step.identity} was deleted as soon as it was created.")
    _settle(run, step, lambda live: run.comparer.next_inheriting_write(step.identity, live, old))
    settle_ownership(run, step)


def _settle(
    run: Run, step: ObjectStep, next_write: Callable[[Json], Write | None], uid: str = ""
) -> None:
    for _ in ticks(RETRY_SECONDS):
        live = run.read(step.path)
        if live is None or live["metadata"]["uid"] != (uid or run.notes.get("uid")):
            return
        if (write := next_write(live)) is None or run.must(write, tolerating=(404, 409)).ok:
            return
    raise StepFailed(f"The fields of {step.identity} could not be handed to their managers.")


def require_live(
    run: Run, step: ObjectStep, *, only: Collection[str] | None = None, left: Collection[str] = ()
) -> None:
    """Raises if someone has undone what the step wrote. `only`: the paths that it changed.
    `left`: those that it left to another manager."""
    if kinds.kind_of(step.identity) in kinds.RUN_TO_COMPLETION:
        # It may have removed itself, and it was waited for.
        return
    resource = compare_again(run, step)
    live = resource.live
    if live is None or ("deletionTimestamp" in live["metadata"] and only is None):
        raise Interrupted(gone(step.identity))
    if resource.verdict == Verdict.UNOWNED:
        raise Interrupted(f"{step.identity} no longer belongs to the release.")
    written = (each for each in resource.changes if _was_written(each, only))
    if undone := [it.steps for it in written if not any(_is_within(it.path, at) for at in left)]:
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
