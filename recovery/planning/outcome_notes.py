"""What the prediction adds to the impact: its findings, and every pod that is deleted. Pure."""

from collections.abc import Collection, Iterator, Sequence

from recovery.choices.choices import Choices
from recovery.planning.restarting import changed_config, config_read_by, restart_refusal
from recovery.predict.changes import Fate
from recovery.predict.result import Finding, Rule, Severity
from recovery.predict.room import pruned_first
from recovery.predict.state import EndState
from recovery.recipes.recipe import Topic
from releases.compare.result import Comparison
from releases.kube.identity import Identity
from releases.workloads.pods import Pod

_MOST_PODS_NAMED = 50
_TOPICS = {Rule.DATA: Topic.DATA, Rule.CREDENTIAL: Topic.DATA, Rule.TRAFFIC: Topic.DOWNTIME}


def finding_notes(findings: Sequence[Finding]) -> Iterator[tuple[Topic, str]]:
    for each in findings:
        if each.severity == Severity.UNCHECKED:
            yield Topic.UNCHECKED, each.evidence
        elif each.rule != Rule.NEXT_UPGRADE:
            yield _TOPICS.get(each.rule, Topic.WARNINGS), each.evidence


def pod_notes(state: EndState, retired: Collection[Identity]) -> Iterator[tuple[Topic, str]]:
    """`retired`: the Deployments whose old ReplicaSets are removed."""
    for name, rollout in state.rollouts.items():
        stuck = rollout.stuck
        others = [
            pod
            for pod in (rollout.outdated if name in retired else rollout.stopped)
            if pod not in stuck
        ]
        if stuck:
            text = f"Refloat deletes the stuck {_pods(stuck)}, which {name} would never replace."
            yield Topic.RESTARTS, text
        if others:
            fate = (
                "Deleted"
                if rollout.change.fate == Fate.DELETED or not rollout.new_pods
                else "Replaced"
            )
            yield Topic.RESTARTS, f"{fate}: the {_pods(others)} of {name}."
        if stranded := rollout.stranded_to_delete:
            yield (
                Topic.RESTARTS,
                f"Deleted on a node that is down: the {_pods(stranded)} of {name}.",
            )
    for name, why in pruned_first(state).items():
        if why:
            yield Topic.DOWNTIME, f"{name} is deleted before the new pods are ready: {why}."


def old_config_notes(
    state: EndState, comparison: Comparison, choices: Choices
) -> list[tuple[str, bool]]:
    """Which pods outlive a change to their config. True where that undoes the plan's point, as
    after an edit, or where not even a mounted file would follow."""
    changed, notes = changed_config(comparison, choices), []
    for workload in comparison.resources if changed else ():
        name, rollout = workload.identity, state.rollouts.get(workload.identity)
        if not (rollout and rollout.kept and (read := config_read_by(workload, changed))):
            continue
        names = " and ".join(str(each.identity) for each in read)
        text = f"The {_pods(rollout.kept)} of {name} may keep the old {names} until restarted"
        text += ", if that changes." if all(each.blind for each in read) else "."
        if workload.key not in choices.restart and not restart_refusal(workload, choices):
            text += f" A plan can do that: choose to restart {name.kind}/{name.name}."
        lasts = (comparison.target.is_edited(it.document) or choices.replacement(it) for it in read)
        notes.append((text, any(lasts)))
    return notes


def _pods(pods: Sequence[Pod]) -> str:
    names = ", ".join(pod.name for pod in pods[:_MOST_PODS_NAMED])
    more = f" and {len(pods) - _MOST_PODS_NAMED} more" * (len(pods) > _MOST_PODS_NAMED)
    return f"pod{'s' * (len(pods) > 1)} {names}{more}"
