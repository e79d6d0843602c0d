"""One message when a batch needs approval and one when it ends, in place of one for each plan."""

from collections import Counter
from collections.abc import Collection, Sequence

from django.utils import timezone

from notifications.models import Event
from notifications.queue import Message, enqueue_for_releases
from recovery.batches.models import Batch, BatchState
from recovery.batches.order import PlanProgress, first_failure
from recovery.batches.queries import progress_of

MOST_NAMED = 20

_EVENTS = {
    BatchState.PROPOSED.value: Event.BATCH_PROPOSED,
    BatchState.SUCCEEDED.value: Event.BATCH_SUCCEEDED,
    BatchState.PARTIAL.value: Event.BATCH_PARTIAL,
    BatchState.REJECTED.value: Event.BATCH_REJECTED,
    BatchState.CANCELLED.value: Event.BATCH_CANCELLED,
    BatchState.FAILED.value: Event.BATCH_FAILED,
    BatchState.STALE.value: Event.BATCH_STALE,
}


def announce(batch: Batch) -> None:
    """Call inside the transaction that changed its state."""
    # Without a digest it ended while it was being planned, and nobody has heard of it.
    if (event := _EVENTS.get(batch.state)) is None or not batch.digest:
        return
    plans = progress_of(batch)

    def message(refs: Collection[str]) -> Message:
        shown = [plan for plan in plans if plan.release in refs]
        return Message(
            title=f"{event.label}: batch {batch.pk}, {len(shown)} release{'s' * (len(shown) > 1)}",
            text="\n".join(" ".join(line.split()) for line in batch_facts(batch, shown)),
            path=batch.get_absolute_url(),
            data={
                "batch": batch.pk,
                "state": batch.state,
                "digest": batch.digest,
                "proposer": batch.proposer_name,
                "releases": [plan.release for plan in shown],
            },
        )

    enqueue_for_releases(
        event=event,
        releases=[plan.release for plan in plans],
        # It can need approval more than once.
        dedupe_key=f"{batch.pk} {timezone.now()}",
        message=message,
    )


def batch_facts(batch: Batch, plans: Sequence[PlanProgress]) -> list[str]:
    """Names no release but those of `plans`."""
    lines = [f"{batch.summary}.", first_failure(plans)]
    # The other errors may name a release.
    if batch.state in (BatchState.REJECTED, BatchState.CANCELLED):
        lines.append(batch.error)
    if batch.started_at or not batch.is_open:
        counts = Counter(plan.state for plan in plans)
        lines.append(f"Plans: {', '.join(f'{n} {state}' for state, n in counts.items())}.")
    lines.append(f"Proposed by {batch.proposer_name}: {batch.reason}")
    if not batch.is_open:
        skipped = [plan.release for plan in plans if plan.is_skipped]
        lines.append(f"Not run: {_listed(skipped)}" if skipped else "")
    else:
        lines.append(f"Releases: {_listed([plan.release for plan in plans])}")
    return [line for line in lines if line]


def _listed(refs: list[str]) -> str:
    more = f" and {len(refs) - MOST_NAMED} more" if len(refs) > MOST_NAMED else ""
    return ", ".join(refs[:MOST_NAMED]) + more
