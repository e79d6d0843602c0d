"""Real worker processes on a database and a broker of their own, behind the proxy."""

import os
import queue
import signal
import socket
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from refloat.sandbox.processes import free_ports
from refloat.sandbox.waiting import wait_for
from tests.recovery.faults.proxy import Proxy, undisturbed
from tests.support.stack import Stack

# Starting Python takes seconds, and these tests start a hundred workers: so one process does the
# imports and forks a worker for each connection, which it answers with the worker's id.
NURSERY = """
import gc, os, signal, socket
import celery.apps.worker, kubernetes.client, recovery.sweeper
from django.conf import settings
from refloat.celery import app
from refloat.processes.worker import run_worker

app.loader.import_default_modules()
gc.freeze()
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
server = socket.create_server(("127.0.0.1", {port}))
print("The nursery is ready.", flush=True)
while True:
    connection, _ = server.accept()
    with connection:
        lease, slots = map(int, connection.recv(16).split())
        if pid := os.fork():
            connection.sendall(str(pid).encode())
            continue
    server.close()
    settings.REFLOAT_LEASE_SECONDS, settings.REFLOAT_WORKER_THREADS = lease, slots
    run_worker()
"""

APPROVED_PLAN = """
from django.contrib.auth.models import User
from access.caller import Caller
from recovery.deciding import approve_plan
from recovery.choices.edits.edit import Edit
from recovery.proposing import propose_plan
from releases.candidates import submit_candidate
from releases.mirror.refresh import refresh_release
from releases.models import Cluster

operator, approver = (Caller.of(User.objects.get(username=name)) for name in people)
cluster = Cluster.objects.get(name=cluster)
release = refresh_release(cluster=cluster, namespace=namespace, name="app")
fields["edits"] = [Edit(*each) for each in fields.get("edits", ())]
if upload := fields.pop("upload", ""):
    candidate = submit_candidate(caller=operator, ref=release.ref, upload=upload.encode())
    fields["candidate"] = candidate.pk
plan = propose_plan(caller=operator, ref=release.ref, reason="A test asks for it.", **fields)
approve_plan(caller=approver, plan=plan, digest=plan.digest)
result = plan.pk
"""

OUTCOME = """
from audit.models import Entry
from recovery.models import Plan

plan = Plan.objects.get(pk=id)
actions = Entry.objects.filter(plan=str(id)).order_by("id").values_list("action", flat=True)
result = {"state": plan.state, "error": plan.error, "changes": plan.stale_changes}
result |= {"steps": list(plan.steps.values_list("state", flat=True)), "trail": list(actions)}
"""

LET_TIME_PASS = """
from django.utils import timezone
from recovery.models import Plan

Plan.objects.filter(state="running").update(lease_until=timezone.now(), woken_at=None)
"""

CLOSE_PLANS = """
from audit.trail import SYSTEM
from recovery.plans.lifecycle import close_active_plans

close_active_plans(actor=SYSTEM, reason="The test is over.")
"""


class Rig:
    def __init__(self, folder):
        self.stack = Stack(folder, env={"CELERY_SKIP_CHECKS": "1"})
        self.queue = self.stack.data_dir / "queue"
        self.workers = []
        self._proxies = {}
        self._people = [self.stack.user(role).username for role in ("operator", "approver")]
        [self._port] = free_ports(1)
        self._nursery = self.stack.start("worker", prelude=NURSERY.format(port=self._port))

    def proxy_for(self, cluster):
        if cluster.name not in self._proxies:
            proxy = Proxy(cluster, self.stack.folder / f"{cluster.name}.kubeconfig")
            self._proxies[cluster.name] = proxy
            self.stack.add_cluster(name=cluster.name, kubeconfig=str(proxy.kubeconfig))
        return self._proxies[cluster.name]

    def approved_plan(self, app, **fields):
        """The id of a queued plan with these fields; by default it finishes the failed upgrade."""
        self.proxy_for(app.cluster)
        where = {"cluster": app.cluster.name, "namespace": app.namespace}
        return self.stack.shell(
            APPROVED_PLAN, people=self._people, fields=fields or {"target": 2}, **where
        )

    def start_worker(self, *, lease=300, slots=8):
        with socket.create_connection(("127.0.0.1", self._port), timeout=60) as connection:
            connection.sendall(f"{lease} {slots}".encode())
            self.workers.append(pid := int(connection.recv(16)))
        return pid

    def run_killed_around_each_write(self, proxy, plan):
        """Returns the outcome, and how many workers it took after the first."""
        sightings, deaths = Counter(), queue.SimpleQueue()

        def kill_around_each_write(request, forward):
            if not request.writes:
                return forward()
            sightings[request.signature] += 1
            if sightings[request.signature] > 2:
                return forward()
            if sightings[request.signature] == 2:
                forward()
            [worker] = wait_for(lambda: self.workers)
            self.kill(worker)
            deaths.put(request)
            return None

        proxy.interfere = kill_around_each_write
        self.start_worker()
        restarts = 0
        while not (outcome := self.ended(plan)):
            try:
                deaths.get(timeout=0.2)
            except queue.Empty:
                continue
            restarts += 1
            assert restarts < 100, [str(request) for request, _ in proxy.writes]
            self.expire_leases()
            self.start_worker()
        return outcome, restarts

    def kill(self, worker):
        self.workers.remove(worker)
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)
        wait_for(lambda: _state_of(worker) in ("", "Z"))

    def pause(self, worker):
        """Not while it holds SQLite's write lock, which would pause everyone."""
        [path] = self.stack.data_dir.glob("*.sqlite3")
        with closing(sqlite3.connect(path, timeout=60)) as database:
            database.execute("BEGIN IMMEDIATE")
            os.kill(worker, signal.SIGSTOP)
            wait_for(lambda: _state_of(worker) == "T")

    def wake(self, worker):
        os.kill(worker, signal.SIGCONT)

    def expire_leases(self):
        """Stands in for the wait until a dead worker's lease runs out."""
        self.stack.shell(LET_TIME_PASS)

    def outcome(self, plan):
        return self.stack.shell(OUTCOME, id=plan)

    def ended(self, plan):
        outcome = self.outcome(plan)
        return outcome if outcome["state"] not in ("queued", "running") else None

    @property
    def log(self):
        return self._nursery.output

    def reset(self):
        for worker in list(self.workers):
            self.kill(worker)
        for proxy in self._proxies.values():
            proxy.interfere = undisturbed
            proxy.writes.clear()
        self.stack.shell(CLOSE_PLANS)
        for message in self.queue.glob("*"):
            message.unlink()

    def close(self):
        self.stack.close()
        for proxy in self._proxies.values():
            proxy.close()


def _state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
    except (FileNotFoundError, ProcessLookupError):
        return ""
