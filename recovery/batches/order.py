"""Which plans of a batch start next, and when the batch stops. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from recovery.models import ACTIVE, OPEN, State
from releases.workloads.judge import Condition


@dataclass(frozen=True)
class PlanProgress:
    id: int
    release: str
    state: str
    error: str = ""
    # The revision that it wrote.
    revision: int | None = None
    # For a running plan that has only its record left to close: the state that it ends in.
    ending: str = ""
    # The release's condition after the plan.
    observed: str = ""
    # An alert of the release that began after the plan did.
    alert: str = ""

    @property
    def is_skipped(self) -> bool:
        """It went stale, or a person withdrew it, before it changed anything."""
        return self.state in (State.STALE, State.REJECTED, State.CANCELLED) and not self.revision

    @property
    def failure(self) -> str:
        name = f"Plan {self.id} for {self.release}"
        if self.state == State.SUCCEEDED:
            if self.alert:
                return f"{name} ran, but the alert {self.alert} has fired since."
            if self.observed in (Condition.DOWN, Condition.DEGRADED):
                return f"{name} ran, but the release is {self.observed}."
            serves = self.observed == Condition.SERVING
            return "" if serves else f"{name} ran, but Refloat could not check that it serves."
        if State.FAILED in (self.state, self.ending):
            return f"{name} failed. {self.error}".strip()
        if self.state in OPEN or self.is_skipped:
            return ""
        return f"{name} stopped part of the way through. {self.error}".strip()


def canaries(plans: Sequence[PlanProgress], count: int) -> list[PlanProgress]:
    """A skipped plan proves nothing, so the next one takes its place."""
    return [plan for plan in plans if not plan.is_skipped][:count]


def first_failure(plans: Sequence[PlanProgress]) -> str:
    return next((plan.failure for plan in plans if plan.failure), "")


def next_to_start(plans: Sequence[PlanProgress], *, canary: int, at_once: int) -> list[int]:
    if first_failure(plans):
        return []
    first = canaries(plans, canary)
    allowed = first if any(plan.state in OPEN for plan in first) else plans
    room = at_once - sum(plan.state in ACTIVE for plan in plans)
    return [plan.id for plan in allowed if plan.state == State.PROPOSED][: max(room, 0)]
