"""From one pod to several by the manual's commands, with PostgreSQL and Valkey in pods too."""

import pytest

from refloat.sandbox import programs
from refloat.sandbox.objects import deployment, service
from refloat.sandbox.postgres import programs_folder
from refloat.sandbox.realnode.images import PYTHON
from tests.refloat.installed.installation import PATIENCE, from_the_manual
from tests.support.servers import VALKEY

pytestmark = [pytest.mark.slow, pytest.mark.timeout(2400)]

POSTGRES = """
bin/initdb -D /tmp/data -U refloat --encoding=UTF8 --no-locale --no-sync
echo 'host all all all trust' > /tmp/data/pg_hba.conf
exec bin/postgres -D /tmp/data -h '*' -c fsync=off
"""
CUT_THE_TAIL = """refloat shell -v0 -c '
from django.db import connection
with connection.cursor() as sql:
    sql.execute("SET session_replication_role = replica")
    sql.execute("DELETE FROM audit_entry WHERE id = (SELECT max(id) FROM audit_entry)")
    sql.execute("DELETE FROM audit_head")
'"""


def server(app, name, port, folder, script):
    """Runs the host's copy of a program, and returns its address."""
    container = {
        "image": PYTHON,
        "command": ["sh", "-ec", script],
        "workingDir": str(folder),
        "volumeMounts": [{"name": "programs", "mountPath": str(folder), "readOnly": True}],
        "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 1, "timeoutSeconds": 30},
    }
    pod = {
        "securityContext": {"runAsUser": 65534 if name == "postgres" else 0},
        "volumes": [{"name": "programs", "hostPath": {"path": str(folder)}}],
    }
    _, made = app.create(deployment(name, container=container, pod=pod), service(name, port))
    return f"{made['spec']['clusterIP']}:{port}"


def test_the_data_moves_to_several_pods_whose_checkpoint_outlives_them(refloat, app4, wait_for):
    refloat.install("--set web.replicas=1,worker.replicas=1")
    database = server(app4, "postgres", 5432, programs_folder(), POSTGRES)
    valkey = "exec bin/valkey-server --protected-mode no --save ''"
    broker = server(app4, "valkey", 6379, programs.prefix(VALKEY), valkey)
    refloat.wait_until_ready()
    refloat.choose_password(refloat.run("refloat user add admin --role admin"))
    refloat.api("viewer")  # makes the token that has to move
    app4.wait_ready(PATIENCE)

    refloat.shell(
        from_the_manual("From one pod to several"),
        DATABASE=f"postgres://refloat@{database}/postgres",
        BROKER=f"valkey://{broker}/0",
    )

    refloat.wait_until_ready()
    assert not refloat.home.objects("statefulsets")
    refloat.sign_in()
    own = f"in-cluster/{refloat.home.namespace}/refloat"
    refloat.api("viewer").release(own, revision=3, timeout=PATIENCE)

    def kept():
        return refloat.home.get("configmap", "refloat-checkpoint").get("data", {}).get("checkpoint")

    end = refloat.run("refloat audit checkpoint").strip()
    wait_for(lambda: kept() == end, PATIENCE)
    refloat.run(CUT_THE_TAIL)
    refloat.home.kubectl("delete", "pods", "--selector=app.kubernetes.io/component=web")
    refloat.wait_until_ready()
    assert "the checkpoint" in refloat.run("refloat audit verify || true")
    refloat.run("refloat audit checkpoint --reset")
    assert kept() != end
    refloat.verify_trail()
