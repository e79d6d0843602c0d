"""Which of a target's hooks still have to run, and which leftovers block them."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from recovery.recipes.binding import lockout_risk
from recovery.recipes.context import RecipeContext
from recovery.recipes.volumes import why_no_hook_replaces
from recovery.steps import deletable
from releases.compare.objects import essence
from releases.compare.result import Comparison, Verdict
from releases.diagnosis.generated import SUFFIX_LENGTH, generated_name, name_prefix
from releases.helm.manifest import ManifestError, documents_in, parse_manifest
from releases.helm.record import Hook, Record, parse_time
from releases.kube.client import KubeError, Write
from releases.kube.discovery import ApiResource, BadName, Discovery
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Identity, Json, group_of
from releases.snapshots.reading import has_completed, why_not_ready
from releases.workloads import kinds
from releases.workloads.documents import bodies_in
from releases.workloads.readiness import assess
from releases.workloads.templates import PodTemplate

BEFORE_CREATION = "before-hook-creation"
ON_SUCCESS = "hook-succeeded"


@dataclass(frozen=True)
class HookObject:
    """One object of a hook, as it is in the cluster now."""

    hook: Hook
    # The hook's position in its record.
    index: int
    event: str = ""
    identity: Identity | None = None
    api: ApiResource | None = None
    body: Json = field(default_factory=dict, repr=False)
    live: Json | None = field(default=None, repr=False)
    # Why a plan that runs it is refused.
    problem: str = ""
    # The attempt itself started it and it has not failed: it is awaited, not run again.
    underway: bool = False
    # It succeeded, but the attempt was stopped before it could delete it as its policy says.
    spent: bool = False
    # It waits for an image that the plan's target may correct, so it is deleted as a leftover.
    cannot_start: bool = False

    @property
    def name(self) -> str:
        """As `skip_hooks` takes it."""
        return self.hook.name or str(value_at(self.body, ("metadata", "generateName")) or "")

    @property
    def policies(self) -> tuple[str, ...]:
        if self.identity and not self.is_protected and deletable.loss_from_deleting(self.body):
            # Its volumes would go with it, so it is not deleted after its run.
            return (BEFORE_CREATION,)
        return self.hook.delete_policies or (BEFORE_CREATION,)

    @property
    def is_protected(self) -> bool:
        return self.identity is not None and kinds.kind_of(self.identity) in deletable.DESTROYS

    @property
    def blocks_next_run(self) -> bool:
        """It exists, and its own policy would not remove it before the next run."""
        stays = self.is_protected or self.underway or self.spent or bool(self.problem)
        stays = stays or bool(name_prefix(self.body))
        return (
            self.live is not None
            and not stays
            and (self.cannot_start or BEFORE_CREATION not in self.policies)
        )

    @property
    def template(self) -> PodTemplate:
        return PodTemplate.of(self.body) if self.identity else PodTemplate()

    def is_due(self, skipped: Collection[str]) -> bool:
        return self.identity is not None and not self.spent and self.name not in skipped

    @property
    def leftover_name(self) -> str:
        return f"{self.name}:leftover"


@dataclass(frozen=True)
class Schedule:
    pre: tuple[HookObject, ...] = ()
    post: tuple[HookObject, ...] = ()
    leftovers: tuple[HookObject, ...] = ()
    # Positions of the hooks that succeeded in the failed attempt.
    done: tuple[int, ...] = ()


def schedule(
    context: RecipeContext, operation: str, *, resuming: bool, retries: Collection[int]
) -> Schedule:
    """`resuming`: the phases in the target's record are those of the attempt to be finished.
    `retries`: the revisions of failed plans that tried to finish it, and may have got further."""
    comparison = context.comparison
    target = comparison.target.record
    assert target is not None
    finder = _Finder(context)
    attempts = [target, *(each for each in comparison.subject.base if each.version in retries)]
    done = {it for each in attempts if resuming for it in _done_hooks(comparison, each, operation)}
    done |= {
        it for each in attempts if resuming for it in finder.completed_and_removed(each, operation)
    }
    pre, post = (
        _of_event(finder, target, event, done, attempts[-1] if resuming else None)
        for event in (f"pre-{operation}", f"post-{operation}")
    )
    # A Job that is underway for the first event still has its run for the second ahead.
    due_first = {each.index for each in pre if not each.spent}
    post = tuple(replace(it, underway=False) if it.index in due_first else it for it in post)
    pre = (*_overwritten(finder, comparison, {each.index for each in (*pre, *post)}), *pre)
    failed_before = [
        found
        for record in comparison.subject.base
        for index, hook in enumerate(record.hooks)
        if hook.phase in ("Failed", "Running") and hook.kind in ("Job", "Pod")
        for found in finder.objects(hook, index, "", None)
        if found.live and assess(found.live).failed
    ]
    awaited = {each.identity for each in pre if each.underway or each.spent}
    blocking = (it for it in (*failed_before, *pre, *post) if it.blocks_next_run)
    leftovers = {it.identity: it for it in blocking if it.identity not in awaited}
    newest = comparison.subject.base[-1] if comparison.subject.base else target
    pre, post = (tuple(_with_own_name(it, newest) for it in each) for each in (pre, post))
    return Schedule(pre, post, tuple(leftovers.values()), tuple(sorted({at for _, at in done})))


def _overwritten(finder: "_Finder", comparison: Comparison, due: set[int]) -> Iterator[HookObject]:
    """The target's hooks that only hold settings, where a later revision has put its own in their
    place. No rollback runs them, so the next pod to start would get those."""
    subject, target = comparison.subject, comparison.target.record
    assert target is not None
    number = comparison.target.number
    later = [
        (name, _settings(body))
        for record in subject.base
        if number and record.version > number
        for hook in record.hooks
        if hook.kind in ("ConfigMap", "Secret")
        for name, body in bodies_in(hook.manifest, subject.namespace).items()
    ]
    for index, hook in enumerate(target.hooks):
        events = [each for each in hook.events if each.endswith(("install", "upgrade"))]
        if index in due or not events or not any(name.name == hook.name for name, _ in later):
            continue
        for found in finder.objects(hook, index, events[-1], None):
            live = _settings(found.live) if found.live and not found.problem else None
            if (found.identity, live) in later and live != _settings(found.body):
                yield replace(found, hook=replace(hook, delete_policies=(BEFORE_CREATION,)))


def _settings(config: Json) -> list[object]:
    return [essence(config).get(part) or {} for part in ("data", "binaryData")]


def _with_own_name(found: HookObject, newest: Record) -> HookObject:
    """The plan chooses the name that the API server would generate: a worker that starts the step
    over then finds the object, and does not run the hook twice."""
    prefix = name_prefix(found.body)
    if not prefix or found.identity is None or found.underway or found.spent:
        return found
    run = (newest.name, newest.version, newest.deployed_at, found.event, found.index)
    name = prefix + hashlib.sha256(" ".join(map(str, run)).encode()).hexdigest()[:SUFFIX_LENGTH]
    body = with_value(found.body, ("metadata", "name"), name)
    return replace(found, identity=replace(found.identity, name=name), body=body, live=None)


def _of_event(
    finder: "_Finder",
    target: Record,
    event: str,
    done: set[tuple[str, int]],
    attempt: Record | None,
) -> tuple[HookObject, ...]:
    """Hooks that only provide something, such as a Job's account, count as done only while they
    exist: when one hook fails, Helm deletes those before it that are marked `hook-succeeded`."""
    hooks = in_order(target, event)
    if all((event, index) in done for index, _ in hooks):
        return ()
    due = []
    for index, hook in hooks:
        for found in finder.objects(hook, index, event, attempt):
            if (event, index) not in done:
                due.append(found)
            elif found.identity is None:
                continue
            elif (
                found.live is None and kinds.kind_of(found.identity) not in kinds.RUN_TO_COMPLETION
            ):
                due.append(found)
            elif found.live and ON_SUCCESS in found.policies and not found.problem:
                due.append(replace(found, underway=False, spent=True))
    return tuple(due)


def in_order(record: Record, event: str) -> list[tuple[int, Hook]]:
    hooks = [(index, hook) for index, hook in enumerate(record.hooks) if event in hook.events]
    return sorted(hooks, key=lambda each: (each[1].weight, each[1].name))


def _done_hooks(comparison: Comparison, attempt: Record, operation: str) -> set[tuple[str, int]]:
    """By event and position. A hook has one phase whatever the event, so order is evidence too."""
    pre_event, post_event = f"pre-{operation}", f"post-{operation}"
    pre, post = in_order(attempt, pre_event), in_order(attempt, post_event)
    started = [
        at for at, (_, hook) in enumerate(post) if hook.phase and pre_event not in hook.events
    ]
    passed_pre = (
        bool(started)
        or re.search(rf"\b{post_event}\b", attempt.description) is not None
        or (_may_have_finished([hook.phase for _, hook in pre]) and _was_applied(comparison))
    )
    done = {(pre_event, index) for index, hook in pre if passed_pre or hook.phase == "Succeeded"}
    for at, (index, hook) in enumerate(post):
        is_about_post = pre_event not in hook.events or at < max(started, default=0)
        if hook.phase == "Succeeded" and is_about_post:
            done.add((post_event, index))
    return done


def _may_have_finished(phases: list[str]) -> bool:
    """Helm stores the phases as it starts each hook, so a kill leaves the last one `Running`.
    Under --no-hooks it stores none."""
    reached_last = set(phases[:-1]) <= {"Succeeded"} and phases[-1:] in (["Running"], ["Succeeded"])
    return reached_last or not any(phases)


def _was_applied(comparison: Comparison) -> bool:
    """Something that only the target ever rendered is live, and was written since it began."""
    subject = comparison.subject
    record = subject.target.record
    assert record is not None
    others = [each.manifest for each in subject.base if each.version != record.version]
    earlier = {_as_key(document.body) for text in set(others) for document in documents_in(text)}
    return any(
        _between(record.deployed_at, parse_time(entry.get("time") or ""), None)
        for resource in comparison.resources
        if resource.verdict == Verdict.IN_SYNC and resource.document and resource.live
        if _as_key(resource.document.body) not in earlier
        for entry in resource.live["metadata"].get("managedFields") or ()
        if entry.get("manager") == comparison.style.manager
    )


def _as_key(body: Json) -> str:
    return json.dumps(body, sort_keys=True)


class _Finder:
    def __init__(self, context: RecipeContext) -> None:
        self._context = context
        self._discovery = Discovery(context.client)

    def objects(
        self, hook: Hook, index: int, event: str, attempt: Record | None
    ) -> Iterator[HookObject]:
        try:
            for document in parse_manifest(hook.manifest):
                yield self._object(HookObject(hook, index, event, body=document.body), attempt)
        except (ManifestError, BadName) as error:
            problem = self._context.masked(f"It cannot be read: {error}")
            yield HookObject(hook, index, event, problem=problem)

    def completed_and_removed(self, attempt: Record, operation: str) -> Iterator[tuple[str, int]]:
        """The Jobs that outlived Helm, completed and removed themselves."""
        for index, hook in enumerate(attempt.hooks):
            events = {f"pre-{operation}", f"post-{operation}"} & set(hook.events)
            # With two events, nothing tells which of them the run was for.
            if hook.kind != "Job" or hook.phase not in ("Running", "Failed") or len(events) != 1:
                continue
            if all(
                found.identity
                and found.live is None
                and has_completed(self._context.client, found.identity, hook.started_at)
                for found in self.objects(hook, index, "", None)
            ):
                yield events.pop(), index

    def _object(self, found: HookObject, attempt: Record | None) -> HookObject:
        hook, index, event, body = found.hook, found.index, found.event, found.body
        api = self._discovery.find(body["apiVersion"], body["kind"])
        if api is None:
            return HookObject(hook, index, event, problem="The cluster does not serve its API.")
        default = self._context.comparison.subject.namespace
        namespace = (
            str(value_at(body, ("metadata", "namespace")) or default) if api.namespaced else ""
        )
        prefix = name_prefix(body)
        name = prefix or str(value_at(body, ("metadata", "name")) or "")
        identity = Identity(group_of(api.api_version), api.kind, namespace, name)
        if not self._context.may_see(identity):
            return HookObject(hook, index, event, problem="It is outside your grants.")
        body = with_value(body, ("metadata", "namespace"), namespace or None)
        client = self._context.client
        # The phases in a target that is not being finished are those of an earlier run.
        started = attempt.hooks[index].started_at if attempt else None if event else hook.started_at
        try:
            if generated := generated_name(client, api, namespace, body, started):
                identity = replace(identity, name=generated)
            live = client.get(api.path_of(identity)) if generated or not prefix else None
        except KubeError as error:
            if error.status != 403:
                raise
            return HookObject(hook, index, event, problem=self._context.masked(str(error)))
        if live and event and not prefix and self._cannot_start(live):
            found = HookObject(hook, index, event, identity, api, body, live, cannot_start=True)
            return replace(found, problem=self._refusal(found))
        underway = bool(live and attempt and self._is_of(attempt, attempt.hooks[index], live))
        found = HookObject(hook, index, event, identity, api, body, live, underway=underway)
        if underway or (live and found.is_protected):
            return found
        problem = why_no_hook_replaces(client, live) if live and not prefix else ""
        return replace(found, problem=problem or (self._refusal(found) if event else ""))

    def _cannot_start(self, live: Json) -> bool:
        is_hook = value_at(live, ("metadata", "annotations", "helm.sh/hook")) is not None
        is_job = kinds.kind_of(Identity.of(live)) == kinds.JOB
        if not (is_hook and is_job and self._context.comparison.target.is_user_supplied):
            return False
        trouble = why_not_ready(self._context.client, live)
        if trouble is None or trouble.symptom is None or trouble.symptom.kind != "image":
            return False
        return not any(each.state == "running" for pod in trouble.pods for each in pod.containers)

    def _refusal(self, found: HookObject) -> str:
        context, api, identity = self._context, found.api, found.identity
        assert api is not None
        assert identity is not None
        deletes = found.live is not None or found.policies != (BEFORE_CREATION,)
        if lacking := context.lacks(identity.namespace, {api: ("create", *["delete"] * deletes)}):
            return lacking
        if found.live and kinds.kind_of(identity) in kinds.BINDINGS:
            return lockout_risk(context, found.live)
        # Other refusals may only mean that an earlier step has yet to create what it needs.
        reply = context.rehearse(Write("POST", api.collection(identity.namespace), found.body))
        return context.masked(reply.message) if reply.status in (400, 422) else ""

    def _is_of(self, attempt: Record, hook: Hook, live: Json) -> bool:
        if kinds.kind_of(Identity.of(live)) not in kinds.RUN_TO_COMPLETION or assess(live).failed:
            return False
        created = parse_time(live["metadata"]["creationTimestamp"])
        began = hook.started_at if hook.phase in ("Running", "Failed", "Unknown") else None
        return _between(
            began, created, _next_attempt(self._context.comparison.subject.base, attempt)
        )


def _next_attempt(base: Sequence[Record], attempt: Record) -> datetime | None:
    return next((each.deployed_at for each in base if each.version > attempt.version), None)


def _between(start: datetime | None, moment: datetime | None, end: datetime | None) -> bool:
    # The cluster's timestamps have whole seconds.
    if start is None or moment is None or moment < start.replace(microsecond=0):
        return False
    return end is None or moment < end.replace(microsecond=0)
