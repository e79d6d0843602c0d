"""Hand existing objects to the release, so that Helm accepts a candidate. Writes no revision."""

from typing import Self

from recovery.goals.goal import Goal
from recovery.goals.request import Location, Request
from recovery.steps.actions import Direction
from releases.candidates import candidate_subject, find_candidate


class Adopt(Goal):
    name = "adopt"
    direction = Direction.ADOPT
    needs = frozenset({"candidate"})
    may_install = True
    writes_revision = False
    prediction = "This plan does not change anything that runs."
    result = "Adopted. Run the Helm upgrade now."

    @classmethod
    def resolve(cls, request: Request, location: Location) -> Self:
        return cls(subject=candidate_subject(find_candidate(location.caller, request.candidate)))

    @property
    def title(self) -> str:
        return "Prepare for an upgrade"
