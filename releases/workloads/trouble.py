"""Why one object of a snapshot is not ready, from its pods, claims and events."""

import re
from dataclasses import dataclass, field

from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import Claim, Workload
from releases.workloads.pods import VAGUE, Pod, PodFault, PodSymptom
from releases.workloads.readiness import PODS_REFUSED
from releases.workloads.snapshot import Snapshot

# For how long a container has to run: after a crash, and after its first start.
SECONDS_AFTER_A_CRASH = 10
SECONDS_AFTER_A_START = 3

_UNMOUNTABLE = re.compile(r'FailedMount: .*: ((?:secret|configmap) "[^"]+" not found)')
# From the volume controller's event, which has no field for it.
_NO_SUCH_CLASS = re.compile(r'storageclass\S* "[^"]*" not found')


@dataclass(frozen=True)
class Trouble:
    # A sentence that names the object. Unmasked.
    text: str
    # Waiting will not help: an image that cannot be pulled, a crash loop, a failed Job, a deadline.
    hopeless: bool = False
    # The pods that are not ready, the most relevant first.
    pods: tuple[Pod, ...] = field(default=(), repr=False)
    symptom: PodSymptom | None = None
    # Admission or a quota refuses the pods that its controller tries to create.
    pods_refused: bool = False

    @property
    def cause(self) -> str:
        """A sentence that needs no masking and stays the same while the cause does, or nothing."""
        if self.symptom and self.symptom.brief:
            return f"Its pods {self.symptom.brief}."
        return f"Its {PODS_REFUSED} by a policy or a quota." if self.pods_refused else ""


def trouble_of(snapshot: Snapshot, identity: Identity) -> Trouble | None:
    """None if it is ready or gone. Pods or events that were not read only make it vaguer."""
    found = snapshot.objects.get(identity)
    if found is None or (readiness := found.readiness).ready:
        return None
    text = f"{identity} is not ready: {readiness.reason.rstrip('.')}"
    if readiness.reason.startswith("it failed"):
        text = f"{identity} {readiness.reason.removeprefix('it ')}"
    if isinstance(found, Workload) and identity.namespace not in snapshot.pods:
        text += "; its pods could not be read."
        return Trouble(text, readiness.failed, pods_refused=readiness.pods_refused)
    stuck = [(pod, pod.symptom) for pod in snapshot.pods_of(identity) if pod.symptom]
    stuck.sort(
        key=lambda it: (not snapshot.is_current(it[0]), not it[1].hopeless, it[1].kind in VAGUE)
    )
    if not stuck:
        events = [] if readiness.pods_refused else snapshot.warnings_about(identity)
        last = next((it for it in reversed(events) if it.message not in text), None)
        # Only a Deployment says so in its status.
        if last and last.reason == "FailedCreate":
            text += f", and {PODS_REFUSED}: {last.message}."
            return Trouble(text, readiness.failed, pods_refused=True)
        text += f"; {last}." if last else "."
        return Trouble(text, readiness.failed, pods_refused=readiness.pods_refused)
    pod, symptom = stuck[0]
    symptom = _with_cause(snapshot, pod, symptom)
    text += f"; pod {pod.name} {symptom.text}"
    if symptom.kind in VAGUE and (events := snapshot.warnings_about(pod.identity, pod.uid)):
        text += f" ({events[-1]})"
    # A broken pod of an older template is about to be replaced, and a Job retries by its own rules.
    is_final = found.kind != kinds.JOB or symptom.kind == PodFault.IMAGE
    hopeless = readiness.failed or (symptom.hopeless and snapshot.is_current(pod) and is_final)
    unready = tuple(pod for pod, _ in stuck)
    return Trouble(f"{text.rstrip('.')}.", hopeless, unready, symptom, readiness.pods_refused)


def lasting_trouble(snapshot: Snapshot, identity: Identity, patience: float) -> Trouble | None:
    """Only what waiting does not fix. `patience`: for how many seconds a pod may be unready."""
    found, trouble = snapshot.objects.get(identity), trouble_of(snapshot, identity)
    if found is None or trouble is None or found.terminating:
        return None
    if not isinstance(found, Workload):
        return trouble if found.readiness.reported else None
    lasts = trouble.hopeless or _outlasts(snapshot, trouble, patience)
    return trouble if lasts and not ready_on_live_nodes(snapshot, identity) else None


