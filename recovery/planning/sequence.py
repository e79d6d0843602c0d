"""The chosen actions as steps, in the order in which they are safe. Pure."""

from collections.abc import Collection, Iterable, Mapping

from recovery.choices.choices import Choices
from recovery.predict.changes import last_good_documents
from recovery.recipes.labels import pod_labels, serves
from recovery.recipes.recipe import Recipe
from recovery.steps.actions import Action
from recovery.steps.adopt import Adopt
from recovery.steps.base import StepSpec
from recovery.steps.create import Create
from recovery.steps.patch import Patch
from recovery.steps.prune import Prune
from recovery.steps.retire_replica_sets import RetireReplicaSets
from recovery.steps.wait import Wait
from recovery.steps.wait_for_containers import WaitForContainers
from releases.compare.result import Comparison, Resource, Verdict
from releases.compare.verdicts import expires
from releases.helm.order import install_rank
from releases.kube.fields import value_at
from releases.kube.identity import Identity
from releases.workloads import kinds


def resource_steps(
    comparison: Comparison,
    choices: Choices,
    recipes: Mapping[str, Recipe],
    with_orphans: frozenset[str],
    pruned_first: Collection[Identity] = (),
) -> list[StepSpec]:
    """`recipes`: of the resources to be recreated. `with_orphans`: keys of the Deployments whose
    old ReplicaSets an earlier plan left running. `pruned_first`: deleted before the waits."""
    return _Sequence(comparison, choices, recipes).steps(with_orphans, pruned_first)


def adoption_steps(comparison: Comparison, choices: Choices) -> list[StepSpec]:
    return [Adopt.on(it) for it in comparison.resources if choices.action(it) == Action.ADOPT]


def is_confirmed_failing(resource: Resource, choices: Choices) -> bool:
    """It is confirmed, and the plan starts no pod for it, so waiting would only fail the plan."""
    if resource.key not in choices.confirm or choices.action(resource) not in (None, Action.PATCH):
        return False
    if kinds.is_custom(resource.identity):
        return True
    changes_pods = any(change.steps[:1] == ("spec",) for change in resource.changes)
    return kinds.kind_of(resource.identity) in kinds.WORKLOADS and not changes_pods


