"""The release as a plan would leave it. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from recovery.predict.changes import Change
from recovery.predict.facts import Admission, ClusterFacts, admission_key
from recovery.predict.podspec import workload_of
from recovery.predict.rollouts import Rollout, rollout_of
from recovery.steps import kinds
from releases.kube.identity import Identity, Json


@dataclass(frozen=True)
class EndState:
    namespace: str
    changes: Sequence[Change]
    facts: ClusterFacts
    # The objects of the hooks that run before anything is applied.
    hooks: Mapping[Identity, Json] = field(default_factory=dict, repr=False)
    # A plan prunes once the new pods are ready. Helm prunes at once.
    waits_before_pruning: bool = True

    @cached_property
    def by_identity(self) -> Mapping[Identity, Change]:
        return {each.identity: each for each in self.changes}

    @cached_property
    def rollouts(self) -> Mapping[Identity, Rollout]:
        """Of each workload whose pods could be read."""
        owned: dict[Identity, list[Json]] = {}
        for pods in self.facts.pods.values():
            for pod in pods:
                owned.setdefault(workload_of(pod), []).append(pod)
        return {
            each.identity: rollout_of(each, owned.get(each.identity, ()), self.facts)
            for each in self.of_kind(*kinds.WORKLOADS)
            if each.identity.namespace in self.facts.pods and not each.unread
        }

    def of_kind(self, *wanted: kinds.Kind) -> Iterator[Change]:
        return (each for each in self.changes if each.kind in wanted)

    def rollouts_in(self, namespace: str) -> list[Rollout]:
        return [each for each in self.rollouts.values() if each.identity.namespace == namespace]

    def is_known(self, identity: Identity) -> bool:
        change = self.by_identity.get(identity)
        if change:
            return not change.unread
        return identity in self.hooks or identity in self.facts.objects

    def after(self, identity: Identity) -> Json | None:
        """Any object that pods refer to, whether or not it is the release's."""
        if change := self.by_identity.get(identity):
            return change.after or self.hooks.get(identity)
        live = self.facts.objects.get(identity)
        # A hook never replaces a claim.
        keeps = live and kinds.kind_of(identity) in kinds.DESTROYS
        return live if keeps else self.hooks.get(identity) or live

    def writes(self, identity: Identity) -> bool:
        change = self.by_identity.get(identity)
        return identity in self.hooks or (change is not None and change.is_written)

    def admission(self, rollout: Rollout) -> Admission:
        key = admission_key(rollout.identity, rollout.template)
        return self.facts.admissions.get(key, Admission())
