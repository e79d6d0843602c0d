"""Whether a release works: the one answer for the list, the page, a prediction and a result."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.objects import Claim, Object, Service, Workload
from releases.workloads.snapshot import Expected, Snapshot
from releases.workloads.trouble import ready_on_live_nodes, recent_crash, trouble_of

_READY = "Its workloads and Services are ready."
_NOTHING_RUNS = "It has no long-running workload or Service to check."
_MOST_SENTENCES = 3


class Condition(StrEnum):
    """Worst first."""

    DOWN = "down"
    DEGRADED = "degraded"
    UNKNOWN = "unknown"
    SERVING = "serving"


class Symptom(StrEnum):
    MISSING = "missing"
    NO_PODS = "no_ready_pods"
    NO_ENDPOINTS = "no_endpoints"
    ROLLOUT = "rollout_stuck"
    SOME_PODS = "pods_not_ready"
    SCALED_TO_ZERO = "scaled_to_zero"
    CLAIM = "claim_not_bound"
    NOT_READY = "resource_not_ready"


SYMPTOM_LABELS: dict[str, str] = {
    Symptom.MISSING: "Missing resource",
    Symptom.NO_PODS: "No ready pods",
    Symptom.NO_ENDPOINTS: "No endpoints",
    Symptom.ROLLOUT: "Stuck rollout",
    Symptom.SOME_PODS: "Pods not ready",
    Symptom.SCALED_TO_ZERO: "Scaled to zero",
    Symptom.CLAIM: "Claim not bound",
    Symptom.NOT_READY: "Resource not ready",
}


@dataclass(frozen=True)
class Problem:
    identity: Identity
    condition: Condition
    symptom: Symptom
    # Follows the object's name. It has no count that changes while the problem lasts.
    text: str
    # How many pods of a workload are updated. While this rises, its rollout is not stuck.
    progress: int = 0
    # A sentence on why, where the snapshot has the detail. Like `text`, it needs no masking.
    cause: str = ""

    def sentence(self, shown: Collection[str] | None = None) -> str:
        """With `shown`, it names no object that is in another namespace."""
        if shown is None or self.identity.namespace in ("", *shown):
            return f"{self.identity} {self.text}. {self.cause}".strip()
        return f"A resource outside the release's namespace {self.text}."


@dataclass(frozen=True)
class Health:
    condition: Condition
    reason: str
    # Worst first.
    problems: tuple[Problem, ...] = ()


UNINSTALLED = Health(Condition.UNKNOWN, "It is uninstalled.")
NOT_INSTALLED = Health(Condition.UNKNOWN, "It is not installed.")
NOT_READ = Health(Condition.UNKNOWN, "Its workloads or their endpoints could not be read.")


def judge(snapshot: Snapshot) -> Health:
    """At this moment, with no grace period. What could not be read is never fine."""
    if problems := _Judge(snapshot).problems():
        return health_of(problems)
    if reasons := dict.fromkeys(each.reason for each in snapshot.unread.values()):
        return Health(Condition.UNKNOWN, _few(list(reasons)))
    rolling = [it for it in snapshot.workloads.values() if it.kind in kinds.ROLLING]
    idle = [
        f"{each.identity} is scaled to zero."
        for each in rolling
        if not each.wanted
        and each.kind != kinds.DAEMON_SET
        and each.identity.namespace == snapshot.namespace
    ]
    if any(each.wanted for each in rolling) or any(snapshot.endpoints.values()):
        rest = "Its other workloads and Services are ready." if idle else _READY
        return Health(Condition.SERVING, f"{_few(idle)} {rest}".strip())
    return Health(Condition.SERVING, _few(idle) or _NOTHING_RUNS)


def health_of(problems: Sequence[Problem], shown: Collection[str] | None = None) -> Health:
    """`problems` are worst first, and there is at least one."""
    condition = problems[0].condition
    worst = (it.sentence(shown) for it in problems if it.condition == condition)
    return Health(condition, _few(list(dict.fromkeys(worst))), tuple(problems))


def _few(sentences: list[str]) -> str:
    more = len(sentences) - _MOST_SENTENCES
    return " ".join([*sentences[:_MOST_SENTENCES], *[f"And {more} more."] * (more > 0)])


class _Judge:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._expected = {each.identity: each for each in snapshot.expected}
        self._rolling = {n: it for n, it in snapshot.workloads.items() if it.kind in kinds.ROLLING}
        self._is_stopped = bool(self._rolling) and not any(
            each.wanted for each in self._rolling.values()
        )
        # Workloads whose Service has endpoints that no ready workload accounts for.
        self._have_old_pods = {
            workload
            for name, has_endpoints in snapshot.endpoints.items()
            if has_endpoints
            and (behind := self._behind(name))
            and not any(it in self._rolling and self._rolling[it].ready for it in behind)
            for workload in behind
        }

    def problems(self) -> list[Problem]:
        snapshot = self._snapshot
        found = [self._missing(it) for it in snapshot.expected if self._is_lacking(it.identity)]
        found += [
            Problem(name, Condition.DEGRADED, Symptom.NOT_READY, "cannot be read", cause=it.reason)
            for name, it in snapshot.unread.items()
            if it.is_broken
        ]
        for each in snapshot.members.values():
            found += map(self._explained, self._of_object(each))
        found += self._of_claims()
        return sorted(
            found, key=lambda it: (it.condition != Condition.DOWN, list(Symptom).index(it.symptom))
        )

    def _is_lacking(self, identity: Identity) -> bool:
        expected = self._expected.get(identity)
        return bool(expected and expected.required and self._snapshot.is_missing(identity))

    def _behind(self, service: Identity) -> list[Identity]:
        """The workloads that it selects, or is meant to."""
        live, expected = self._snapshot.get(service, Service), self._expected.get(service)
        selected = (each.identity for each in self._snapshot.selected_by(live)) if live else ()
        return list(dict.fromkeys([*selected, *(expected.serves if expected else ())]))

    def _should_serve(self, service: Identity) -> bool:
        if behind := self._behind(service):
            return any(map(self._should_run, behind))
        expected = self._expected.get(service)
        return bool(expected and expected.has_worked) and not self._is_stopped

    def _should_run(self, workload: Identity) -> bool:
        if workload in self._rolling:
            return bool(self._rolling[workload].wanted)
        if kinds.kind_of(workload) in kinds.BARE_POD_KINDS:
            # The mirror keeps no status of these, so the manifest decides.
            return workload in self._expected and self._expected[workload].required
        return kinds.kind_of(workload) in kinds.ROLLING and self._is_lacking(workload)

    def _missing(self, expected: Expected) -> Problem:
        identity, kind = expected.identity, kinds.kind_of(expected.identity)
        problem = Problem(identity, Condition.DOWN, Symptom.MISSING, "does not exist")
        if kind in kinds.ROLLING:
            return self._unless_old_pods_serve(problem)
        stops = kind == kinds.API_SERVICE or (
            kind == kinds.SERVICE and self._should_serve(identity)
        )
        return problem if stops else replace(problem, condition=Condition.DEGRADED)

    def _unless_old_pods_serve(self, problem: Problem) -> Problem:
        if problem.identity not in self._have_old_pods:
            return problem
        text = f"{problem.text}, but older pods still serve"
        return replace(problem, condition=Condition.DEGRADED, text=text)

    def _of_object(self, found: Object) -> Iterator[Problem]:
        identity = found.identity
        if identity in self._rolling:
            yield from self._of_workload(self._rolling[identity])
        elif isinstance(found, Service):
            is_empty = found.selector and self._snapshot.endpoints.get(identity) is False
            if is_empty and self._should_serve(identity):
                text = "has no ready endpoints"
                is_known = all(kinds.kind_of(it) in kinds.ROLLING for it in self._behind(identity))
                if self._rolling and is_known and not self._snapshot.selected_by(found):
                    text += ": its selector matches no workload of the release"
                yield Problem(identity, Condition.DOWN, Symptom.NO_ENDPOINTS, text)
        elif report := found.readiness.reported:
            condition = Condition.DOWN if found.kind == kinds.API_SERVICE else Condition.DEGRADED
            yield Problem(identity, condition, Symptom.NOT_READY, f"reports {report}")

    def _of_workload(self, workload: Workload) -> Iterator[Problem]:
        identity, degraded = workload.identity, Condition.DEGRADED
        if not workload.wanted:
            expected = self._expected.get(identity)
            if expected and expected.replicas and not workload.is_autoscaled:
                text = f"is scaled to zero, although its manifest asks for {expected.replicas}"
                yield Problem(identity, degraded, Symptom.SCALED_TO_ZERO, text)
        elif not workload.ready:
            problem = Problem(identity, Condition.DOWN, Symptom.NO_PODS, "has no ready pods")
            yield self._unless_old_pods_serve(problem)
        elif workload.ready < workload.wanted and not workload.has_old_pods:
            text = "has pods that are not ready"
            yield Problem(identity, degraded, Symptom.SOME_PODS, text, workload.updated)
        elif not workload.readiness.ready:
            text = "has not finished its rollout"
            yield Problem(identity, degraded, Symptom.ROLLOUT, text, workload.updated)
        elif recent_crash(self._snapshot, identity):
            yield Problem(identity, degraded, Symptom.SOME_PODS, "has a pod that just crashed")

    def _of_claims(self) -> Iterator[Problem]:
        mounted = [it for each in self._rolling.values() if each.wanted for it in each.claims]
        in_use = set(mounted)
        for identity in dict.fromkeys([*self._snapshot.members, *mounted]):
            if claim := self._snapshot.get(identity, Claim):
                phase = "Terminating" if claim.terminating else claim.phase
                if phase != "Bound" and (phase != "Pending" or identity in in_use):
                    yield Problem(identity, Condition.DEGRADED, Symptom.CLAIM, f"is {phase}")

    def _explained(self, problem: Problem) -> Problem:
        snapshot, identity = self._snapshot, problem.identity
        trouble = trouble_of(snapshot, identity)
        cause = ready_on_live_nodes(snapshot, identity) or (trouble.cause if trouble else "")
        return replace(problem, cause=cause)
