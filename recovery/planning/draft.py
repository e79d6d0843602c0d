"""From inputs and choices to a whole plan with its digest. The same input gives the same plan,
which is how a worker tells whether an approved one still fits."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from django.conf import settings

from access.refusals import BadInput, Conflict
from recovery.choices.available import CONTROLLER, HELM_STOPPED, OTHER_FIELDS, ReleaseComparison
from recovery.choices.choices import Choices
from recovery.planning.choosing import choose, with_restart
from recovery.planning.chosen import end_state, outcome_of
from recovery.planning.confirming import NeedsConfirmation
from recovery.planning.goal_steps import last_step, steps_between_hooks, without_futile_waits
from recovery.planning.hook_steps import leftover_steps, require_runnable
from recovery.planning.impact import BLOCKING, Forecast
from recovery.planning.inputs import PlanInputs
from recovery.planning.new_record import opening_step
from recovery.planning.ordering import with_hooks
from recovery.planning.outcome_notes import finding_notes, old_config_notes, pod_notes
from recovery.planning.premises import digest_of, premises_of
from recovery.planning.showing import shown_by
from recovery.planning.timeouts import default_timeout, require_seconds
from recovery.predict.result import Outcome, Rule
from recovery.recipes.recipe import Topic
from recovery.steps.actions import Action
from recovery.steps.base import StepSpec
from recovery.steps.retire_replica_sets import RetireReplicaSets
from recovery.steps.run_hook import RunHook
from recovery.steps.shown import Shown
from recovery.steps.skip_hook import SkipHook
from releases.compare.result import Resource
from releases.kube.identity import Identity
from releases.workloads import kinds


@dataclass(frozen=True)
class Draft:
    choices: Choices
    summary: str
    steps: tuple[StepSpec, ...]
    impact: Mapping[str, list[str]]
    still_differs: list[str]
    will_fail_again: list[str]
    # No part of the digest, because it follows the status of pods.
    outcome: Outcome
    shown: Shown
    # What to tell people if it changes, and a keyed digest of it.
    premises: Mapping[str, str]
    # Namespace to whether the plan writes there.
    scopes: Mapping[str, bool]
    needs_admin: bool
    # Seconds that each wait may take.
    timeout: int

    @property
    def digest(self) -> str:
        """Of data alone, so that rewording a sentence makes no plan stale."""
        return digest_of(
            {
                "choices": self.choices.as_json(),
                "steps": [step.digest_content() for step in self.steps],
                "premises": sorted(self.premises.values()),
                "scopes": self.scopes,
                "timeout": self.timeout,
            }
        )


def draft_plan(
    inputs: PlanInputs,
    *,
    actions: Mapping[str, str],
    confirm: Collection[str],
    take_fields: Collection[str],
    skip_hooks: Collection[str],
    restart: Collection[str] | None = None,
    timeout: int | None = None,
) -> Draft:
    compared = inputs.compared
    goal = inputs.goal
    if obstacles := compared.firm_obstacles if HELM_STOPPED in confirm else compared.obstacles:
        raise Conflict(" ".join(obstacles))
    choices = choose(
        compared, actions=actions, confirm=confirm, take_fields=take_fields, skip_hooks=skip_hooks
    )
    choices = with_restart(goal, compared, choices, restart)
    recipes = inputs.chosen_recipes(choices)
    if withheld := [each.withheld for each in recipes.values() if each.withheld]:
        raise BadInput(" ".join(withheld))
    _require_controller_stopped(compared, choices)
    if compared.other_fields and OTHER_FIELDS not in choices.confirm:
        left = " ".join(compared.other_fields)
        advice = f"Edit them too, or confirm that they are to stay ({OTHER_FIELDS!r})."
        raise NeedsConfirmation(f"{left} {advice}", {OTHER_FIELDS: left})
    require_runnable(inputs.schedule, choices.skip_hooks)
    forecast = Forecast(compared, choices, recipes)
    state, refused_again = end_state(inputs, choices), forecast.refused_again()
    outcome = outcome_of(state, goal, refused_again)
    cannot_start = [
        each.resource
        for each in outcome.dangers
        if each.rule == Rule.PODS and each.resource.key in choices.confirm
    ]
    steps = _steps(inputs, choices, cannot_start)
    retired = [step.identity for step in steps if isinstance(step, RetireReplicaSets)]
    old_config = (
        old_config_notes(state, compared.comparison, choices) if goal.writes_revision else []
    )
    notes = [*finding_notes(outcome.findings), *pod_notes(state, retired)]
    notes += [(Topic.WARNINGS, text) for text, _ in old_config]
    notes += [(Topic.UNCHECKED, each) for each in inputs.prerequisites.unchecked]
    impact = forecast.impact(steps, notes, cannot_start)
    for topic, text in reversed(list(goal.notes(compared, choices))):
        impact[topic].insert(0, text)
    return Draft(
        choices=choices,
        summary=_summary(inputs, choices, steps),
        steps=tuple(steps),
        impact=impact,
        still_differs=[*forecast.still_differs(), *(text for text, lasts in old_config if lasts)],
        shown=shown_by(compared.comparison, choices, state) if goal.writes_revision else Shown(),
        will_fail_again=[why for _, why in refused_again],
        outcome=outcome,
        premises=premises_of(inputs, choices.actions),
        scopes=_scopes(inputs, choices, steps),
        needs_admin=any(it.identity and it.identity.group == kinds.RBAC for it in _writing(steps)),
        timeout=_default_timeout(inputs, steps)
        if timeout is None
        else require_seconds(timeout, "The timeout"),
    )


def _steps(inputs: PlanInputs, choices: Choices, cannot_start: list[Identity]) -> list[StepSpec]:
    steps = without_futile_waits(steps_between_hooks(inputs, choices), cannot_start)
    if inputs.goal.opens_record:
        steps = [
            *inputs.prerequisites.steps,
            opening_step(inputs, choices),
            *leftover_steps(inputs.schedule, choices.skip_hooks),
            *with_hooks(inputs, steps, choices.skip_hooks),
        ]
    return [*steps, last_step(inputs)] if inputs.goal.writes_revision else steps


def _default_timeout(inputs: PlanInputs, steps: list[StepSpec]) -> int:
    compared, hooks = inputs.compared, (*inputs.schedule.pre, *inputs.schedule.post)
    bodies = {each.identity: each.desired for each in compared.comparison.resources}
    bodies = {**bodies, **{each.identity: each.body for each in hooks if each.identity}}
    awaited = [body for step in steps if step.identity and (body := bodies.get(step.identity))]
    of_controller = compared.controller.timeout if compared.controller else None
    return default_timeout(settings.REFLOAT_WAIT_SECONDS, of_controller, awaited)


def _require_controller_stopped(compared: ReleaseComparison, choices: Choices) -> None:
    controller = compared.controller
    if controller is None or controller.paused:
        return
    running = (
        f"This release is managed by {controller.label}, which is not known to be paused. "
        f"{controller.if_running}"
    )
    if controller.switchable:
        advice = (
            f"Pause it first, on the release's page or by hand. {controller.pause_instructions}"
        )
        raise Conflict(f"{running} {advice}", code="controller_running")
    if CONTROLLER not in choices.confirm:
        raise BadInput(
            f"{running} {controller.pause_instructions} "
            f"Then confirm that you have ({CONTROLLER!r}).",
            code="needs_confirmation",
        )


def _summary(inputs: PlanInputs, choices: Choices, steps: list[StepSpec]) -> str:
    compared = inputs.compared
    by_action: dict[str, list[Resource]] = {}
    for resource in compared.comparison.resources:
        if action := choices.action(resource):
            patch = choices.patch(resource)
            # All that differs is immutable, and stays.
            is_kept = patch and patch.kept and not patch.write
            by_action.setdefault("keep" if is_kept else action, []).append(resource)
    parts = [
        f"{action} {found[0].identity}" if len(found) == 1 else f"{action} {len(found)} resources"
        for action in (*Action, "keep")
        if (found := by_action.get(action))
    ]
    if restarted := [it for it in compared.comparison.resources if it.key in choices.restart]:
        what = restarted[0].identity if len(restarted) == 1 else f"{len(restarted)} workloads"
        parts.append(f"restart {what}")
    hooks = Counter(step.skipped for step in steps if isinstance(step, RunHook | SkipHook))
    parts += [
        f"{'skip' if skipped else 'run'} {count} hook{'s' * (count > 1)}"
        for skipped, count in sorted(hooks.items())
    ]
    summary = f"{inputs.goal.title}: {', '.join(parts) or 'only the record changes'}."
    written = {step.identity.namespace for step in _writing(steps) if step.identity}
    if others := sorted(written - {"", inputs.namespace}):
        summary += f" It writes to the namespace{'s' * (len(others) > 1)} {', '.join(others)}."
    return summary


def _scopes(inputs: PlanInputs, choices: Choices, steps: list[StepSpec]) -> dict[str, bool]:
    shown = [
        resource.identity
        for resource in inputs.compared.comparison.resources
        if not resource.hidden
        if choices.action(resource)
        or resource.key in choices.confirm
        or resource.verdict in BLOCKING
        or resource.unserved
    ]
    shown += [step.identity for step in steps if step.identity]
    written = {step.identity.namespace for step in _writing(steps) if step.identity}
    written.add(inputs.namespace)
    return {name: name in written for name in sorted({each.namespace for each in shown} | written)}


def _writing(steps: list[StepSpec]) -> list[StepSpec]:
    return [step for step in steps if step.writes]
