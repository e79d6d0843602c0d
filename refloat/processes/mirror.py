"""The mirror's process."""

import logging
import threading
from typing import NoReturn

from refloat.processes.health import serve_health
from refloat.processes.interpreter import tune_interpreter
from refloat.processes.stopping import leave, stop_on_signal
from releases.mirror import runner

log = logging.getLogger(__name__)

GRACE_SECONDS = 5


def run_mirror(*, health: str = "") -> NoReturn:
    stop = stop_on_signal()
    mirror = threading.Thread(target=runner.run_mirror, args=[stop], name="mirror", daemon=True)
    # First, so that a busy port ends the process before it has taken any cluster's lease.
    if health:
        serve_health(health, mirror.is_alive)
    tune_interpreter()
    mirror.start()
    log.info("The mirror is ready.")
    while not stop.wait(0.5):
        if not mirror.is_alive() and not stop.is_set():
            log.error("The mirror has stopped, so its process ends.")
            leave(1)
    # Time to hand back its leases, so that another mirror takes over at once.
    mirror.join(GRACE_SECONDS)
    leave(0)
