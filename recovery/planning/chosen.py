"""The end state that a person's choices lead to. Pure."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from recovery.choices.choices import Choices
from recovery.goals.goal import Goal
from recovery.planning.hooks import HookObject
from recovery.planning.inputs import PlanInputs
from recovery.predict.changes import Change, Changes, Fate
from recovery.predict.predicting import predict
from recovery.predict.result import Finding, Outcome, Rule, Severity
from recovery.predict.state import EndState
from recovery.recipes.recipe import Recipe, Topic
from recovery.steps.actions import Action
from recovery.steps.restart import RESTARTED_AT
from releases.compare.result import Resource
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.judge import UNINSTALLED
from releases.workloads.kinds import ROLLING

_PARTITION = ("spec", "updateStrategy", "rollingUpdate", "partition")


def end_state(inputs: PlanInputs, choices: Choices) -> EndState:
    comparison = inputs.compared.comparison
    changes, recipes = Changes(comparison), inputs.chosen_recipes(choices)
    # An adoption changes no value.
    applied = choices if inputs.goal.writes_revision else Choices({})
    migrated = {it.identity for it in comparison.resources if applied.action(it) == Action.MIGRATE}
    return EndState(
        comparison.subject.namespace,
        [
            _restarted(
                applied,
                _stopped_for(
                    migrated, _change(changes, each, applied, recipes, inputs.with_orphans)
                ),
            )
            for each in comparison.resources
        ],
        inputs.facts,
        hooks=_due(inputs.schedule.pre, choices),
        later_hooks=_due(inputs.schedule.post, choices),
    )


def _due(hooks: Iterable[HookObject], choices: Choices) -> dict[Identity, Json]:
    return {it.identity: it.body for it in hooks if it.identity and it.is_due(choices.skip_hooks)}


def outcome_of(
    state: EndState, goal: Goal, refused_again: Iterable[tuple[Identity, str]]
) -> Outcome:
    again = [Finding(Rule.NEXT_UPGRADE, it, Severity.WARNING, why) for it, why in refused_again]
    now = state.facts.now
    if not goal.writes_revision:
        return Outcome(now, now, tuple(again))
    outcome = predict(state, again)
    if goal.removes_release:
        # To stop serving is the point. To lose data never is.
        losses = tuple(each for each in outcome.findings if each.rule == Rule.DATA)
        return Outcome(now, UNINSTALLED, losses)
    return outcome


def _restarted(choices: Choices, change: Change) -> Change:
    if change.identity.key not in choices.restart:
        return change
    if value_at(change.after, _PARTITION):
        # Only some pods follow a new template.
        after = with_value(change.after, RESTARTED_AT, "now")
        return replace(change, fate=Fate.PATCHED, after=after)
    return replace(change, replaces_pods=True)


def _stopped_for(migrated: set[Identity], change: Change) -> Change:
    """No pod may use a volume while its data is copied."""
    if not migrated or change.kind not in ROLLING:
        return change
    if migrated.isdisjoint(
        [change.identity, *(it.identity for it in change.template_before.needs)]
    ):
        return change
    return replace(change, replaces_pods=True, stops_pods_first=True)


def _change(
    changes: Changes,
    resource: Resource,
    choices: Choices,
    recipes: Mapping[str, Recipe],
    with_orphans: frozenset[str],
) -> Change:
    action, live, desired = choices.action(resource), resource.live, resource.desired
    if action == Action.ABANDON:
        return changes.of(resource, Fate.ABANDONED, live)
    if action == Action.PRUNE:
        return changes.of(resource, Fate.DELETED, None)
    if action == Action.CREATE:
        return changes.of(resource, Fate.CREATED, desired)
    if (recipe := recipes.get(resource.key)) and (new := choices.replacement(resource)):
        kind = kinds.kind_of(resource.identity)
        if resource.key in with_orphans and Topic.DOWNTIME not in recipe.impact:
            # It adopts what an earlier plan left running, so pods of its template stay, as they
            # do after a patch.
            return changes.of(resource, Fate.PATCHED, new.result)
        rolls_all = bool(recipe.finish) or not value_at(new.result, _PARTITION)
        return replace(
            changes.of(resource, Fate.RECREATED, new.result),
            replaces_pods=kind not in ROLLING or (Topic.RESTARTS in recipe.impact and rolls_all),
            stops_pods_first=kind == kinds.DEPLOYMENT and Topic.DOWNTIME in recipe.impact,
        )
    if (patch := choices.patch(resource)) and patch.write:
        return changes.of(resource, Fate.PATCHED, patch.result)
    return changes.of(resource, Fate.UNCHANGED, live)
