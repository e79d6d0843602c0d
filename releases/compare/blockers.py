"""Everything that would stop `helm upgrade`, gathered at once."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from releases.compare.context import CompareContext
from releases.compare.hook_blockers import hook_blockers
from releases.compare.inventory import current_record
from releases.compare.quotas import quota_blockers
from releases.compare.record_size import size_blocker
from releases.compare.result import Blocker, Resource, Verdict
from releases.compare.services import node_ports
from releases.compare.target import Origin
from releases.kube.identity import Identity


def blockers_of(context: CompareContext, resources: Sequence[Resource]) -> Iterator[Blocker]:
    yield from map(Blocker, _in_the_records(context))
    yield from map(Blocker, _missing_namespaces(context, resources))
    claimed: dict[int, Identity] = {}
    for resource in resources:
        if resource.unserved and resource.document and resource.api:
            named = resource.document.body["apiVersion"]
            served = resource.api.api_version
            yield Blocker(f"{resource.identity}: {named} is not served. Use {served} in the chart.")
        if resource.blocker and resource.blocker != resource.namespace_refusal:
            certain = resource.verdict != Verdict.UNKNOWN
            yield Blocker(f"{resource.identity}: {resource.blocker}", certain)
        yield from (Blocker(f"{resource.identity}: {each}") for each in resource.other_blockers)
        for port in node_ports(resource.desired).values():
            first = claimed.setdefault(port, resource.identity)
            if first != resource.identity and resource.verdict != Verdict.REJECTED:
                yield Blocker(f"{resource.identity}: {first} asks for the node port {port} too.")
    for hook in context.inventory.hooks:
        yield from hook_blockers(context, hook)
    if context.target.is_uploaded or context.target.origin == Origin.RENDERED:
        yield from quota_blockers(context, resources)
        if too_large := size_blocker(context.target):
            yield Blocker(too_large)


def _in_the_records(context: CompareContext) -> Iterator[str]:
    current = current_record(context.subject)
    if current is None:
        return
    newest = context.subject.base[-1]
    if newest.status.startswith("pending"):
        yield f"Revision {newest.version} is {newest.status}: another operation is in progress."
    elif current.status not in ("deployed", "failed", "superseded"):
        yield f"Revision {newest.version} is {newest.status}: the release has no deployed revision."
    for entry in context.inventory.entries.values():
        for past in entry.history:
            if past.record is current and past.unserved:
                yield (
                    f"{entry.identity}: revision {current.version} names it as "
                    f"{past.document.body['apiVersion']}, which the cluster does not serve, so "
                    "Helm cannot read its own record. A recovery repairs the record."
                )


def _missing_namespaces(context: CompareContext, resources: Sequence[Resource]) -> Iterator[str]:
    """One line for each, however many objects need it."""
    waiting = defaultdict(list)
    for resource in resources:
        if resource.namespace_refusal:
            waiting[resource.identity.namespace].append(str(resource.identity))
    for namespace, names in waiting.items():
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        is_own = namespace == context.subject.namespace and not context.subject.base
        yield (
            f'{", ".join(names[:3])}{more}: namespaces "{namespace}" not found. Create the '
            f"namespace {namespace} first{', or give Helm --create-namespace' * is_own}."
        )
