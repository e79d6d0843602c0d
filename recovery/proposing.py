"""Proposing a plan. Nothing is written to the cluster."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from access.caller import Caller
from access.refusals import Conflict
from access.roles import Role
from recovery.choices.choices import Choices
from recovery.choices.edits.edit import Edit
from recovery.goals.registry import check_fields
from recovery.goals.request import Location, Request
from recovery.models import Plan, Scope, State, Step, StepState
from recovery.planning.confirming import require_confirmed
from recovery.planning.draft import Draft, draft_plan
from recovery.planning.gathering import gather_inputs, locate_now
from recovery.planning.inputs import PlanInputs
from recovery.planning.manifests import step_manifests
from recovery.planning.rendering import with_rendering
from recovery.planning.repeating import (
    changed_actions,
    rendered_for,
    repeated_choices,
    repeated_request,
    require_confirmed_again,
    require_not_overtaken,
    stored_request,
)
from recovery.planning.source_fix import fix_for
from recovery.plans.authority import require, require_within_confinement
from recovery.plans.lifecycle import audit
from recovery.plans.notices import announce
from recovery.plans.reasons import required_text
from recovery.policy import policy_for
from recovery.steps.actions import Action
from recovery.steps.base import StepSpec
from recovery.stored.script import Script
from releases.compare.result import Change, Resource, Subject
from releases.kube.fields import path_text, value_at
from releases.kube.identity import Json


def propose_plan(
    *,
    caller: Caller,
    ref: str,
    reason: str,
    goal: str | None = None,
    target: int | None = None,
    candidate: str | UUID | None = None,
    undo: int | None = None,
    edits: Sequence[Edit] = (),
    values: Json | None = None,
    chart_version: str = "",
    exact_integers: bool = False,
    actions: Mapping[str, str] | None = None,
    confirm: Collection[str] = (),
    take_fields: Collection[str] = (),
    skip_hooks: Collection[str] = (),
    restart: Collection[str] | None = None,
    create_namespace: bool = False,
    timeout: int | None = None,
    location: Location | None = None,
    when_stored: Callable[[Plan], None] | None = None,
) -> Plan:
    """A resource left out of `actions` takes its recommended action. Without `restart`, the
    workloads that read edited config restart. A batch gives the `location` from which it chose
    the target, and claims the plan in `when_stored`, before anyone else can see it."""
    reason = required_text(reason)
    request = Request(
        ref,
        goal or "",
        target,
        str(candidate or ""),
        undo,
        tuple(edits),
        create_namespace,
        values,
        chart_version,
        exact_integers,
    )
    check_fields(request)
    location = location or locate_now(caller, request)
    request = with_rendering(request, location)
    inputs = gather_inputs(request, location)
    draft = draft_plan(
        inputs,
        actions=actions or {},
        confirm=confirm,
        take_fields=take_fields,
        skip_hooks=skip_hooks,
        restart=restart,
        timeout=timeout,
    )
    return _store(location, request, inputs, draft, reason=reason, when_stored=when_stored)


def replan(*, caller: Caller, plan: Plan, confirm: Collection[str] = ()) -> Plan:
    """A new plan toward the same target, with those of the old choices that are still available.
    What was confirmed then has to be confirmed again."""
    if plan.is_open or plan.state == State.SUCCEEDED:
        raise Conflict(
            f"Plan {plan.pk} is {plan.state}. Only a failed, cancelled, rejected or stale plan "
            "can be planned again."
        )
    if plan.is_completed:
        raise Conflict(
            f"Plan {plan.pk} did all that it set out to do, so the same plan would change nothing. "
            "Undo it, or choose another way on the release's page."
        )
    request = repeated_request(plan)
    location = locate_now(caller, request)
    require_not_overtaken(plan, location)
    request = with_rendering(request, location)
    inputs = gather_inputs(request, location)
    choices = repeated_choices(plan, inputs.compared)
    require_confirmed_again(inputs.compared, choices["actions"], confirm)
    draft = draft_plan(inputs, confirm=confirm, timeout=plan.timeout, **choices)
    notes = changed_actions(plan, inputs.compared, draft.choices)
    return _store(location, request, inputs, draft, reason=plan.reason, old=plan, warnings=notes)


def _store(
    location: Location,
    request: Request,
    inputs: PlanInputs,
    draft: Draft,
    *,
    reason: str,
    old: Plan | None = None,
    warnings: Sequence[str] = (),
    when_stored: Callable[[Plan], None] | None = None,
) -> Plan:
    compared, cluster, digest = inputs.compared, inputs.cluster.name, draft.digest
    caller, subject = location.caller, compared.comparison.subject
    require(caller, Role.OPERATOR, cluster, draft.scopes)
    require_within_confinement(cluster, draft.scopes)
    require_confirmed(draft.outcome, draft.choices.confirm)
    plan = Plan(
        cluster=cluster,
        namespace=inputs.namespace,
        name=subject.name,
        direction=compared.direction,
        target=compared.target,
        candidate=request.candidate,
        newest=inputs.newest.number if inputs.newest else None,
        operation=inputs.goal.hooks.operation,
        reason=reason,
        choices=draft.choices.as_json() | stored_request(request, compared.edits),
        summary=draft.summary,
        resources=_resources(inputs, draft),
        impact={**draft.impact, "warnings": [*warnings, *draft.impact["warnings"]]},
        still_differs=draft.still_differs,
        will_fail_again=draft.will_fail_again,
        outcome=draft.outcome.as_json(),
        needs_admin=draft.needs_admin,
        timeout=draft.timeout,
        digest=digest,
        premises=draft.premises,
        script=Script(
            digest,
            draft.steps,
            subject,
            edits=request.edits,
            rendered=rendered_for(request),
            shown=draft.shown,
        ).sealed(),
        proposer=caller.user,
        token_maker_id=caller.token_maker_id,
        proposer_name=caller.actor.name,
        proposer_via=caller.actor.via,
        approvals_needed=policy_for(cluster).approvals,
        replaces=old,
        troubled_since=_troubled_since(subject),
        expires_at=timezone.now() + timedelta(seconds=settings.REFLOAT_PLAN_EXPIRY_SECONDS),
    )
    manifests = step_manifests(compared.comparison, inputs.schedule, draft.steps, draft.choices)
    fix = fix_for(plan, inputs, location.release)
    with transaction.atomic():
        plan.save()
        if fix:
            fix.plan = plan.pk
            fix.save()
        Scope.objects.bulk_create(
            Scope(plan=plan, namespace=namespace, writes=writes)
            for namespace, writes in draft.scopes.items()
        )
        Step.objects.bulk_create(
            Step(
                plan=plan,
                position=position,
                operation=spec.listed_as,
                resource_key=spec.identity.key if spec.identity else "",
                description=spec.description + _where(spec, subject),
                manifest=manifests[position - 1],
                irreversible=spec.irreversible and not spec.skipped,
                state=StepState.SKIPPED if spec.skipped else StepState.PENDING,
                result="Skipped by the proposer." if spec.skipped else "",
            )
            for position, spec in enumerate(draft.steps, 1)
        )
        if when_stored:
            when_stored(plan)
        detail = {"reason": reason, "summary": plan.summary, "target": plan.target}
        audit(plan, "plan.proposed", actor=caller.actor, detail=detail | plan.choices)
        announce(plan)
    return plan


def _where(step: StepSpec, subject: Subject) -> str:
    namespace = step.identity.namespace if step.identity else ""
    return "" if namespace in ("", subject.namespace) else f" (in the namespace {namespace})"


def _resources(inputs: PlanInputs, draft: Draft) -> list[Json]:
    return [
        {
            "key": resource.key,
            "kind": resource.identity.kind,
            "namespace": resource.identity.namespace,
            "name": resource.identity.name,
            "verdict": resource.verdict,
            "reason": resource.reason,
            "action": action,
            "has_uncompared_secrets": bool(resource.blind),
            "changes": [
                asdict(change) | {"applied": _is_applied(change, resource, draft.choices)}
                for change in resource.changes
            ],
        }
        for resource in inputs.compared.comparison.resources
        if (action := draft.choices.action(resource))
    ]


def _is_applied(change: Change, resource: Resource, choices: Choices) -> bool:
    """False where the plan leaves the live value, so that no approver expects the target's."""
    if (new := choices.replacement(resource)) and resource.live:
        was, will_be = (value_at(each, change.steps) for each in (resource.live, new.result))
        return bool(was != will_be)
    enclosing = (path_text(change.steps[:depth]) for depth in range(1, len(change.steps) + 1))
    is_left = not set(choices.unapplied(resource)).isdisjoint(enclosing)
    return choices.action(resource) != Action.ABANDON and not is_left


def _troubled_since(subject: Subject) -> datetime | None:
    good = subject.last_good.version if subject.last_good else 0
    return next((each.deployed_at for each in subject.base if each.version > good), None)
