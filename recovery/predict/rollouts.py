"""Which of a workload's pods stop, and how many have to start. Pure."""

from dataclasses import dataclass, field
from functools import cached_property

from recovery.predict.changes import Change, Fate
from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import Workload
from releases.workloads.pods import Pod
from releases.workloads.selectors import Selector
from releases.workloads.snapshot import Snapshot
from releases.workloads.templates import PodTemplate


@dataclass(frozen=True)
class Rollout:
    change: Change
    wanted: int
    # Its pods now: those that are there afterwards, and those that go if the rollout completes.
    kept: tuple[Pod, ...] = field(repr=False)
    outdated: tuple[Pod, ...] = field(repr=False)
    # A DaemonSet's pods on nodes that are down. They are in neither group.
    stranded: tuple[Pod, ...] = field(default=(), repr=False)

    @property
    def identity(self) -> Identity:
        return self.change.identity

    @property
    def template(self) -> PodTemplate:
        return self.change.template_after

    @cached_property
    def workload(self) -> Workload | None:
        """As it is afterwards."""
        return self.change.new if isinstance(self.change.new, Workload) else None

    @property
    def pods(self) -> tuple[Pod, ...]:
        return (*self.kept, *self.outdated)

    @property
    def new_pods(self) -> int:
        return max(self.wanted - len(self.kept), 0)

    @property
    def labels(self) -> set[tuple[str, str]]:
        """All that one of its pods may have afterwards."""
        return set(self.template.labels.items()).union(*(it.labels.items() for it in self.pods))

    def is_selected_by(self, selector: Selector) -> bool:
        """Whether it matches one of the pods that it has afterwards."""
        if self.workload is None or not selector:
            return False
        if any(selector.matches(pod.labels) for pod in self.kept):
            return True
        if self.kept and not self.new_pods and self.change.fate != Fate.RECREATED:
            return False
        # Some applications label their own pods, to mark a leader.
        old, new = self.change.template_before.labels, self.template.labels
        own = ({k: v for k, v in pod.labels.items() if k not in old} for pod in self.pods)
        return self.workload.is_selected_by(selector) or any(
            selector.matches({**each, **new}) for each in own
        )

    @property
    def ready_now(self) -> int:
        return sum(pod.is_ready for pod in self.pods)

    @property
    def stuck(self) -> tuple[Pod, ...]:
        """A StatefulSet never replaces a pod that is not ready, so Refloat deletes it."""
        waits = self.change.fate not in (Fate.ABANDONED, Fate.DELETED)
        if self.change.kind != kinds.STATEFUL_SET or not waits:
            return ()
        return tuple(pod for pod in self.outdated if not pod.is_ready)

    @property
    def stopped(self) -> tuple[Pod, ...]:
        """The pods that stop in the course of the plan, which waits for any rollout to end."""
        return () if self._is_left else self.outdated

    @property
    def stranded_to_delete(self) -> tuple[Pod, ...]:
        """Their controller deletes these, but that cannot finish until the node is back."""
        return tuple(it for it in self.stranded if not (self._is_left or _stays(self.change, it)))

    @property
    def _is_left(self) -> bool:
        return self.change.fate == Fate.ABANDONED and not self.change.is_written

    @property
    def allowed_unavailable(self) -> int:
        after = self.workload
        if after is None or self.change.stops_pods_first or after.kind not in kinds.ROLLING:
            return self.wanted
        return after.strategy.unavailable(self.wanted)

    @property
    def ready_if_blocked(self) -> int:
        """How many pods are ready in the end if no new one can start."""
        if not self.change.is_written:
            return self.ready_now
        protected = min(self.ready_now, self.wanted - self.allowed_unavailable)
        return max(sum(pod.is_ready for pod in self.kept), protected)


def rollout_of(change: Change, snapshot: Snapshot) -> Rollout:
    own = snapshot.pods_of(change.identity)
    pods = [pod for pod in own if pod.is_active and pod.workload == change.identity]
    old, new = change.old, change.new
    wanted = new.wanted if isinstance(new, Workload) else 0
    stranded: tuple[Pod, ...] = ()
    if change.kind == kinds.DAEMON_SET and new and isinstance(old, Workload):
        dead = snapshot.dead_nodes(pods)
        stranded = tuple(pod for pod in pods if pod.node in dead)
        pods = [pod for pod in pods if pod.node not in dead]
        wanted = max(old.wanted - len(stranded), len(pods))
    elif change.kind in kinds.RUN_TO_COMPLETION and change.fate not in (
        Fate.CREATED,
        Fate.RECREATED,
    ):
        wanted = min(wanted, len(pods))
    kept: list[Pod] = []
    outdated: list[Pod] = []
    for pod in sorted(pods, key=lambda each: each.name):
        (kept if wanted and _stays(change, pod) else outdated).append(pod)
    return Rollout(change, wanted, tuple(kept), tuple(outdated), stranded)


def _stays(change: Change, pod: Pod) -> bool:
    after, live = change.new, change.template_before
    if not isinstance(after, Workload) or change.replaces_pods:
        return False
    if change.kind == kinds.STATEFUL_SET:
        if pod.ordinal not in after.ordinals:
            return False
        if pod.ordinal < after.first_ordinal + after.strategy.partition:
            return True
    if change.kind not in kinds.ROLLING or not after.strategy.rolls:
        return True
    template = after.template
    if change.supplied and not template.is_same_as(live):
        # A match with an older template would confirm a guess of the secret values in it.
        return False
    return (pod.made_from or live).is_same_as(template)
