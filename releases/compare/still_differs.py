"""In what a release still differs from its target, in words. Pure."""

from collections.abc import Iterator

from releases.compare.result import Comparison, Resource, Verdict
from releases.kube.fields import overlap

_MOST_PATHS = 5


def differences_in(comparison: Comparison) -> list[str]:
    return [line for each in comparison.resources for line in _differences(comparison, each)]


def _differences(comparison: Comparison, resource: Resource) -> Iterator[str]:
    name = resource.identity
    if resource.hidden or resource.verdict == Verdict.IN_SYNC:
        return
    if resource.verdict == Verdict.UNKNOWN:
        yield f"{name} could not be compared. {resource.reason}"
    elif resource.live is None:
        yield f"{name} does not exist."
    elif resource.verdict == Verdict.EXTRA:
        if "deletionTimestamp" not in resource.live["metadata"]:
            yield f"{name} still exists, although the target does not have it."
    elif resource.verdict == Verdict.UNOWNED:
        yield f"{name} does not belong to the release."
    else:
        # A secret value that a user supplied is never compared, so it always seems to differ.
        supplied = comparison.target.supplied_paths(resource.document) if resource.unchecked else ()
        paths = [
            change.path
            for change in resource.changes
            if change.immutable or not any(overlap(change.steps, each) for each in supplied)
        ]
        if paths:
            more = f" and {len(paths) - _MOST_PATHS} more" * (len(paths) > _MOST_PATHS)
            yield f"{name} differs from the target in {', '.join(paths[:_MOST_PATHS])}{more}."
