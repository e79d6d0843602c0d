import os
import re
import signal
import stat
import subprocess

import requests

from refloat.processes.address import Address
from refloat.sandbox.api import write_kubeconfig
from tests.support.stack import status_of

ROLES = ("web", "mirror", "worker")


def children(server):
    """The newest process of each role."""
    return {
        role: int(pid) for role, pid in re.findall(r"the (\w+) process. child=(\d+)", server.output)
    }


def survivors(server):
    """The Refloat processes of the server's process group."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pgid=,args="], text=True)
    rows = [line.split(None, 1) for line in listing.splitlines()]
    return [
        args
        for group, args in rows
        if int(group) == server.pid and re.match("refloat|gunicorn", args)
    ]


def all_ready(server, wait_for, times=1):
    wait_for(
        lambda: all(server.output.count(f"The {role} is ready") >= times for role in ROLES[1:])
    )
    wait_for(lambda: status_of(f"{server.url}/healthz") == 200)


def test_with_no_cluster_it_starts_keeps_its_data_private_and_stops_on_sigterm(new_stack, wait_for):
    stack = new_stack(pristine=True)
    stack.data_dir.mkdir(mode=0o755)
    server = stack.start("serve")
    all_ready(server, wait_for)

    [link] = re.findall(r"http\S+code=\S+", server.output)
    assert link.startswith(stack.url)
    assert requests.get(link).status_code == 200
    assert stack.run("user", "add", "colleague").stdout.startswith(f"{stack.url}/")
    assert status_of(f"{stack.url}/readyz") == 200
    for path in [stack.data_dir, *stack.data_dir.rglob("*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path

    assert len(survivors(server)) == 4
    assert server.stop() == 0
    assert survivors(server) == []
    assert "ERROR" not in server.output


def test_with_a_dead_cluster_it_restarts_its_processes_and_takes_them_along(
    new_stack, wait_for, tmp_path
):
    with Address("127.0.0.1", 0).claim() as closed:
        cluster = {"server": f"https://{Address.of(closed)}"}
        dead = write_kubeconfig(tmp_path / "dead", name="dead", cluster=cluster, token="unused")
        stack = new_stack(kubeconfig=dead)
        server = stack.start("serve")
        all_ready(server, wait_for)

        first = children(server)
        for role in ROLES:
            os.kill(first[role], signal.SIGKILL)
        all_ready(server, wait_for, times=2)
        assert not set(first.values()) & set(children(server).values())
        errors = "from releases.models import Cluster; result = Cluster.objects.get().error"
        wait_for(lambda: stack.shell(errors))

        server.kill()
        wait_for(lambda: not survivors(server))
        assert status_of(f"{stack.url}/healthz") is None


def test_a_torn_message_does_not_kill_the_worker(new_stack, wait_for):
    stack = new_stack()
    worker = stack.start("worker")
    queue = stack.data_dir / "queue"
    wait_for(queue.exists)
    for name, content in [("0_empty", ""), ("1_torn", '{"body": "W1s')]:
        (queue / f"{name}.refloat.msg").write_text(content)
    wait_for(lambda: worker.output.count("Dropped the unreadable") == 2)

    stack.shell("from recovery.tasks import execute_plan; execute_plan.delay(0)")
    wait_for(lambda: not list(queue.iterdir()))
    assert worker.stop() == 0


def test_behind_tls_the_probes_answer_at_the_pods_own_address(new_stack):
    stack = new_stack(
        env={"REFLOAT_PUBLIC_URL": "https://refloat.example", "REFLOAT_METRICS_TOKEN": "t"}
    )
    stack.start("web")
    headers = {"Host": "pod.invalid:8000", "Authorization": "Bearer t"}
    for path in ("healthz", "readyz", "metrics"):
        assert status_of(f"{stack.url}/{path}", headers=headers) == 200
    assert status_of(stack.url, headers=headers) != 200
