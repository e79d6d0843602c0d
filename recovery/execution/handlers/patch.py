from recovery.execution.applying import compare_again, require_live, settle_ownership
from recovery.execution.errors import StepFailed
from recovery.execution.preconditions import require_approved
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.steps.approved import is_autoscaled
from recovery.steps.patch import Patch
from releases.compare import result
from releases.compare.context import causes_of
from releases.compare.drift import REPLICAS
from releases.compare.writes import guarded
from releases.kube.client import APPLY, Write
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Json


def carry_out(run: Run, step: Patch) -> str:
    for _ in ticks(RETRY_SECONDS):
        if _is_written(run, step, live := run.read(step.path)) or _send(run, step, live):
            break
    else:
        raise StepFailed(f"{step.identity} keeps changing, so it could not be patched.")
    run.note(written=True)
    settle_ownership(run, step, uid=step.before.uid)
    return "Patched."


def check_still_live(run: Run, step: Patch) -> None:
    require_live(run, step, only=step.changes)


def _is_written(run: Run, step: Patch, live: Json | None) -> bool:
    """After a reply was lost or a worker died. What others changed since then stays."""
    if run.notes.get("written"):
        return True
    manager = run.comparer.style.manager
    return bool(run.notes.get("sent")) and step.before.was_changed_by(manager, live)


def _send(run: Run, step: Patch, live: Json | None) -> bool:
    live = require_approved(step.before, step.identity, live)
    if (write := step.write or _rehearse_again(run, step)) is None:
        return True
    write = guarded(write, live)
    if _keeps_live_count(step, live) and value_at(write.body, REPLICAS) is not None:
        # An apply repeats the chart's count, which someone may have scaled away from.
        write.body.update(with_value(write.body, REPLICAS, value_at(live, REPLICAS)))
    run.back_up(live, keep_earlier=True, sent=True)
    reply = run.write(write)
    if reply.ok:
        return True
    run.note(sent=False)
    # A 409 with causes is a conflict with another field manager, which does not pass.
    if reply.status not in (404, 409) or causes_of(reply):
        raise StepFailed(reply.message)
    return False


def _keeps_live_count(step: Patch, live: Json) -> bool:
    if step.write is None:
        return False
    # The server would refuse the whole apply over a count that an autoscaler has taken.
    would_conflict = step.write.content_type == APPLY and not step.take_fields
    return step.scales_to is None or (would_conflict and is_autoscaled(live))


def _rehearse_again(run: Run, step: Patch) -> Write | None:
    resource = compare_again(run, step)
    if resource.verdict == result.Verdict.IN_SYNC:
        return None
    patch = (step.take_fields and resource.forced_patch) or resource.patch
    if resource.verdict == result.Verdict.UNOWNED or not patch or {*patch.kept} - {*step.kept}:
        raise StepFailed(f"{step.identity} is {resource.verdict} now. {resource.reason}")
    return patch.write
