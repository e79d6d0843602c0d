"""Reads many objects of one kind with one request, in place of one request for each."""

from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import Executor
from itertools import islice

from releases.compare.inventory import Entry
from releases.compare.objects import MANAGED_BY
from releases.kube.client import KubeClient, KubeError
from releases.kube.discovery import ApiResource, BadName
from releases.kube.identity import Identity, Json

# For fewer, a list that also holds other releases' objects saves nothing.
FEWEST_LISTED = 8


def listed(client: KubeClient, entries: Iterable[Entry], pool: Executor) -> dict[Identity, Json]:
    """Only a cache: an object that it does not give may exist all the same."""
    groups: dict[tuple[ApiResource, str], dict[str, Identity]] = defaultdict(dict)
    for entry in entries:
        if entry.api:
            groups[entry.api, entry.identity.namespace][entry.identity.name] = entry.identity

    def first_page(group: tuple[ApiResource, str]) -> dict[Identity, Json]:
        (api, namespace), wanted = group, groups[group]
        limit = 2 * len(wanted)
        query = {"labelSelector": f"{MANAGED_BY}=Helm", "limit": str(limit)}
        try:
            items = islice(client.items(api.collection(namespace), **query), limit)
            named = {each["metadata"]["name"]: each for each in items}
        except (KubeError, BadName):
            # Reading each by name reports an error that lasts.
            return {}
        return {wanted[name]: named[name] for name in wanted.keys() & named.keys()}

    large = [group for group, wanted in groups.items() if len(wanted) >= FEWEST_LISTED]
    return {key: live for page in pool.map(first_page, large) for key, live in page.items()}
