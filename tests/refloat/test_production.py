"""PostgreSQL and Valkey, with web, mirror and worker as processes of their own."""

import json
import os
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from django.db import connection

from refloat.sandbox.cases import CASES
from refloat.sandbox.processes import free_ports
from releases.helm.record import Record
from releases.helm.storage import Storage
from tests.refloat.recovering import assert_recovered, propose, recover
from tests.support.api import Api
from tests.support.stack import ROOT, status_of


@pytest.mark.slow
@pytest.mark.cluster
def test_the_portable_tests_pass_on_postgresql(postgres, sandbox, tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env["REFLOAT_TEST_DATABASE_URL"] = postgres.new_database()
    env["REFLOAT_TEST_KUBECONFIG"] = str(sandbox.kubeconfig)
    # To collect every file would take as long as to run these.
    files = [it for it in (ROOT / "tests").rglob("test_*.py") if "mark.portable" in it.read_text()]
    options = ["-m", "portable", "-n", "0", "-q", "-p", "no:cacheprovider", *sorted(files)]
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *options, f"--basetemp={tmp_path / 'inner'}"],
        cwd=ROOT,
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-20_000:] + done.stderr


@pytest.mark.portable
def test_the_portable_tests_run_on_the_database_that_was_asked_for(db):
    asked = "postgresql" if os.environ.get("REFLOAT_TEST_DATABASE_URL") else "sqlite"
    assert connection.vendor == asked


def test_several_of_each_process_recover_a_release_once(new_stack, app4, wait_for):
    settings = {"REFLOAT_LOG_FORMAT": "json", "REFLOAT_METRICS_TOKEN": "scraper"}
    stack = new_stack(kubeconfig=app4.cluster.kubeconfig, production=True, env=settings)
    probed = f"127.0.0.1:{free_ports(1)[0]}"
    started = [stack.start("worker", "--bind", probed, wait=False)]
    started += [
        stack.start(role, wait=False) for role in ("worker", "mirror", "mirror", "web", "web")
    ]
    CASES["deployment-selector"](app4)
    wait_for(lambda: all("Waiting for the database" in each.output for each in started), 180)
    stack.run("migrate")
    stack.add_cluster(namespaces=[app4.namespace])
    for process in started:
        process.wait_until_ready()
    assert status_of(f"http://{probed}/readyz") == 200

    Api(started[-1].url, stack.token("approver")).run(propose(stack, app4))

    assert_recovered(app4)
    metrics = requests.get(f"{stack.url}/metrics", headers={"Authorization": "Bearer scraper"})
    assert "refloat_time_to_recovery_seconds_count 1.0" in metrics.text
    stack.run("audit", "verify")
    assert [process.stop() for process in started] == [0] * 6
    assert "error" not in {json.loads(line)["level"] for line in stack.logs.splitlines()}


def test_processes_outlive_their_database_and_broker(new_stack, app4, postgres, valkey, wait_for):
    stack = new_stack(namespaces=[app4.namespace], production=True)
    CASES["deployment-selector"](app4)
    processes = stack.start_all()
    plan = propose(stack, app4)
    approver = Api(stack.url, stack.token("approver"))

    postgres.stop()
    try:
        assert status_of(f"{stack.url}/readyz") == 503
        assert status_of(f"{stack.url}/healthz") == 200
        wait_for(lambda: "sweep failed" in stack.logs)
    finally:
        postgres.start()
    wait_for(lambda: status_of(f"{stack.url}/readyz") == 200)

    valkey.stop()
    try:
        approver.approve(plan)
    finally:
        valkey.start()

    assert approver.finished(plan)["state"] == "succeeded"
    approver.release(f"{stack.cluster}/{app4.namespace}/app", health="healthy")
    assert all(process.running for process in processes)
    assert postgres.password not in stack.logs
    assert valkey.password not in stack.logs


def test_fifty_pollers_a_sync_and_a_recovery_share_sqlite_without_an_error(new_stack, app4):
    stack = new_stack(namespaces=[app4.namespace], env={"REFLOAT_WEB_PROCESSES": 2})
    CASES["deployment-selector"](app4)
    storage = Storage("secret", app4.namespace)
    for raw in app4.records():
        for number in range(50):
            copy = Record(raw | {"name": f"copy-{number}"})
            app4.api.request("POST", storage.collection_path, storage.body(copy))
    people = [Api(stack.url, stack.token("viewer")) for _ in range(50)]
    stack.start("serve")
    done = threading.Event()

    def poll(person):
        statuses = Counter()
        while not statuses or not done.wait(2):
            statuses[person.request("GET", "releases/").status_code] += 1
        return statuses

    with ThreadPoolExecutor(50) as pool:
        polls = [pool.submit(poll, person) for person in people]
        try:
            recover(stack, app4)
        finally:
            done.set()
    assert {status for each in polls for status in each.result()} == {200}
    assert "locked" not in stack.logs
    assert "ERROR" not in stack.logs
