"""Which of a workload's pods stop, and how many have to start. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from recovery.predict import strategy
from recovery.predict.changes import ROLLING as ROLLING
from recovery.predict.changes import Change, Fate
from recovery.predict.facts import ClusterFacts
from recovery.predict.nodes import node_of
from recovery.predict.podspec import is_ready, label_pairs, labels_of, name_of, template_of
from recovery.steps import kinds
from releases.kube.fields import differences
from releases.kube.identity import Identity, Json


@dataclass(frozen=True)
class Rollout:
    change: Change
    wanted: int
    # Its pods now: those that are there afterwards, and those that go if the rollout completes.
    kept: tuple[Json, ...] = field(repr=False)
    outdated: tuple[Json, ...] = field(repr=False)

    @property
    def identity(self) -> Identity:
        return self.change.identity

    @property
    def template(self) -> Json:
        return template_of(self.change.after)

    @property
    def pods(self) -> tuple[Json, ...]:
        return (*self.kept, *self.outdated)

    @property
    def new_pods(self) -> int:
        return max(self.wanted - len(self.kept), 0)

    @cached_property
    def pod_labels_after(self) -> set[frozenset[tuple[str, str]]]:
        """Each set of labels that one of its pods may have afterwards."""
        if self.change.after is None:
            return set()
        old, new = labels_of(template_of(self.change.before)), labels_of(self.template)
        # Some applications label their own pods, to mark a leader.
        own = [{k: v for k, v in labels_of(pod).items() if k not in old} for pod in self.pods]
        variants = [labels_of(pod) for pod in self.kept]
        if self.new_pods or not self.kept or self.change.fate == Fate.RECREATED:
            variants += [each | new for each in ({}, *own)]
        return set(map(label_pairs, variants))

    @property
    def ready_now(self) -> int:
        return sum(map(is_ready, self.pods))

    @property
    def stuck(self) -> tuple[Json, ...]:
        """A StatefulSet never replaces a pod that is not ready, so Refloat deletes it."""
        waits = self.change.fate not in (Fate.ABANDONED, Fate.DELETED)
        if self.change.kind != kinds.STATEFUL_SET or not waits:
            return ()
        return tuple(pod for pod in self.outdated if not is_ready(pod))

    @property
    def stopped(self) -> tuple[Json, ...]:
        """The pods that stop because of the plan."""
        return self.outdated if self.change.is_written else self.stuck

    @property
    def allowed_unavailable(self) -> int:
        after = self.change.after
        if after is None or self.change.stops_pods_first or self.change.kind not in ROLLING:
            return self.wanted
        return strategy.allowed_unavailable(after, self.wanted)

    @property
    def ready_if_blocked(self) -> int:
        """How many pods are ready in the end if no new one can start."""
        if not self.change.is_written:
            return self.ready_now
        protected = min(self.ready_now, self.wanted - self.allowed_unavailable)
        return max(sum(map(is_ready, self.kept)), protected)


def rollout_of(change: Change, pods: Sequence[Json], facts: ClusterFacts) -> Rollout:
    wanted = strategy.replicas_of(change.after)
    if change.kind == kinds.DAEMON_SET and change.after and change.before:
        alive = [pod for pod in pods if node_of(pod) not in facts.dead_nodes]
        wanted = max(strategy.replicas_of(change.before) - (len(pods) - len(alive)), len(alive))
        pods = alive
    elif change.kind in (kinds.JOB, kinds.POD) and change.fate not in (
        Fate.CREATED,
        Fate.RECREATED,
    ):
        wanted = min(wanted, len(pods))
    kept: list[Json] = []
    outdated: list[Json] = []
    for pod in sorted(pods, key=name_of):
        (kept if wanted and _stays(change, pod, facts) else outdated).append(pod)
    return Rollout(change, wanted, tuple(kept), tuple(outdated))


def _stays(change: Change, pod: Json, facts: ClusterFacts) -> bool:
    after, live_template = change.after, template_of(change.before)
    if after is None or change.replaces_pods:
        return False
    if change.kind == kinds.STATEFUL_SET:
        ordinal = int(name_of(pod).rpartition("-")[2])
        if ordinal not in strategy.ordinals_of(after):
            return False
        if ordinal < strategy.first_updated_ordinal(after):
            return True
    if change.kind not in ROLLING or not strategy.rolls(after):
        return True
    # A document has no defaults filled in, so it cannot be compared with a pod's template.
    template = live_template if change.fate == Fate.RECREATED else template_of(after)
    if change.supplied and not _same(template, live_template):
        # A match with an older template would confirm a guess of the secret values in it.
        return False
    return _same(facts.pod_templates.get(pod["metadata"]["uid"], live_template), template)


def _same(one: Json, other: Json) -> bool:
    return not any(differences(one, other))
