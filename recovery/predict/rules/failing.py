"""Does a workload or another object that fails now still fail afterwards?"""

from collections.abc import Collection, Iterator

from recovery.predict.changes import Change, Fate
from recovery.predict.fixes import definition_change, possible_fix
from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.state import EndState
from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import Workload


def check(state: EndState, explained: Collection[Identity]) -> Iterator[Finding]:
    """`explained`: the workloads whose pods are already known not to start."""
    yield from _unreadable(state)
    for change in state.changes:
        name = change.identity
        if change.stays_missing:
            text = f"{name} does not exist and is abandoned, so it stays down."
            yield Finding(Rule.PODS, name, Severity.DANGER, text)
        if not (why := state.facts.failing.get(name)) or change.after is None or name in explained:
            continue
        rule = Rule.PODS if change.kind in kinds.WORKLOADS else Rule.CUSTOM_RESOURCE
        if _is_replaced(state, change):
            if rule != Rule.PODS:
                text = f"{why} Only its controller can tell whether the change fixes that."
                yield Finding(rule, name, Severity.UNCHECKED, text)
            continue
        rollout, pods = state.rollouts.get(name), state.snapshot.pods_of(name)
        if fix := possible_fix(change, pods, state.changes, state.hook_objects):
            what = "hook" if fix in state.hook_objects else "change to"
            text = f"{why} The {what} {fix} may fix that."
            yield Finding(rule, name, Severity.UNCHECKED, text)
        elif change.fate == Fate.ABANDONED:
            is_down = rollout and change.kind != kinds.JOB and not rollout.ready_now
            severity = Severity.DANGER if is_down else Severity.WARNING
            yield Finding(rule, name, severity, f"{why} It is abandoned, so it stays so.")
        else:
            text = f"{why} Nothing that is changed would fix that."
            if late := next(iter(state.later_hooks), None):
                text += (
                    f" If it waits for the hook {late}, confirm it: the plan then runs that hook."
                )
            yield Finding(rule, name, Severity.DANGER, text)


def _unreadable(state: EndState) -> Iterator[Finding]:
    for name, unread in state.snapshot.unread.items():
        if not unread.is_broken:
            continue
        why = f"{name} cannot be read. {unread.reason}"
        if fix := definition_change(state, name):
            severity, text = Severity.UNCHECKED, f"{why} The change to {fix} may fix that."
        else:
            severity, text = Severity.DANGER, f"{why} Nothing that is changed would fix that."
        yield Finding(Rule.CUSTOM_RESOURCE, name, severity, text)


def _is_replaced(state: EndState, change: Change) -> bool:
    """Whether what fails is gone afterwards."""
    old, new = change.old, change.new
    if not isinstance(old, Workload) or not isinstance(new, Workload):
        return change.changes_content
    if change.fate != Fate.PATCHED:
        return change.replaces_pods
    rollout = state.rollouts.get(change.identity)
    shrinks = old.wanted != new.wanted and (rollout is None or rollout.wanted < len(rollout.pods))
    return shrinks or not old.template.is_same_as(new.template)