class _Sequence:
    def __init__(
        self, comparison: Comparison, choices: Choices, recipes: Mapping[str, Recipe]
    ) -> None:
        ordered = sorted(comparison.resources, key=lambda each: install_rank(each.identity.kind))
        self._resources = {each.key: each for each in ordered}
        self._subject = comparison.subject
        self._last_good = last_good_documents(comparison)
        self._choices = choices
        self._recipes = recipes
        self._steps: list[StepSpec] = []
        self._placed: set[str] = set()
        self._awaited: set[str] = set()

    def steps(
        self, with_orphans: frozenset[str], pruned_first: Collection[Identity]
    ) -> list[StepSpec]:
        recipes = self._recipes
        when_ready = {key: self._services_of(key) for key in sorted(with_orphans)}
        when_ready |= {key: it for key in self._resources if (it := self._services_taken_over(key))}
        when_ready |= {key: recipe.switch_when_ready for key, recipe in recipes.items()}
        switches = (*when_ready.values(), *(each.switch_at_once for each in recipes.values()))
        postponed = {key for keys in switches for key in keys}
        extra = [key for key, it in self._resources.items() if it.verdict == Verdict.EXTRA]
        self._steps += [step for recipe in recipes.values() for step in recipe.prepare]
        due = [key for key in self._resources if key not in postponed and key not in extra]
        # What has to wait for a workload comes last, so that the workload has all that it needs.
        self._place(sorted(due, key=lambda key: bool(self._workloads_before(key))))
        self._place(key for key in reversed(extra) if self._resources[key].identity in pruned_first)
        # Every wait comes before any switch: two workloads may share one Service.
        for key, services in when_ready.items():
            if services:
                self._wait_before_switch(key)
        self._place(key for services in when_ready.values() for key in services)
        self._steps += [step for recipe in recipes.values() for step in recipe.finish]
        for key in sorted(self._resources, key=self._wait_rank):
            self._wait(key)
        # What is old goes only once the new pods serve.
        self._steps += [
            RetireReplicaSets.on(resource)
            for key, resource in self._resources.items()
            if key in self._awaited
            and kinds.kind_of(resource.identity) == kinds.DEPLOYMENT
            and (key in recipes or key in with_orphans)
        ]
        self._place(reversed(extra))
        return self._steps

    def _wait_rank(self, key: str) -> tuple[bool, bool]:
        """A StatefulSet's stuck pod is replaced during its wait, and others may need that pod."""
        resource = self._resources[key]
        is_other = kinds.kind_of(resource.identity) != kinds.STATEFUL_SET
        return is_other, is_other or self._choices.action(resource) is None

    def _workloads_before(self, key: str) -> list[str]:
        """As for an object that the release's own webhook checks."""
        return [
            first.key
            for first in self._resources[key].after
            if kinds.kind_of(first) in kinds.WORKLOADS and first.key in self._resources
        ]

    def _services_of(self, key: str) -> tuple[str, ...]:
        workload = self._resources[key]
        return tuple(
            each.key
            for each in self._resources.values()
            if kinds.kind_of(each.identity) == kinds.SERVICE
            and each.identity.namespace == workload.identity.namespace
            and serves(each.desired, pod_labels(workload.desired))
        )

    def _services_taken_over(self, key: str) -> tuple[str, ...]:
        """Those that move to a new Deployment from a workload that is pruned, as in a rename."""
        new = self._resources[key]
        is_created = self._choices.action(new) == Action.CREATE
        if not is_created or kinds.kind_of(new.identity) != kinds.DEPLOYMENT:
            return ()
        old = [
            pod_labels(each.live)
            for each in self._resources.values()
            if self._choices.action(each) == Action.PRUNE
            and each.identity.namespace == new.identity.namespace
        ]
        services = (self._resources[each] for each in self._services_of(key))
        return tuple(
            service.key
            for service in services
            if any(serves(service.live, labels) for labels in old)
            and not serves(service.live, pod_labels(new.desired))
        )

    def _place(self, keys: Iterable[str], *, at_once: bool = False) -> None:
        for key in keys:
            if key in self._placed or key not in self._resources:
                continue
            self._placed.add(key)
            resource = self._resources[key]
            self._place(first.key for first in resource.after)
            for first in self._workloads_before(key):
                self._wait(first)
            self._steps += self._own_steps(resource, at_once)
            if key in self._recipes:
                self._place(self._recipes[key].switch_at_once, at_once=True)

    def _own_steps(self, resource: Resource, at_once: bool) -> list[StepSpec]:
        name = resource.identity
        match self._choices.action(resource):
            case Action.PATCH:
                return self._patch(resource, at_once)
            case Action.ADOPT:
                return [Adopt.on(resource), *self._patch(resource, at_once)]
            case Action.RECREATE | Action.MIGRATE:
                return list(self._recipes[resource.key].steps)
            case Action.CREATE:
                actions = self._choices.actions
                displaces = [
                    it.key
                    for it in resource.after
                    if it.kind == name.kind and actions.get(it.key) == Action.PRUNE
                ]
                at_once = at_once or bool(displaces)
                fields = {"desired": resource.desired, "displaces": displaces}
                return [Create.on(resource, **fields, follows_at_once=at_once)]
            case Action.PRUNE:
                needed = any(name in each.after for each in self._resources.values())
                return [Prune.on(resource, makes_room=needed)]
        return []

    def _patch(self, resource: Resource, at_once: bool) -> list[StepSpec]:
        patch = self._choices.patch(resource)
        if patch is None or patch.write is None:
            return []
        takes = resource.key in self._choices.take_fields
        return [Patch.of(resource, patch, take_fields=takes, at_once=at_once)]

    def _wait_before_switch(self, key: str) -> None:
        resource = self._resources[key]
        gates = value_at(resource.desired, ("spec", "template", "spec", "readinessGates"))
        if gates and self._is_waited_for(resource):
            self._steps.append(WaitForContainers.on(resource))
        else:
            self._wait(key)

    def _wait(self, key: str) -> None:
        resource = self._resources[key]
        if key not in self._awaited and self._is_waited_for(resource):
            self._awaited.add(key)
            self._steps.append(Wait.on(resource))

    def _is_waited_for(self, resource: Resource) -> bool:
        """No status decides this, or a controller could make an approved plan stale."""
        name, action = resource.identity, self._choices.action(resource)
        if action in (Action.ABANDON, Action.PRUNE) or is_confirmed_failing(
            resource, self._choices
        ):
            return False
        if kinds.is_custom(name):
            document = resource.document and resource.document.body
            return action is not None or document != self._last_good.get(name)
        has_run = resource.verdict == Verdict.IN_SYNC and expires(self._subject, resource.desired)
        return kinds.kind_of(name) in kinds.WORKLOADS and not has_run
