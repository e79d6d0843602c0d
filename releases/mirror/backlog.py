"""The releases that wait to be read, most urgent first, each once."""

import threading
from collections.abc import Iterable

from releases.mirror.listing import Task, Urgency


class Backlog:
    def __init__(self) -> None:
        self._queues: list[dict[tuple[str, str], Task]] = [{} for _ in Urgency]
        self._arrived = threading.Condition()
        self._in_hand: Task | None = None

    def add(self, tasks: Iterable[Task]) -> None:
        """A release that already waits takes on the new sightings and the higher urgency."""
        tasks = list(tasks)
        with self._arrived:
            for task in tasks:
                key = (task.namespace, task.name)
                for queue in self._queues:
                    if waiting := queue.get(key):
                        task = _merged(waiting, task)
                        if task.urgency != waiting.urgency:
                            del queue[key]
                self._queues[task.urgency][key] = task
            self._arrived.notify()

    def take(self, timeout: float) -> Task | None:
        """The one taken before counts as done."""
        with self._arrived:
            self._in_hand = None
            if self._arrived.wait_for(lambda: any(self._queues), timeout):
                queue = next(filter(None, self._queues))
                self._in_hand = queue.pop(next(iter(queue)))
            return self._in_hand

    @property
    def behind(self) -> int:
        """How many wait, apart from live changes, which are always in passing."""
        with self._arrived:
            in_hand = self._in_hand is not None and self._in_hand.urgency != Urgency.LIVE
            return in_hand + sum(map(len, self._queues[Urgency.LIVE + 1 :]))


def _merged(older: Task, newer: Task) -> Task:
    # Two sightings that disagree may have arrived in either order, so the record is fetched.
    disputed = {it: "?" for it, seen in newer.seen.items() if older.seen.get(it, seen) != seen}
    return Task(
        older.namespace,
        older.name,
        {**older.seen, **newer.seen, **disputed},
        min(older.urgency, newer.urgency),
        older.quiet and (newer.quiet or not newer.seen),
    )
