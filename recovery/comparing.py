"""What a plan would find now, and what may be chosen. Nothing is stored or written."""

from collections.abc import Sequence
from uuid import UUID

from access.caller import Caller
from access.roles import Role
from recovery.choices.available import ReleaseComparison
from recovery.choices.edits.edit import Edit
from recovery.goals.request import Location, Request
from recovery.planning.gathering import gather_inputs, locate
from recovery.planning.rendering import with_rendering
from releases.kube.identity import Json
from releases.models import Candidate, Release


def preview_plan(
    *,
    caller: Caller,
    ref: str,
    goal: str | None = None,
    target: int | None = None,
    candidate: str | UUID | None = None,
    undo: int | None = None,
    edits: Sequence[Edit] = (),
    create_namespace: bool = False,
    values: Json | None = None,
    chart_version: str = "",
    exact_integers: bool = False,
) -> ReleaseComparison:
    request = Request(
        ref,
        goal or "",
        target,
        str(candidate or ""),
        undo,
        tuple(edits),
        create_namespace,
        values,
        chart_version,
        exact_integers,
    )
    return _compare(request, locate(caller, request))


def compare_with_revision(
    *, caller: Caller, release: Release, target: int | None = None
) -> ReleaseComparison:
    location = Location(caller, release.cluster, release.namespace, release.name, release)
    return _compare(Request(release.ref, target=target), location)


def compare_with_candidate(*, caller: Caller, candidate: Candidate) -> ReleaseComparison:
    return preview_plan(caller=caller, ref=candidate.ref, candidate=candidate.pk)


def _compare(request: Request, location: Location) -> ReleaseComparison:
    # As with an upload, a dry-run of one's own content needs more than looking does.
    role = Role.OPERATOR if request.edits or request.rerenders else Role.VIEWER
    location.caller.require(role, location.cluster.name, location.namespace)
    return gather_inputs(with_rendering(request, location), location, predicts=False).compared