def ready_on_live_nodes(snapshot: Snapshot, identity: Identity) -> str:
    """A DaemonSet never looks ready while one of its nodes is down, whatever a plan does.
    If that is all that is wrong with it, a sentence that says so."""
    workload, pods = snapshot.get(identity, Workload), snapshot.pods_of(identity)
    if workload is None or workload.kind != kinds.DAEMON_SET or not workload.is_observed:
        return ""
    dead = snapshot.dead_nodes(pods)
    others = [pod for pod in pods if pod.node not in dead]
    has_all = len(others) >= max(workload.wanted - len(dead), 1)
    if not (dead and has_all and all(pod.is_ready for pod in others)):
        return ""
    text = f"Ready on every node except {', '.join(sorted(dead))} (not ready)."
    old = [pod for pod in others if not snapshot.is_current(pod)]
    if not old or not workload.strategy.rolls:
        return text
    if not 0 < workload.strategy.unavailable(workload.wanted) <= len(dead):
        return ""
    return (
        f"{text} That uses up its maxUnavailable, so {len(old)} of its pods keep the old template "
        "until the node is back or is deleted."
    )


def recent_crash(snapshot: Snapshot, identity: Identity) -> str:
    """A container with no readiness probe is ready from the moment it starts, even if it is about
    to crash again. So one look at a workload's status can be too hopeful."""
    for pod, name, age in _running(snapshot, identity):
        ended = next(it.last_termination for it in pod.containers if it.name == name)
        if ended and ended.exit_code and age < SECONDS_AFTER_A_CRASH:
            return f"The container {name} of pod {pod.name} has just crashed."
    return ""


def seconds_to_prove(snapshot: Snapshot, identity: Identity) -> float:
    """Until every container that has no probe has run long enough to be believed."""
    ages = [
        age
        for pod, name, age in _running(snapshot, identity)
        for each in pod.spec.containers
        if each.get("name") == name and not each.keys() & {"readinessProbe", "startupProbe"}
    ]
    return max([SECONDS_AFTER_A_START - age for age in ages] + [0])


def _running(snapshot: Snapshot, identity: Identity) -> list[tuple[Pod, str, float]]:
    """Each container that a runtime has started, and for how many seconds it has run."""
    return [
        # A node's clock can be ahead.
        (pod, each.name, abs((snapshot.taken_at - each.running_since).total_seconds()))
        for pod in snapshot.pods_of(identity)
        for each in pod.containers
        if pod.is_active and each.running_since and not each.is_init
    ]


def _with_cause(snapshot: Snapshot, pod: Pod, symptom: PodSymptom) -> PodSymptom:
    """Where the pod's status is vague, its claims or its events may not be."""
    if symptom.kind == PodFault.UNSCHEDULABLE:
        # Where a claim waits for its pod to be placed, it has no warning, and the scheduler's
        # reason is the real one.
        for name in pod.spec.claims.values():
            claim = snapshot.get(Identity(*kinds.CLAIM, pod.identity.namespace, name), Claim)
            if claim is None or not claim.was_never_bound:
                continue
            why = [each.message for each in snapshot.warnings_about(claim.identity)[-1:]]
            if not claim.storage_class:
                why = why or ["it names no StorageClass, and the cluster has no default one"]
            if why:
                text, brief = f"waits for the claim {name}: {why[0]}", f"wait for the claim {name}"
                return PodSymptom(PodFault.CLAIM, text, brief, claim=name)
    if symptom.kind == PodFault.STARTING:
        # The latest event is mostly a bare time-out; an earlier one has the reason.
        for event in reversed(snapshot.warnings_about(pod.identity, pod.uid)):
            if lacking := _UNMOUNTABLE.match(str(event)):
                text = f"cannot mount a volume: {lacking[1]}"
                return PodSymptom(PodFault.CONFIG, text, text)
            if "Multi-Attach error" in event.message:
                text = "a volume that another node still holds"
                return PodSymptom(PodFault.ATTACH, f"needs {text}", f"need {text}")
    return symptom


def _outlasts(snapshot: Snapshot, trouble: Trouble, patience: float) -> bool:
    """As with a sealed vault: every plan that waited for it would fail. A pod that lacks a Secret
    is different: its needs tell whether a plan creates that."""
    if trouble.symptom is None or trouble.symptom.kind == PodFault.CONFIG:
        return False
    if trouble.symptom.claim and _NO_SUCH_CLASS.search(trouble.symptom.text):
        return True
    since = trouble.pods[0].ready_changed_at or snapshot.taken_at
    return (snapshot.taken_at - since).total_seconds() > patience
