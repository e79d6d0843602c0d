"""Whether a release works at this moment, and in what it differs from its target."""

from collections.abc import Collection, Iterator, Sequence

from recovery.predict.changes import Changes, Fate
from recovery.predict.facts import NOT_READ
from recovery.predict.rollouts import ROLLING
from recovery.steps import kinds
from releases.compare.result import Comparison, Resource, Verdict
from releases.helm.manifest import documents_in
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import ApiResource, BadName
from releases.kube.fields import overlap
from releases.kube.identity import Json
from releases.live.condition import Condition, LiveState, condition_of

_SLICES = ApiResource("discovery.k8s.io/v1", "EndpointSlice", "endpointslices")
_MOST_PATHS = 5


def condition_now(client: KubeClient, comparison: Comparison) -> LiveState:
    """Of a release whose last attempt may have stopped anywhere."""
    records = filter(None, (comparison.subject.last_good, *comparison.subject.base[-1:]))
    manifests = [[it.body for it in documents_in(each.manifest)] for each in records]
    if not manifests:
        return LiveState(Condition.UNKNOWN, "It is not installed.")
    return _condition(client, comparison, manifests)


def condition_after(
    client: KubeClient, comparison: Comparison, abandoned: Collection[str]
) -> LiveState:
    """Of a release that should now have all of its target, less the abandoned resources. To
    abandon a workload that it used to run does not make it serve."""
    changes = Changes(comparison)
    bodies = (
        it.live
        if it.key in abandoned and not changes.of(it, Fate.ABANDONED, it.live).stays_missing
        else it.live or it.desired
        for it in comparison.resources
    )
    return _condition(client, comparison, [list(filter(None, bodies))])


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


def _condition(
    client: KubeClient, comparison: Comparison, manifests: Sequence[list[Json]]
) -> LiveState:
    resources = comparison.resources
    unread = [it.identity for it in resources if it.verdict == Verdict.UNKNOWN and not it.live]
    names = {(each.kind, each.name) for each in unread}
    readable = [
        [body for body in bodies if (body["kind"], body["metadata"].get("name")) not in names]
        for bodies in manifests
    ]
    live = [each.live for each in resources if each.live]
    try:
        live += _endpoint_slices(client, resources)
    except (KubeError, BadName):
        return NOT_READ
    state = condition_of(manifests=readable, live=live, namespace=comparison.subject.namespace)
    unsure = any(kinds.kind_of(each) in ROLLING for each in unread)
    return NOT_READ if unsure and state.condition == Condition.SERVING else state


def _endpoint_slices(client: KubeClient, resources: Sequence[Resource]) -> Iterator[Json]:
    services = [
        it.identity for it in resources if it.live and kinds.kind_of(it.identity) == kinds.SERVICE
    ]
    for namespace in {each.namespace for each in services}:
        names = ",".join(each.name for each in services if each.namespace == namespace)
        selector = f"kubernetes.io/service-name in ({names})"
        yield from client.items(_SLICES.collection(namespace), labelSelector=selector)
