"""What people would notice of a plan, and what it leaves undone. Pure."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from recovery.choices.available import HELM_STOPPED, ReleaseComparison
from recovery.choices.choices import Choices
from recovery.planning.sequence import is_confirmed_failing
from recovery.recipes.recipe import Recipe, Topic
from recovery.recipes.rollout import old_pods_stay, rollout_outage, rolls
from recovery.steps.actions import Action
from recovery.steps.approved import is_autoscaled
from recovery.steps.base import StepSpec
from recovery.steps.run_hook import RunHook
from recovery.steps.skip_hook import SkipHook
from releases.compare.drift import REPLICAS
from releases.compare.result import Resource, Verdict
from releases.diagnosis.attempts import attempt_of, is_recovery
from releases.kube.fields import differences, leaves, path_text, value_at
from releases.kube.identity import Identity, Json
from releases.workloads import kinds
from releases.workloads.kinds import ROLLING
from releases.workloads.objects import Workload, parse_document

Note = tuple[Topic, str]

BLOCKING = (Verdict.IMMUTABLE, Verdict.CONFLICT, Verdict.UNOWNED, Verdict.REJECTED)


@dataclass(frozen=True)
class Forecast:
    compared: ReleaseComparison
    choices: Choices
    # Of the resources to be recreated.
    recipes: Mapping[str, Recipe]

    def impact(
        self,
        steps: Sequence[StepSpec],
        predicted: Sequence[Note],
        cannot_start: Collection[Identity],
    ) -> dict[str, list[str]]:
        notes = [note for resource in self._resources for note in self._of_resource(resource)]
        notes += [
            (Topic.WARNINGS, f"{each.identity} is confirmed as failing, and is not waited for.")
            for each in self._resources
            if self.compared.writes_revision and each.key not in self.choices.restart
            if each.identity in cannot_start or is_confirmed_failing(each, self.choices)
        ]
        notes += [*predicted, *self._of_hooks(steps), *self._of_release()]
        return {
            topic.value: list(dict.fromkeys(text for about, text in notes if about == topic))
            for topic in Topic
        }

    def still_differs(self) -> list[str]:
        lines = [line for recipe in self.recipes.values() for line in recipe.still_differs]
        for resource in self._resources if self.compared.writes_revision else ():
            if self.choices.action(resource) == Action.ABANDON:
                extra = resource.verdict == Verdict.EXTRA
                fate = "stays, no longer managed by Helm" if extra else "is abandoned"
                lines.append(f"{resource.identity} {fate}.")
            elif paths := self.choices.unapplied(resource):
                lines.append(f"{resource.identity} keeps its live {', '.join(paths)}.")
            patch = self.choices.patch(resource)
            if patch and _changes_pods(resource, patch.result) and not rolls(patch.result):
                lines.append(old_pods_stay(resource))
        return lines

    def refused_again(self) -> list[tuple[Identity, str]]:
        """What would stop the same chart at its next upgrade."""
        if not self.compared.writes_revision:
            return [
                (each.identity, f"{each.identity} is {each.verdict}.")
                for each in self._resources
                if each.verdict in BLOCKING and self.choices.action(each) != Action.ADOPT
            ]
        lines, fails_on_conflicts = [], self.compared.comparison.style.fails_on_conflicts
        for resource in self._resources:
            name, patch = resource.identity, self.choices.patch(resource)
            if self.choices.action(resource) == Action.ABANDON and resource.verdict in BLOCKING:
                lines.append((name, f"{name} is abandoned, and is still {resource.verdict}."))
            elif patch and patch.fails_again:
                lines.append((name, f"{name}: {patch.fails_again}."))
            elif fails_on_conflicts and not patch and (left := self.choices.unapplied(resource)):
                lines.append((name, f"{name}: the chart still conflicts over {', '.join(left)}."))
            elif resource.fails_again:
                lines.append((name, f"{name}: {resource.fails_again}."))
            elif resource.unserved:
                lines.append(
                    (name, f"{name}: the chart must render an API version that is served.")
                )
            elif fails_on_conflicts and (owned := _owned_by_others(resource)):
                lines.append((name, f"{name}: the chart conflicts with another manager's {owned}."))
        return lines

    @property
    def _resources(self) -> tuple[Resource, ...]:
        return self.compared.comparison.resources

    def _of_resource(self, resource: Resource) -> Iterator[Note]:
        name, action = resource.identity, self.choices.action(resource)
        kind = kinds.kind_of(name)
        if not self.compared.writes_revision:
            if action == Action.ADOPT:
                yield Topic.WARNINGS, _overwrite_warning(resource)
            return
        if resource.verdict == Verdict.UNKNOWN:
            yield Topic.UNCHECKED, f"{name} could not be compared at all."
        if resource.key in self.choices.restart:
            yield Topic.RESTARTS, f"The pods of {name} are restarted."
            if outage := rollout_outage(resource):
                yield Topic.DOWNTIME, outage
        if action not in (None, Action.ABANDON):
            yield from ((Topic.UNCHECKED, f"{name}: {what}") for what in resource.unchecked)
        if action == Action.CREATE and resource.recreate_refusal:
            yield Topic.WARNINGS, f"{name} is created although it is not expected to work."
        if action in (Action.RECREATE, Action.MIGRATE):
            yield from self.recipes[resource.key].impact.items()
        elif action == Action.CREATE and kind == kinds.JOB:
            yield Topic.JOBS, f"{name} runs."
        elif action == Action.CREATE and name.kind == "PersistentVolumeClaim":
            yield Topic.DATA, f"{name} is created. The data of an earlier claim is not restored."
        elif resource.verdict == Verdict.EXTRA and name.kind == "PersistentVolumeClaim":
            if not any(_mounts(self.choices.after(each), name) for each in self._resources):
                yield Topic.DATA, f"{name} stays, but nothing of the release uses its data."
        elif action == Action.PRUNE:
            yield from self._of_pruning(resource)
        elif (patch := self.choices.patch(resource)) and _changes_pods(resource, patch.result):
            yield from _of_rollout(resource, patch.result)
        if (written := self.choices.written(resource)) and resource.live:
            yield from _of_write(resource, resource.live, written.result)

    def _of_pruning(self, resource: Resource) -> Iterator[Note]:
        name, kind = resource.identity, kinds.kind_of(resource.identity)
        if risk := self.compared.offers[resource.key].confirmations.get(Action.PRUNE):
            yield Topic.DATA, risk
        elif kind in kinds.WORKLOADS:
            yield Topic.DOWNTIME, f"{name} and its pods are deleted."
            if value_at(resource.live, ("spec", "volumeClaimTemplates")):
                yield Topic.DATA, f"The claims of {name} stay, but nothing takes over their data."
        elif kind == kinds.SERVICE:
            yield Topic.ADDRESSES, f"{name} is deleted, and its name and address with it."

    def _of_hooks(self, steps: Sequence[StepSpec]) -> Iterator[Note]:
        record = self.compared.comparison.target.record
        for step in steps:
            if isinstance(step, SkipHook):
                yield Topic.WARNINGS, f"The {step.event} hook {step.name} is skipped."
            elif isinstance(step, RunHook) and not _only_gives_access(step):
                has_failed = record and record.hooks[step.hook].phase in ("Failed", "Running")
                again = " It did not succeed the last time." if has_failed else ""
                yield Topic.JOBS, f"{step.description}.{again}"
                yield (
                    Topic.UNCHECKED,
                    "What a hook does when it runs cannot be checked in a dry-run.",
                )

    def _of_release(self) -> Iterator[Note]:
        subject = self.compared.comparison.subject
        newest = subject.base[-1] if subject.base else None
        if (
            self.compared.writes_revision
            and newest
            and newest.status.startswith(("pending", "uninstalling"))
        ):
            process = f"the Helm process that left revision {newest.version} {newest.status}"
            if HELM_STOPPED in self.choices.confirm:
                yield (
                    Topic.WARNINGS,
                    f"The proposer confirms that {process} has stopped. Refloat cannot check "
                    "that. If it still runs, it and this plan overwrite each other.",
                )
            else:
                yield (
                    Topic.UNCHECKED,
                    f"Whether {process} has really stopped. Refloat goes only by the "
                    "revision's age.",
                )
        number = subject.target.number
        later = [
            it for it in subject.base if number and it.version > number and not is_recovery(it)
        ]
        if tried := attempt_of(later):
            yield (
                Topic.WARNINGS,
                "The chart and values in your repository do not change: deploying them again "
                f"brings back what revision {tried.version} tried.",
            )
        if controller := self.compared.controller:
            yield Topic.WARNINGS, controller.resume_warning


def _of_rollout(resource: Resource, after: Json) -> Iterator[Note]:
    if rolls(after):
        name = resource.identity
        yield Topic.RESTARTS, f"The pods of {name} that run another template are replaced."
        if outage := rollout_outage(resource):
            yield Topic.DOWNTIME, outage


def _of_write(resource: Resource, live: Json, after: Json) -> Iterator[Note]:
    name, kind = resource.identity, kinds.kind_of(resource.identity)

    def changes(*path: str) -> bool:
        return any(differences(value_at(live, path), value_at(after, path)))

    if kind in ROLLING and changes("spec", "replicas"):
        replicas = after["spec"]["replicas"]
        yield Topic.WARNINGS if replicas else Topic.DOWNTIME, f"{name} is scaled to {replicas}."
    if kind == kinds.SERVICE and (changes("spec", "ports") or changes("spec", "type")):
        yield Topic.ADDRESSES, f"The type or the ports of {name} change."
    # A supplied value was rehearsed as if it differed, which says nothing about whether it does.
    keys = differences(live.get("data"), after.get("data"), ("data",))
    if kind == kinds.SECRET and any(each not in resource.blind for each in keys):
        yield Topic.WARNINGS, f"Values in {name} change, but not what was set up with them."


def _changes_pods(resource: Resource, after: Json) -> bool:
    template = ("spec", "template")
    changes = value_at(resource.live, template) != value_at(after, template)
    return changes and kinds.kind_of(resource.identity) in ROLLING


def _mounts(obj: Json | None, claim: Identity) -> bool:
    found = (
        parse_document(obj, replace(Identity.of(obj), namespace=claim.namespace)) if obj else None
    )
    if isinstance(found, Workload):
        return claim in found.claims
    spec = value_at(obj, ("spec",)) if obj and obj["kind"] != "CustomResourceDefinition" else None
    return any(
        path[-1:] == ("claimName",) and value_at(spec, path) == claim.name for path in leaves(spec)
    )


def _only_gives_access(hook: StepSpec) -> bool:
    name = hook.identity
    return name is not None and (name.group == kinds.RBAC or name.kind == "ServiceAccount")


def _owned_by_others(resource: Resource) -> str:
    """An autoscaler counts even while it agrees with the chart, or its next move would make the
    plan stale."""
    if resource.verdict != Verdict.IN_SYNC or resource.live is None:
        return ""
    paths = {path for path, _ in resource.held}
    if value_at(resource.desired, REPLICAS) is not None and is_autoscaled(resource.live):
        paths.add(path_text(REPLICAS))
    return ", ".join(sorted(paths))


def _overwrite_warning(resource: Resource) -> str:
    paths = [change.path for change in resource.changes if not change.path.startswith("metadata.")]
    what = f"will overwrite {', '.join(paths)} in" if paths else "takes over"
    return f"The upgrade {what} {resource.identity}, and an uninstall will delete it."
