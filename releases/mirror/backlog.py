"""The releases that wait to be read, most urgent first, each once."""

import threading
from collections.abc import Iterable

from releases.mirror.listing import Priority, Task


class Backlog:
    def __init__(self) -> None:
        self._queues: list[dict[tuple[str, str], Task]] = [{} for _ in Priority]
        self._arrived = threading.Condition()
        self._in_progress: Task | None = None

    def add(self, tasks: Iterable[Task]) -> None:
        """A release that already waits gets the new versions and the higher priority."""
        tasks = list(tasks)
        with self._arrived:
            for task in tasks:
                key = (task.namespace, task.name)
                for queue in self._queues:
                    if waiting := queue.get(key):
                        task = _merged(waiting, task)
                        if task.priority != waiting.priority:
                            del queue[key]
                self._queues[task.priority][key] = task
            self._arrived.notify()

    def take(self, timeout: float) -> Task | None:
        """The one taken before counts as done."""
        with self._arrived:
            self._in_progress = None
            if self._arrived.wait_for(lambda: any(self._queues), timeout):
                queue = next(filter(None, self._queues))
                self._in_progress = queue.pop(next(iter(queue)))
            return self._in_progress

    @property
    def has_troubled(self) -> bool:
        with self._arrived:
            return bool(self._queues[Priority.TROUBLED])

    @property
    def behind(self) -> int:
        """How many wait, not counting live changes, which are read at once."""
        with self._arrived:
            in_progress = (
                self._in_progress is not None and self._in_progress.priority != Priority.LIVE
            )
            return in_progress + sum(map(len, self._queues[Priority.LIVE + 1 :]))


def _merged(older: Task, newer: Task) -> Task:
    # Two versions that differ may have arrived in either order, so the record is fetched.
    conflicting = {it: "?" for it, seen in newer.seen.items() if older.seen.get(it, seen) != seen}
    return Task(
        older.namespace,
        older.name,
        {**older.seen, **newer.seen, **conflicting},
        min(older.priority, newer.priority),
        older.quiet and (newer.quiet or not newer.seen),
    )
