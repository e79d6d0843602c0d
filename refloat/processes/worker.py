"""The worker: Celery carries out plans, and periodic tasks resend, notify and clean up."""

import logging
import os
import threading
import time
from collections.abc import Callable
from typing import NoReturn

from celery.worker import state
from django.core.management import call_command

from audit.checkpoint import shared_checkpoint
from notifications.delivery import deliver_due
from recovery.backups import expire_backups
from recovery.batches.tasks import sweep_batches
from recovery.git.pull_requests import follow_pull_requests
from recovery.sweeper import sweep
from refloat.celery import app
from refloat.processes.broker import broker_problem
from refloat.processes.health import serve_health
from refloat.processes.interpreter import tune_interpreter
from refloat.processes.periodic import PeriodicTask
from refloat.processes.stopping import leave, stop_on_signal
from releases.mirror.firing import expire_alerts
from releases.mirror.retention import apply_retention
from web.slack.deferred import start_due_commands

log = logging.getLogger(__name__)

GRACE_SECONDS = 15
_HUNG_SECONDS = 300
# Each has a thread, made when it is needed. `recovery.execution.slots` limits how many are at work.
_MOST_PLANS = 1000


def run_worker(*, health: str = "") -> NoReturn:
    stop = stop_on_signal()
    sweeper = PeriodicTask(sweep, every=1, stop=stop)
    notifier = PeriodicTask(deliver_due, every=1, stop=stop)
    tasks = [
        sweeper,
        notifier,
        PeriodicTask(sweep_batches, every=1, stop=stop),
        PeriodicTask(start_due_commands, every=1, stop=stop),
        PeriodicTask(follow_pull_requests, every=5, stop=stop),
        PeriodicTask(expire_alerts, every=600, after=45, stop=stop),
        PeriodicTask(apply_retention, every=3600, after=60, stop=stop),
        PeriodicTask(expire_backups, every=3600, after=30, stop=stop),
        PeriodicTask(clear_sessions, every=3600, after=90, stop=stop),
    ]
    if checkpoint := shared_checkpoint():
        tasks.append(PeriodicTask(checkpoint.follow_trail, every=1, stop=stop))
    # Otherwise Celery runs Django's checks, which import every view.
    os.environ["CELERY_SKIP_CHECKS"] = "1"
    celery = app.WorkController(pool_cls="threads", concurrency=_MOST_PLANS)
    consumer = threading.Thread(target=celery.start, name="celery", daemon=True)
    if health:
        serve_health(
            health,
            alive=lambda: time.monotonic() - sweeper.finished_at < _HUNG_SECONDS,
            ready=lambda: not broker_problem(),
        )
    tune_interpreter()
    for thread in (consumer, *tasks):
        thread.start()
    threading.Thread(target=_announce_ready, args=[stop], daemon=True).start()

    while not stop.wait(0.5):
        if not consumer.is_alive():
            log.error("Celery has stopped, so this worker ends.")
            leave(1)
    state.should_stop = 0  # type: ignore[assignment]
    if state.active_requests:
        log.info("Waiting up to %d s for running plans.", GRACE_SECONDS)
    # A plan that outlasts the wait is resumed by the next worker when its lease runs out.
    _wait_while(lambda: bool(state.active_requests) or notifier.is_alive())
    leave(0)


def _announce_ready(stop: threading.Event) -> None:
    logged = ""
    while problem := broker_problem():
        if problem != logged:
            log.warning("Waiting for the broker (REFLOAT_BROKER_URL): %s.", logged := problem)
        if stop.wait(2):
            return
    log.info("The worker is ready.")


def _wait_while(busy: Callable[[], bool]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    while busy() and time.monotonic() < deadline:
        time.sleep(0.05)


def clear_sessions() -> None:
    call_command("clearsessions")
