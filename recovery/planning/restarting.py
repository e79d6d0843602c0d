"""Changed config reaches a pod only when that starts again. Pure."""

from collections.abc import Collection, Iterator, Sequence

from recovery.choices.available import Offer, RestartOffer
from recovery.choices.choices import Choices
from recovery.goals.goal import Goal
from recovery.recipes.rollout import rolls
from recovery.steps.actions import Action
from recovery.steps.base import StepSpec
from recovery.steps.restart import Restart
from recovery.steps.wait import Wait
from releases.compare.objects import essence
from releases.compare.result import Comparison, Resource
from releases.kube.fields import value_at
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.templates import PodTemplate

_CONFIG = (kinds.CONFIG_MAP, kinds.SECRET)
# Only the kubelet reads these, at each pull.
_PULL_SECRETS = ("kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg")

ChangedConfig = dict[Identity, tuple[Resource, set[str]]]


def restart_offers(
    goal: Goal, comparison: Comparison, offers: dict[str, Offer]
) -> tuple[RestartOffer, ...]:
    """As if every resource took its recommended action."""
    if goal.removes_release or not goal.writes_revision:
        return ()
    usual = Choices({key: it.recommended for key, it in offers.items() if it.recommended})
    changed = changed_config(comparison, usual)
    return tuple(
        RestartOffer(
            each.identity,
            tuple(it.identity for it in config_read_by(each, changed)),
            is_restarted_by_default(goal, each, changed, usual),
            _why_no_restart(usual.after(each) or each.live),
        )
        for each in comparison.resources
        if each.live and each.desired and kinds.kind_of(each.identity) in kinds.ROLLING
    )


def changed_config(comparison: Comparison, choices: Choices) -> ChangedConfig:
    """Each ConfigMap and Secret whose data the plan changes, with the keys that it changes."""
    changed = {}
    for each in comparison.resources:
        is_config = kinds.kind_of(each.identity) in _CONFIG
        # What a missing one held is unknown, unless a person is changing it now.
        is_known = each.live or comparison.target.is_edited(each.document)
        if is_config and is_known and (after := choices.after(each)):
            old, new = _data(each.live), _data(after)
            keys = {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}
            if keys and after.get("type") not in _PULL_SECRETS:
                changed[each.identity] = (each, keys)
    return changed


def config_read_by(workload: Resource, changed: ChangedConfig) -> list[Resource]:
    read = {
        each.identity: changed[each.identity][0]
        for each in PodTemplate.of(workload.live).needs
        if each.identity in changed and (not each.key or each.key in changed[each.identity][1])
    }
    return list(read.values())


def is_restarted_by_default(
    goal: Goal,
    workload: Resource,
    changed: ChangedConfig,
    choices: Choices,
) -> bool:
    after = choices.after(workload)
    if after is None or restart_refusal(workload, choices):
        return False
    # A new template replaces the pods anyway.
    rolls_anyway = not PodTemplate.of(workload.live).is_same_as(PodTemplate.of(after))
    read = config_read_by(workload, changed)
    is_wanted = any(goal.restarts_for(workload.identity, each) for each in read)
    return is_wanted and not rolls_anyway and value_at(after, ("spec", "replicas")) != 0


def restart_refusal(workload: Resource, choices: Choices) -> str:
    if kinds.kind_of(workload.identity) not in kinds.ROLLING:
        return "Only a Deployment, a StatefulSet or a DaemonSet can be."
    if (action := choices.action(workload)) in (Action.CREATE, Action.PRUNE, Action.ABANDON):
        return f"The plan will {action} it."
    after = choices.after(workload)
    return _why_no_restart(after) if after else "It does not exist."


def with_restarts(
    steps: Sequence[StepSpec], comparison: Comparison, keys: Collection[str]
) -> list[StepSpec]:
    """Each comes after the writes of config and of its own workload, and before a wait."""
    steps = list(steps)
    for resource in reversed([each for each in comparison.resources if each.key in keys]):
        name = resource.identity
        at = max(_positions_of_writes(steps, name), default=0)
        while at < len(steps) and steps[at].follows_at_once:
            at += 1
        is_awaited = any(isinstance(it, Wait) and it.identity == name for it in steps[at:])
        steps[at:at] = [Restart.on(resource), *([] if is_awaited else [Wait.on(resource)])]
    return steps


def _positions_of_writes(steps: Sequence[StepSpec], workload: Identity) -> Iterator[int]:
    for at, step in enumerate(steps, 1):
        name = step.identity if step.operation in ("adopt", "patch", "create", "recreate") else None
        if name and (name == workload or kinds.kind_of(name) in _CONFIG):
            yield at


def _why_no_restart(workload: Json) -> str:
    if rolls(workload):
        return ""
    if value_at(workload, ("spec", "paused")):
        return "It is paused, so no pod would be replaced."
    return "Its update strategy is OnDelete, so its pods restart only when you delete them."


def _data(config: Json | None) -> Json:
    stored = essence(config) if config else {}
    parts = (stored.get(part) for part in ("data", "binaryData"))
    return {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}
