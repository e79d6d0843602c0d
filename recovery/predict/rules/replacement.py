"""Is anything removed that still works, while its successor is missing or something needs it?"""

from collections.abc import Collection, Iterator

from recovery.predict.changes import Change, Fate
from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.room import pruned_first
from recovery.predict.state import EndState
from releases.kube.fields import leaves, value_at
from releases.kube.identity import Identity, Json
from releases.workloads.kinds import ROLLING


def missing_successors(state: EndState, blocked: Collection[Identity]) -> Iterator[Finding]:
    """`blocked`: the workloads whose pods will not all be ready."""
    for old in state.changes:
        rollout = state.rollouts.get(old.identity)
        if old.fate != Fate.DELETED or (rollout and not rollout.ready_now):
            continue
        for new in state.changes:
            if not _could_replace(new, old):
                continue
            if new.fate == Fate.ABANDONED and new.after is None:
                why = "is not created"
            elif new.identity in blocked and not _is_pruned_after(state, old, new):
                why = "will not be ready"
            else:
                continue
            text = (
                f"{old.identity} is in use and is deleted, while {new.identity}, which may be "
                f"meant to replace it, {why}. Abandon {old.identity} to keep it."
            )
            yield Finding(Rule.REPLACEMENT, old.identity, Severity.DANGER, text)
            break


def broken_references(state: EndState, blocked: Collection[Identity]) -> Iterator[Finding]:
    """Pods that run now would fail at their next restart. The pods rule covers new ones."""
    deleted = [each.identity for each in state.changes if each.fate == Fate.DELETED]
    for user in state.changes:
        rollout = state.rollouts.get(user.identity)
        # A Job that has finished, or a workload that is scaled to 0, needs nothing now.
        if user.after is None or user.identity in blocked or (rollout and not rollout.wanted):
            continue
        references = user.template_after.needs
        for reference in references:
            used = state.by_identity.get(reference.identity)
            if used is None or used.old is None or not used.is_written:
                continue
            after = state.after(used.identity)
            severity = Severity.WARNING if reference.optional else Severity.DANGER
            if after is None:
                text = f"{used.identity} is deleted, but {user.identity} still uses it."
            elif reference.key in used.old.keys - after.keys:
                text = (
                    f"{used.identity} loses the key {reference.key}, which {user.identity} still "
                    "uses."
                )
            else:
                continue
            yield Finding(Rule.REPLACEMENT, used.identity, severity, text)
        if user.fate == Fate.ABANDONED and user.target and deleted:
            left = _names_in(user.after) - _names_in(user.target)
            left -= {each.identity.name for each in references}
            for gone in deleted:
                if gone.name in left and gone.namespace in ("", user.identity.namespace):
                    text = f"{gone} is deleted, but the abandoned {user.identity} still names it."
                    yield Finding(Rule.REPLACEMENT, gone, Severity.DANGER, text)


def _is_pruned_after(state: EndState, old: Change, new: Change) -> bool:
    """Then the wait for the new pods fails the plan, and the old ones stay."""
    starts_pods = new.fate in (Fate.CREATED, Fate.RECREATED)
    return state.waits_before_pruning and starts_pods and old.identity not in pruned_first(state)


def _could_replace(new: Change, old: Change) -> bool:
    alike = new.kind == old.kind or (new.kind in ROLLING and old.kind in ROLLING)
    # Two objects that were in one revision together do not replace each other.
    together = new.last_good is not None and old.last_good is not None
    same_place = new.identity.namespace == old.identity.namespace
    return alike and same_place and not together and new.target is not None and not new.unread


def _names_in(obj: Json) -> set[str]:
    """What it refers to, as a binding does to its Role or an Ingress to its Service."""
    return {
        str(value_at(obj, path))
        for path in leaves(obj)
        if path[0] not in ("metadata", "status") and path[:2] != ("spec", "template")
        if str(path[-1]).lower().endswith("name")
    }
