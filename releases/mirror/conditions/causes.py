"""Finds out why a release is in trouble while its pods are still there to ask.

The mirror watches no pods. It reads those of a release with a problem, on a thread of its own, so
that no condition waits for it.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from django.db import connection

from releases.incidents import add_warnings, open_incident
from releases.kube.client import KubeClient, KubeError
from releases.kube.identity import Identity
from releases.masking.hiding import redact_with
from releases.masking.secrets import secrets_of
from releases.mirror.conditions.cache import ReleaseKey
from releases.models import Cluster
from releases.snapshots.reading import SnapshotReader, each_allowed, read_object, warnings_in
from releases.stored_records import recent_records
from releases.workloads import kinds
from releases.workloads.judge import judge
from releases.workloads.pods import Event
from releases.workloads.snapshot import Snapshot

# The pause between two looks at one release doubles while nothing about it changes.
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0
_MOST_OBJECTS = 3

Causes = dict[Identity, str]


@dataclass
class _Question:
    snapshot: Snapshot
    # The objects that have a problem. Without any, there is just one look, for the warnings.
    troubled: Sequence[Identity]
    due: float
    pause: float = FIRST_PAUSE
    stored: frozenset[Event] = frozenset()


class CauseFinder:
    def __init__(self, cluster: Cluster, answer: Callable[[ReleaseKey, Causes], None]) -> None:
        self._cluster, self._answer = cluster, answer
        self._questions: dict[ReleaseKey, _Question] = {}
        self._lock, self.wake = threading.Lock(), threading.Event()

    def ask(
        self, release: ReleaseKey, snapshot: Snapshot, troubled: Sequence[Identity], after: float
    ) -> None:
        """It looks in `after` seconds, and goes on looking until it is asked about no object."""
        due = time.monotonic() + after
        with self._lock:
            if earlier := self._questions.get(release):
                # A release that changes all the time must not be looked at all the time.
                due = min(earlier.due, max(due, time.monotonic() + FIRST_PAUSE))
            stored = earlier.stored if earlier else frozenset()
            self._questions[release] = _Question(snapshot, troubled, due, stored=stored)
        self.wake.set()

    def forget(self, release: ReleaseKey) -> None:
        with self._lock:
            self._questions.pop(release, None)

    def run(self, ended: threading.Event) -> None:
        while not ended.is_set():
            self.wake.clear()
            with self._lock:
                first = min(self._questions.items(), key=lambda it: it[1].due, default=None)
            wait = first[1].due - time.monotonic() if first else LONGEST_PAUSE
            if first is None or wait > 0:
                connection.close()
                self.wake.wait(wait)
                continue
            key, question = first
            question.due = time.monotonic() + question.pause
            question.pause = min(2 * question.pause, LONGEST_PAUSE)
            with suppress(KubeError):
                self._look(key, question)
            with self._lock:
                if not question.troubled and self._questions.get(key) is question:
                    del self._questions[key]

    def _look(self, key: ReleaseKey, question: _Question) -> None:
        client, namespace = self._cluster.connect(), key[0]
        # All who may see the release see its row and its incident, whatever else they may see.
        own = [it for it in question.troubled if it.namespace == namespace and _has_pods(it)]
        if own:
            self._answer(key, _causes(client, own[:_MOST_OBJECTS]))
        release = self._cluster.releases.filter(namespace=namespace, name=key[1]).first()
        if release is None or (incident := open_incident(release)) is None:
            return
        events = each_allowed([namespace], lambda it: warnings_in(client, it))
        warnings = replace(question.snapshot, events=events).all_warnings()
        if new := [each for each in warnings if each not in question.stored]:
            secrets = secrets_of(recent_records(release))
            masked = (it.without_output() for it in new)
            add_warnings(
                incident, [replace(it, message=redact_with(it.message, secrets)) for it in masked]
            )
        question.stored = frozenset(warnings)


def _has_pods(identity: Identity) -> bool:
    return kinds.kind_of(identity) in kinds.ROLLING or kinds.is_custom(identity)


def _causes(client: KubeClient, troubled: Sequence[Identity]) -> Causes:
    found = filter(None, each_allowed(troubled, SnapshotReader(client).get).values())
    problems = (it for live in found for it in judge(read_object(client, live)).problems)
    return {each.identity: each.cause for each in problems if each.cause}
