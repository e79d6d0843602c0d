"""A hook schedule as offers and as steps. Pure."""

from collections.abc import Collection, Sequence

from access.refusals import BadInput
from recovery.choices.available import HookOffer
from recovery.planning.hooks import BEFORE_CREATION, ON_SUCCESS, HookObject, Schedule
from recovery.steps.approved import ApprovedState
from recovery.steps.await_hook import AwaitHook
from recovery.steps.base import StepSpec
from recovery.steps.clean_up_hook import CleanUpHook
from recovery.steps.delete_leftover import DeleteLeftover
from recovery.steps.run_hook import RunHook
from recovery.steps.skip_hook import SkipHook
from releases.kube.identity import Json


def hook_offers(schedule: Schedule) -> tuple[HookOffer, ...]:
    leftovers = [
        HookOffer(each.leftover_name, each.hook.kind, "leftover", _leftover_step(each).description)
        for each in schedule.leftovers
    ]
    runs = [
        HookOffer(each.name, each.hook.kind, each.event, _run_text(each))
        for each in (*schedule.pre, *schedule.post)
        if not each.spent
    ]
    return (*leftovers, *runs)


def require_runnable(schedule: Schedule, skipped: Collection[str]) -> None:
    problems = []
    for each in (*schedule.pre, *schedule.post):
        if each.name in skipped:
            continue
        if each.problem:
            problems.append(
                f"The hook {each.name} cannot run. {each.problem} Fix that, or skip it."
            )
        elif each.blocks_next_run and each.leftover_name in skipped:
            problems.append(f"The hook {each.name} cannot run until its leftover is deleted.")
    if problems:
        raise BadInput(" ".join(problems))


def leftover_steps(schedule: Schedule, skipped: Collection[str]) -> list[StepSpec]:
    return [_leftover_step(each, each.leftover_name in skipped) for each in schedule.leftovers]


def event_steps(hooks: Sequence[HookObject], skipped: Collection[str]) -> list[StepSpec]:
    """As in Helm, `hook-succeeded` deletes only once every hook of the event has succeeded."""
    runs = [
        SkipHook(hook=each.index, event=each.event, name=_name(each))
        if each.name in skipped
        else _run_step(each)
        for each in hooks
        if not each.spent
    ]
    clean_ups = [
        CleanUpHook(**_location(each), uid=_uid(each) if each.spent else "")
        for each in reversed(hooks)
        if ON_SUCCESS in each.policies and each.name not in skipped and not each.is_protected
    ]
    return [*runs, *clean_ups]


def _leftover_step(each: HookObject, skipped: bool = False) -> StepSpec:
    return DeleteLeftover(**_location(each), before=ApprovedState(uid=_uid(each)), skipped=skipped)


def _run_step(each: HookObject) -> StepSpec:
    if each.underway:
        return AwaitHook(**_location(each), hook=each.index, event=each.event, uid=_uid(each))
    return RunHook(
        **_location(each),
        hook=each.index,
        event=each.event,
        manifest=each.body,
        exists=each.live is not None,
        delete_before=BEFORE_CREATION in each.policies,
        delete_on_failure="hook-failed" in each.policies,
    )


def _run_text(each: HookObject) -> str:
    if each.problem:
        return f"The {each.event} hook {_name(each)} cannot run, so skip it. {each.problem}"
    return _run_step(each).description


def _name(each: HookObject) -> str:
    return str(each.identity or f"{each.hook.kind} {each.name}")


def _location(each: HookObject) -> Json:
    return {"identity": each.identity, "api": each.api}


def _uid(each: HookObject) -> str:
    assert each.live is not None
    return str(each.live["metadata"]["uid"])
