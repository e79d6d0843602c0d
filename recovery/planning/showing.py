"""Gathers what a plan shows, to be compared with the cluster after its run. Pure."""

from collections.abc import Iterable

from recovery.choices.choices import Choices
from recovery.predict.state import EndState
from recovery.steps.actions import Action
from recovery.steps.shown import SecretChange, Shown, ShownObject, ShownPods
from releases.compare.drift import REPLICAS
from releases.compare.objects import essence
from releases.compare.restoring import stable_state
from releases.compare.result import Comparison, Resource
from releases.kube.fields import Path, path_text, restored, value_at
from releases.kube.identity import Json
from releases.workloads.pods import Pod


def shown_by(comparison: Comparison, choices: Choices, state: EndState) -> Shown:
    written = [
        it for it in comparison.resources if choices.action(it) not in (None, Action.ABANDON)
    ]
    # Whether a supplied secret value replaces pods is not told, so they may also stay.
    blind = {each.identity for each in written if each.blind and each.key not in choices.restart}
    return Shown(
        objects=tuple(_object(each, choices) for each in written),
        pods=tuple(
            ShownPods(
                workload=name,
                replaced={} if name in blind else _names(rollout.stopped),
                kept=_names(rollout.kept),
                new=rollout.new_pods,
            )
            for name, rollout in state.rollouts.items()
        ),
        secrets=tuple(_secrets(each, choices) for each in written if each.blind),
    )


def _object(resource: Resource, choices: Choices) -> ShownObject:
    assert resource.api is not None
    state = None
    if after := _real(resource, choices):
        state = stable_state(
            after, resource.desired, resource.origin.body if resource.origin else None
        )
        if value_at(after, REPLICAS) != value_at(resource.live, REPLICAS):
            state = restored(state, after, [REPLICAS])
    return ShownObject(
        identity=resource.identity,
        api=resource.api,
        uid=value_at(resource.live, ("metadata", "uid")) or "",
        state=state,
        has_defaults=choices.action(resource) != Action.CREATE,
    )


def _real(resource: Resource, choices: Choices) -> Json | None:
    """With the supplied secret values in place of those that stood in for them in the dry-run."""
    if (after := choices.after(resource)) is None:
        return None
    unapplied = set(choices.unapplied(resource))

    def is_written(path: Path) -> bool:
        return unapplied.isdisjoint(path_text(path[:at]) for at in range(1, len(path) + 1))

    given = essence(resource.desired or after)
    real: Json = restored(essence(after), given, filter(is_written, resource.blind))
    return real


def _secrets(resource: Resource, choices: Choices) -> SecretChange:
    after = _real(resource, choices)
    differs = {it: value_at(after, it) != value_at(resource.live, it) for it in resource.blind}
    return SecretChange(
        identity=resource.identity,
        changed=tuple(path_text(path) for path in differs if differs[path]),
        same=tuple(path_text(path) for path in differs if not differs[path]),
    )


def _names(pods: Iterable[Pod]) -> dict[str, str]:
    return {pod.uid: pod.name for pod in pods}
