"""The release as a plan would leave it. Pure."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from recovery.predict.changes import Change
from recovery.predict.facts import ClusterFacts, admission_key
from recovery.predict.rollouts import Rollout, rollout_of
from releases.kube.identity import Identity, Json
from releases.snapshots.admission import Admission
from releases.workloads import kinds
from releases.workloads.objects import Object, parse_document
from releases.workloads.pods import Pod
from releases.workloads.selectors import LabelIndex, Selector
from releases.workloads.snapshot import Snapshot


@dataclass(frozen=True)
class EndState:
    namespace: str
    changes: Sequence[Change]
    facts: ClusterFacts
    # The objects of the hooks that run before anything is applied.
    hooks: Mapping[Identity, Json] = field(default_factory=dict, repr=False)
    # Those of the hooks that run after that. A plan runs one before it waits for what needs it.
    later_hooks: Mapping[Identity, Json] = field(default_factory=dict, repr=False)
    # A plan prunes once the new pods are ready. Helm prunes at once.
    waits_before_pruning: bool = True

    @property
    def snapshot(self) -> Snapshot:
        """Of the release now."""
        return self.facts.snapshot

    @cached_property
    def by_identity(self) -> Mapping[Identity, Change]:
        return {each.identity: each for each in self.changes}

    @cached_property
    def rollouts(self) -> Mapping[Identity, Rollout]:
        """Of each workload whose pods could be read."""
        return {
            each.identity: rollout_of(each, self.snapshot)
            for each in self.of_kind(*kinds.WORKLOADS)
            if each.identity.namespace in self.snapshot.pods and not each.unread
        }

    @cached_property
    def hook_objects(self) -> Mapping[Identity, Object]:
        hooks = {**self.later_hooks, **self.hooks}
        return {name: parse_document(body, name) for name, body in hooks.items()}

    def of_kind(self, *wanted: kinds.Kind) -> Iterator[Change]:
        return (each for each in self.changes if each.kind in wanted)

    def rollouts_in(self, namespace: str) -> list[Rollout]:
        return [each for each in self.rollouts.values() if each.identity.namespace == namespace]

    def selected_by(self, service: Change) -> list[Rollout]:
        """The workloads whose pods its selector matches afterwards."""
        selector = Selector.of_service(service.after)
        near = self._rollouts_by_label.candidates(service.identity.namespace, selector)
        return [each for each in near if each.is_selected_by(selector)]

    def active_pods(self, namespace: str) -> list[Pod]:
        """Whoever runs them."""
        return [pod for pod in self.snapshot.pods.get(namespace, ()) if pod.is_active]

    def is_known(self, identity: Identity) -> bool:
        change = self.by_identity.get(identity)
        if change:
            return not change.unread
        return identity in self.hook_objects or identity in self.snapshot.objects

    def after(self, identity: Identity) -> Object | None:
        """Any object that pods refer to, whether or not it is the release's."""
        hook = self.hook_objects.get(identity)
        if change := self.by_identity.get(identity):
            return change.new or hook
        live = self.snapshot.objects.get(identity)
        # A hook never replaces a claim.
        return live if live and live.kind == kinds.CLAIM else hook or live

    def writes(self, identity: Identity) -> bool:
        change = self.by_identity.get(identity)
        return identity in self.hook_objects or (change is not None and change.is_written)

    def admission(self, rollout: Rollout) -> Admission:
        key = admission_key(rollout.identity, rollout.template)
        return self.facts.admissions.get(key, Admission())

    @cached_property
    def _rollouts_by_label(self) -> LabelIndex[Rollout]:
        return LabelIndex((it, name.namespace, it.labels) for name, it in self.rollouts.items())
