"""Which revisions may have left something in the cluster: the base of a comparison. Pure."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache

from releases.helm.history import Attempt, ends_installation, is_recovery, is_rollback
from releases.helm.manifest import documents_in
from releases.helm.record import Record
from releases.kube.fields import leaves

# In a longer base, older revisions that repeat one another are left out.
NEWEST_KEPT = 10


def base_numbers(
    attempts: Sequence[Attempt],
    last_good: int | None,
    outlines: Callable[[list[int]], Mapping[int, str]],
) -> list[int]:
    """`attempts` ascend. `outlines` gives the `outline` of each of these revisions."""
    readable = [each for each in attempts if each.readable]
    earlier = _not_cleaned_up([each for each in readable if each.number <= (last_good or 0)])
    since = [each for each in readable if each.number >= (last_good or 0)]
    numbers = [each.number for each in (*earlier, *since)]
    if len(numbers) <= NEWEST_KEPT:
        return numbers
    alike = outlines(numbers)
    firsts = {alike[number]: number for number in reversed(numbers)}
    lasts = {alike[number]: number for number in numbers}
    # The last good one, the first failure after it, and the one that Helm merges against.
    needed = [*since[:2], *[each for each in since if each.status == "deployed"][-1:]]
    kept = {*firsts.values(), *lasts.values(), *numbers[-NEWEST_KEPT:]}
    return sorted(kept | {each.number for each in needed})


def _not_cleaned_up(attempts: Sequence[Attempt]) -> list[Attempt]:
    """Those before the last of `attempts`, a success, whose changes Helm may not have removed.

    An upgrade removes only what the last deployed revision held, and a rollback only what the
    newest one held. A recovery deals with its whole base, so nothing before one counts.
    """
    found = []
    next_success, failed_since = None, False
    for attempt in reversed(attempts):
        if ends_installation(attempt.description):
            break
        if not attempt.succeeded:
            found.append(attempt)
            failed_since = True
            continue
        if failed_since and next_success and is_rollback(next_success):
            found.append(attempt)
        if is_recovery(attempt.description):
            break
        next_success, failed_since = attempt, False
    return found[::-1]


def outline(record: Record) -> str:
    """The same for revisions that set the same fields of the same objects, whatever the values."""
    return " ".join(map(_outline, (record.manifest, *(hook.manifest for hook in record.hooks))))


@lru_cache(maxsize=16)
def _outline(manifest: str) -> str:
    digest = hashlib.sha256()
    for body in (document.body for document in documents_in(manifest)):
        names = [body["metadata"].get(key) for key in ("namespace", "name")]
        digest.update(ascii((body["apiVersion"], body["kind"], names, [*leaves(body)])).encode())
    return digest.hexdigest()[:16]
