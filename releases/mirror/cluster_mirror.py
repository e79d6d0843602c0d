"""Keeps one cluster's rows current, on threads of its own, so that it delays no other cluster."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from django.db import DataError, connection
from django.db import Error as DatabaseError
from django.utils import timezone

from audit.keys import KeyProblem, check_keys
from releases.kube.client import KubeClient, KubeError
from releases.mirror.backlog import Backlog
from releases.mirror.conditions.store import forget_serving
from releases.mirror.conditions.tracker import Tracker
from releases.mirror.listing import Priority, Task, overdue, served_differently
from releases.mirror.namespaces import advice_for, find_namespaces
from releases.mirror.reconcile import Reconciler
from releases.mirror.refresh import note_error, note_progress, note_server
from releases.mirror.served import API_KINDS, ApiWatch, ServedApis
from releases.mirror.watcher import POLL_SECONDS, Watcher
from releases.models import Cluster
from releases.pauses import check_paused
from releases.pinning import settings_changed

logger = logging.getLogger(__name__)

TICK_SECONDS = 0.5
CHECK_SECONDS = 5.0
PERMISSIONS_SECONDS = 60.0
PAUSES_SECONDS = 15.0
HEAD_START_SECONDS = 10.0
JOIN_SECONDS = 5.0
LONGEST_PAUSE = 8.0


class ClusterMirror(threading.Thread):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(name=f"follow {cluster.name}", daemon=True)
        self._cluster = cluster
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            began = timezone.now()
            try:
                self._cluster.refresh_from_db()
                Session(self._cluster, self._cluster.connect()).run(self._stopping)
            except Cluster.DoesNotExist:
                return
            except Exception as error:
                # A connection that worked for a while is simply made again.
                worked = (self._cluster.synced_at or began) - began
                if isinstance(error, KubeError) and worked.total_seconds() > CHECK_SECONDS:
                    pause = 0.0
                else:
                    self._report(error)
                    pause = min(max(2 * pause, 0.5), LONGEST_PAUSE)
            finally:
                connection.close()

    def _report(self, error: Exception) -> None:
        extra = {"cluster": self._cluster.name}
        if isinstance(error, KubeError | KeyProblem):
            advice = advice_for(error) if isinstance(error, KubeError) else str(error)
            if advice != self._cluster.error:
                logger.warning("Cannot read the cluster: %s", advice, extra=extra)
        else:
            advice = f"The mirror failed with {type(error).__name__}. Its log has the details."
            logger.error("The mirror failed", exc_info=error, extra=extra)
        try:
            if not self._stopping.is_set():
                note_error(self._cluster, advice)
                if self._cluster.is_stale:
                    forget_serving(self._cluster)
        except DatabaseError:
            logger.exception("Cannot record the mirror's error", extra=extra)


class Session:
    """Lasts while the connection and the readable namespaces stay the same."""

    def __init__(self, cluster: Cluster, client: KubeClient) -> None:
        self._cluster, self._client = cluster, client
        self._namespaces = find_namespaces(cluster, client)
        self._backlog = Backlog()
        self._reconciler = Reconciler(cluster, client)
        self._watchers = [
            Watcher(cluster, client, namespace, self._backlog)
            for namespace in self._namespaces.names
        ]
        self._api_watches = [ApiWatch(cluster.connect, kind) for kind in API_KINDS]
        self._tracker = Tracker(cluster, self._start, self._namespaces.names)
        self._ended = threading.Event()
        self._failure: Exception | None = None
        # Releases that could not be read, with the reason. They are tried again at each check.
        self._postponed: dict[tuple[str, str], tuple[Task, str]] = {}

    def run(self, stopping: threading.Event) -> None:
        tracker = self._tracker
        jobs = (self._read, self._track, tracker.cause_finder.run, self._check_pauses)
        writers = [self._start(each) for each in jobs]
        watches: list[Watcher | ApiWatch] = [*self._watchers, *self._api_watches]
        for watcher in watches:
            self._start(watcher.run)
        try:
            self._supervise(stopping)
        finally:
            self._ended.set()
            self._tracker.interrupt()
            for watcher in watches:
                watcher.interrupt()
            for writer in writers:
                writer.join(JOIN_SECONDS)

    def _track(self, ended: threading.Event) -> None:
        """In a first sync, failed releases come first: to list the live objects takes seconds."""
        deadline = time.monotonic() + HEAD_START_SECONDS * (self._cluster.first_synced_at is None)
        while time.monotonic() < deadline and not ended.wait(0.05):
            if all(each.listed for each in self._watchers) and not self._backlog.has_troubled:
                break
        self._tracker.run(ended)

    def _start(self, work: Callable[[threading.Event], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work(self._ended)
            except Exception as error:
                self._failure = self._failure or error
            finally:
                connection.close()

        thread = threading.Thread(target=guarded, name=f"read {self._cluster.name}", daemon=True)
        thread.start()
        return thread

    def _supervise(self, stopping: threading.Event) -> None:
        cluster = self._cluster
        note_server(cluster, self._client)
        self._backlog.add(overdue(cluster, all_waiting=True))
        checked_at = permissions_at = time.monotonic()
        noted: tuple[int, bool, str] | None = None
        while not stopping.wait(TICK_SECONDS):
            if self._failure:
                raise self._failure
            if checking := time.monotonic() - checked_at > CHECK_SECONDS:
                if settings_changed(cluster.access, self._client):
                    return
                self._check()
                checked_at = time.monotonic()
            if time.monotonic() - permissions_at > PERMISSIONS_SECONDS:
                if (
                    self._namespaces.warning
                    and find_namespaces(cluster, self._client) != self._namespaces
                ):
                    return
                permissions_at = time.monotonic()
            self._backlog.add(overdue(cluster))
            if all(watcher.listed for watcher in self._watchers):
                behind = self._backlog.behind
                progress = (behind, behind == 0, self._warning())
                if checking or progress != noted:
                    note_progress(cluster, backlog=behind, in_sync=not behind, warning=progress[2])
                    noted = progress

    def _check(self) -> None:
        if any(watch.may_have_changed for watch in self._api_watches):
            served = self._reconciler.served = ServedApis(self._client)
            self._backlog.add(served_differently(self._cluster, served))
        self._backlog.add(task for task, _ in list(self._postponed.values()))

    def _check_pauses(self, ended: threading.Event) -> None:
        while not ended.wait(PAUSES_SECONDS):
            check_paused(self._cluster)
            connection.close()

    def _warning(self) -> str:
        warnings = [self._namespaces.warning]
        if any(watcher.polling for watcher in self._watchers):
            warnings.append(f"Refloat may not watch, so it polls every {POLL_SECONDS:.0f} seconds.")
        if reasons := [reason for _, reason in list(self._postponed.values())]:
            warnings.append(f"{len(reasons)} of the releases could not be read: {reasons[0]}.")
        return " ".join(filter(None, warnings))

    def _read(self, ended: threading.Event) -> None:
        with closing(self._reconciler):
            idle_since = time.monotonic()
            while not ended.is_set():
                if task := self._backlog.take(TICK_SECONDS):
                    self._reconcile(task)
                    idle_since = time.monotonic()
                elif time.monotonic() - idle_since > CHECK_SECONDS:
                    connection.close()

    def _reconcile(self, task: Task) -> None:
        key = (task.namespace, task.name)
        if earlier := self._postponed.get(key):
            task = replace(task, seen={**earlier[0].seen, **task.seen})
        # Raises if another cluster has taken this one's address.
        self._cluster.connect()
        try:
            rest = self._reconciler.reconcile(
                *key, task.seen, quiet=task.quiet, ahead=task.reads_ahead
            )
        except Exception as error:
            if _stops_every_release(error):
                raise
            if not earlier:
                logger.exception("Cannot read a release", extra={"release": "/".join(key)})
            self._postponed[key] = (replace(task, priority=Priority.LIVE), _reason(error))
            return
        self._postponed.pop(key, None)
        # The bulk of a first sync waits for the next tick, which saves its conditions together.
        self._tracker.reload(key, at_once=not task.reads_ahead)
        if rest:
            priority = max(task.priority, Priority.TROUBLED)
            self._backlog.add([replace(task, seen=dict(rest), priority=priority)])


def _stops_every_release(error: Exception) -> bool:
    """Otherwise it is one release's, which would be read first again after each restart."""
    if isinstance(error, KeyProblem):
        try:
            check_keys()
        except KeyProblem:
            return True
    if isinstance(error, KubeError):
        return error.status in (0, 401)
    return isinstance(error, DatabaseError) and not isinstance(error, DataError)


def _reason(error: Exception) -> str:
    """Names no release: the warning is shown to all who have a grant in the cluster."""
    if not isinstance(error, KubeError):
        return "the mirror's log has the details"
    if error.status == 403:
        return "Refloat may list their records but not get them"
    return f"the API server answered {error.status}"
