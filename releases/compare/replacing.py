"""The object that takes the place of one that cannot be patched.

It is made from the merge that a patch is made from, so it keeps all that a patch would keep.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from releases.compare.context import Rehearsal, Unchecked
from releases.compare.creating import replacement_refusal
from releases.compare.drift import REPLICAS, Drift
from releases.compare.objects import essence
from releases.compare.probing import refused_paths
from releases.compare.renewal import assigned_paths, keeps_count, renewed
from releases.compare.result import Replacement
from releases.compare.services import CLUSTER_IP, is_service, node_ports, without_ports
from releases.kube.client import Reply
from releases.kube.fields import (
    Path,
    differences,
    overlap,
    path_text,
    restored,
    value_at,
    with_value,
)
from releases.kube.identity import Json
from releases.kube.managed import entries_of, owners

_NAME = ("metadata", "name")


class Replacing:
    def __init__(
        self, rehearsal: Rehearsal, drift: Drift, wanted: Json, update: Reply, patched: Json
    ) -> None:
        """`wanted`: the merged object, whose `update` was refused. `patched`: the same, with the
        defaults that the server gave to the fields that can change."""
        self._rehearsal, self._drift, self._update = rehearsal, drift, update
        self._wanted, self._patched = wanted, patched

    def replacement(self, left: Collection[Path] = (), *, forced: bool = False) -> Replacement:
        """`left`: the fields that stay with their other managers."""
        drift = self._drift
        origin = drift.origin.body if drift.origin else {}
        is_scalable = isinstance(value_at(drift.before, REPLICAS), int)
        is_taken = forced and REPLICAS in drift.delegated
        keeps = is_scalable and (
            REPLICAS in left or (keeps_count(drift.desired, origin) and not is_taken)
        )
        merged = restored(self._wanted, drift.before, [*left, REPLICAS] if keeps else left)
        body, dropped = self._admitted(renewed(merged, drift.live, drift.desired))
        result = self._answer(body)
        lost = [
            path
            for path in dropped
            if value_at(result, path) != value_at(drift.before, path) and self._is_by_others(path)
        ]
        return Replacement(
            body,
            result,
            keeps_count=keeps,
            left=tuple(path_text(it) for it in left if not any(overlap(it, p) for p in dropped)),
            lost=tuple(map(path_text, lost)),
        )

    def for_diff(self, replacement: Replacement, immutable: Collection[Path]) -> Json:
        """Also has what the target asks for and the replacement leaves as it is, since a person
        may yet choose a patch. What the cluster assigns is no difference."""
        drift, result = self._drift, replacement.result
        same = [it for it in immutable if value_at(result, it) == value_at(drift.before, it)]
        shown = restored(result, drift.before, assigned_paths(drift.before, drift.desired))
        if value_at(self._wanted, REPLICAS) is not None:
            same.append(REPLICAS)
        asked: Json = restored(shown, self._wanted, same)
        return asked

    def _admitted(self, body: Json) -> tuple[Json, list[Path]]:
        """Without the fewest live fields that keep it from being created, and those fields."""
        plain = essence(self._drift.desired)

        def refusal(dropped: list[Path]) -> str:
            attempt = restored(body, plain, dropped)
            return replacement_refusal(self._rehearsal, attempt, self._update)[0]

        if not refusal([]):
            return body, []
        extra = list(differences(plain, body))
        dropped = list(
            refused_paths(extra, lambda it: Reply(422 if refusal(it) else 200, {}), lambda _: True)
        )
        return restored(body, plain, dropped), dropped

    def _answer(self, body: Json) -> Json:
        """With the server's defaults. It gives them only to an object whose name is free."""
        name = body["metadata"]["name"]
        sent = without_ports(body, node_ports(self._drift.live).values())
        sent = with_value(sent, _NAME, f"{name[:44].rstrip('.-')}-dry-run")
        reply = None
        with suppress(Unchecked):
            reply = self._rehearsal.attempt(self._rehearsal.writes.create(sent))
        if reply is None or not reply.ok:
            # As under a full quota, or a policy on names.
            nearest: Json = restored(self._patched, body, differences(self._wanted, body))
            return nearest
        answer = with_value(essence(reply.body), _NAME, name)
        made_up = assigned_paths(answer, body)
        if is_service(body):
            # A dry-run allocates nothing, and answers with made-up addresses and ports.
            made_up += [*node_ports(answer), CLUSTER_IP]
            made_up += [] if value_at(body, CLUSTER_IP) else [("spec", "clusterIPs")]
        settled: Json = restored(answer, body, made_up)
        return settled

    def _is_by_others(self, path: Path) -> bool:
        """A default is no loss. Without managedFields, any field may be somebody's."""
        live, manager = self._drift.live, self._drift.context.style.manager
        return not entries_of(live) or any(it["manager"] != manager for it in owners(live, path))


def with_given(
    replacement: Replacement | None, desired: Json, paths: Sequence[Path]
) -> Replacement | None:
    """With the target's own values at the paths that were rehearsed without them."""
    if replacement is None:
        return None
    due = [path for path in paths if not replacement.leaves(path)]
    return replace(replacement, body=restored(replacement.body, essence(desired), due))
