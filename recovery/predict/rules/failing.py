"""Does a workload or a custom resource that fails now still fail afterwards?"""

from collections.abc import Collection, Iterator

from recovery.predict.changes import Change, Fate
from recovery.predict.fixes import possible_fix
from recovery.predict.podspec import template_of
from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.state import EndState
from recovery.steps import kinds
from releases.kube.fields import differences, value_at
from releases.kube.identity import Identity


def check(state: EndState, explained: Collection[Identity]) -> Iterator[Finding]:
    """`explained`: the workloads whose pods are already known not to start."""
    for change in state.changes:
        name, after = change.identity, change.after
        if change.stays_missing:
            text = f"{name} does not exist and is abandoned, so it stays down."
            yield Finding(Rule.PODS, name, Severity.DANGER, text)
        if not (why := state.facts.failing.get(name)) or after is None or name in explained:
            continue
        rule = Rule.CUSTOM_RESOURCE if kinds.is_custom(name) else Rule.PODS
        if _is_replaced(state, change):
            if kinds.is_custom(name):
                text = f"{why} Only its operator can tell whether the change fixes that."
                yield Finding(rule, name, Severity.UNCHECKED, text)
            continue
        rollout = state.rollouts.get(name)
        if fix := possible_fix(change, rollout.pods if rollout else (), state.changes, state.hooks):
            text = f"{why} The change to {fix} may fix that."
            yield Finding(rule, name, Severity.UNCHECKED, text)
        elif change.fate == Fate.ABANDONED:
            is_down = rollout and change.kind != kinds.JOB and not rollout.ready_now
            severity = Severity.DANGER if is_down else Severity.WARNING
            yield Finding(rule, name, severity, f"{why} It is abandoned, so it stays so.")
        else:
            yield Finding(
                rule, name, Severity.DANGER, f"{why} Nothing that is changed would fix that."
            )


def _is_replaced(state: EndState, change: Change) -> bool:
    """Whether what fails is gone afterwards."""
    if kinds.is_custom(change.identity):
        return change.changes_content
    if change.fate != Fate.PATCHED:
        return change.replaces_pods
    scaled = value_at(change.before, ("spec", "replicas")) != value_at(
        change.after, ("spec", "replicas")
    )
    rollout = state.rollouts.get(change.identity)
    changed = any(differences(template_of(change.before), template_of(change.after)))
    return changed or (scaled and (rollout is None or rollout.wanted < len(rollout.pods)))
