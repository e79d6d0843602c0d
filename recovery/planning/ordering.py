"""Puts the hooks among a plan's other steps, so that what is needed comes first. Pure.

Helm runs one event's hooks before it applies anything, and the other's once all is ready. Where
that order cannot work, a plan does not repeat it.
"""

from collections.abc import Collection, Iterator, Sequence

from access.refusals import BadInput
from recovery.planning.hook_steps import event_steps
from recovery.planning.hooks import HookObject
from recovery.planning.inputs import PlanInputs
from recovery.steps.base import StepSpec
from recovery.steps.create import Create
from recovery.steps.patch import Patch
from recovery.steps.wait import Wait
from recovery.steps.wait_for_containers import WaitForContainers
from releases.compare.result import Resource
from releases.kube.fields import items_at, mapping_at
from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import parse_document
from releases.workloads.templates import Need, PodTemplate


def with_hooks(
    inputs: PlanInputs, steps: Sequence[StepSpec], skipped: Collection[str]
) -> list[StepSpec]:
    schedule = inputs.schedule
    pre, post = (
        [it for it in each if it.is_due(skipped)] for each in (schedule.pre, schedule.post)
    )
    needed = set(_needed_first(inputs, pre, steps))
    first = [it for it in steps if it.identity in needed and isinstance(it, Create | Patch)]
    rest = [it for it in steps if not any(it is each for each in first)]
    at = len(rest)
    if held := set(_held_back_by(inputs, post)):
        at, rest = _before_waits_of(held, rest)
    return [
        *first,
        *event_steps(schedule.pre, skipped),
        *rest[:at],
        *event_steps(schedule.post, skipped),
        *rest[at:],
    ]


def _needed_first(
    inputs: PlanInputs, hooks: Sequence[HookObject], steps: Sequence[StepSpec]
) -> Iterator[Identity]:
    """The resources without which a hook's pod cannot start. Raises if nothing provides one."""
    snapshot = inputs.facts.snapshot
    resources = {each.identity: each for each in inputs.compared.comparison.resources}
    written = {each.identity for each in steps if isinstance(each, Create | Patch)}

    def is_lacking(need: Need) -> bool:
        found = snapshot.objects.get(need.identity)
        has_key = found is None or not need.key or need.key in found.keys
        return not need.optional and (snapshot.is_missing(need.identity) or not has_key)

    for at, hook in enumerate(hooks):
        earlier = {each.identity for each in hooks[:at]}
        # A Job can create anything, and so can the operator of an ExternalSecret.
        may_be_created = any(PodTemplate.of(each.body) for each in hooks[:at]) or any(
            each and kinds.is_custom(each) for each in earlier
        )
        for need in filter(is_lacking, hook.template.needs):
            name = need.identity
            if name in earlier:
                continue
            if name in written:
                yield name
                yield from _rights_of(name, resources.values())
            elif not may_be_created:
                what = f"the key {need.key} of {name}" if snapshot.objects.get(name) else name
                raise BadInput(
                    f"The hook {hook.name} cannot run: it needs {what}, which does not exist, and "
                    "which the plan does not create before it. Create that, or skip the hook."
                )


def _rights_of(account: Identity, resources: Collection[Resource]) -> Iterator[Identity]:
    """A new ServiceAccount is of no use without its bindings and their roles."""
    for each in resources if kinds.kind_of(account) == kinds.SERVICE_ACCOUNT else ():
        subjects = map(mapping_at, items_at(each.desired, "subjects"))
        names = {(it.get("kind"), it.get("name")) for it in subjects}
        if each.desired and (account.kind, account.name) in names:
            yield each.identity
            yield from (it.identity for it in parse_document(each.desired, each.identity).needs)


def _held_back_by(inputs: PlanInputs, hooks: Sequence[HookObject]) -> Iterator[Identity]:
    """The workloads that may not become ready until these hooks have run: each that names one, and
    each that Helm has already waited for in vain. No manifest says that it needs a migration."""
    names = [each.identity for each in hooks if each.identity]
    runs_job = any(kinds.kind_of(each) == kinds.JOB for each in names)
    for resource in inputs.compared.comparison.resources:
        template = PodTemplate.of(resource.desired, resource.identity.namespace)
        tried = (it for it in inputs.facts.failed_rollouts if it.workload == resource.identity)
        is_own = not inputs.compared.comparison.target.supplied_paths(resource.document)
        was_tried = is_own and any(each.template.is_same_as(template) for each in tried)
        if any(map(template.waits_for, names)) or (runs_job and was_tried):
            yield resource.identity


def _before_waits_of(
    held: Collection[Identity], steps: list[StepSpec]
) -> tuple[int, list[StepSpec]]:
    """Where the hooks go. The other waits there move ahead: a migration needs its database."""

    def is_wait(step: StepSpec) -> bool:
        return isinstance(step, Wait | WaitForContainers)

    start = next(
        (at for at, it in enumerate(steps) if is_wait(it) and it.identity in held), len(steps)
    )
    end = next((at for at in range(start, len(steps)) if not is_wait(steps[at])), len(steps))
    waits = sorted(steps[start:end], key=lambda it: it.identity in held)
    return start + sum(it.identity not in held for it in waits), [
        *steps[:start],
        *waits,
        *steps[end:],
    ]
