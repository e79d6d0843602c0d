"""Finds the kind of plan that a request asks for."""

from access.refusals import BadInput
from recovery.goals.adopt import Adopt
from recovery.goals.deploy import Deploy
from recovery.goals.finish import Finish
from recovery.goals.go_back import GoBack
from recovery.goals.goal import Goal
from recovery.goals.request import Location, Request
from recovery.goals.rerender import Rerender
from recovery.goals.revision import operation_of, requested_revision
from recovery.goals.undo import Undo
from recovery.goals.uninstall import Uninstall
from recovery.models import Plan

# Those that a request names as its `goal`.
GOALS: dict[str, type[Goal]] = {each.name: each for each in (Deploy, Undo, Uninstall)}


def check_fields(request: Request) -> None:
    if request.goal and request.goal not in GOALS:
        raise BadInput(f"There is no goal {request.goal[:40]!r}. Choose from: {', '.join(GOALS)}.")
    if request.candidate and request.target is not None:
        raise BadInput("Give a target revision or a candidate, not both.")
    if request.rerenders and (request.edits or request.candidate):
        raise BadInput("`values` and `chart_version` go with neither `edits` nor a `candidate`.")
    kind = _named_kind(request) or Finish
    plan = f"The goal {request.goal}" if request.goal else "A plan without a `goal`"
    if missing := sorted(kind.needs - request.given):
        raise BadInput(f"{plan} needs `{missing[0]}`.")
    if "edits" in request.given and "edits" not in kind.takes:
        raise BadInput("Only a plan toward a stored revision takes `edits`.")
    if extra := sorted(request.given - kind.needs - kind.takes):
        raise BadInput(f"{plan} takes no `{extra[0]}`.")


def goal_for(request: Request, location: Location) -> Goal:
    if (kind := _named_kind(request)) is None:
        operation = operation_of(location, requested_revision(request, location)[1])
        kind = Finish if operation in ("install", "upgrade") else GoBack
    return kind.resolve(request, location)


def _named_kind(request: Request) -> type[Goal] | None:
    if request.rerenders and request.goal in ("", Rerender.name):
        return Rerender
    return GOALS.get(request.goal) or (Adopt if request.candidate else None)


def kind_of_plan(plan: Plan) -> type[Goal]:
    """Of a stored plan. Its direction tells, unless it names its goal."""
    named = GOALS.get(plan.choices.get("goal", ""))
    kinds = (Finish, GoBack, Adopt, Uninstall)
    return named or next((it for it in kinds if it.direction == plan.direction), Finish)
