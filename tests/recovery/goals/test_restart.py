import pytest

from access.refusals import BadInput
from recovery.choices.edits.edit import Edit
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, deployment, secret, stateful_set
from tests.recovery.desk import BLOCKER

READS = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
READS_OTHER_KEY = {
    "env": [{"name": "B", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "b"}}}]
}
MOUNTS = {
    "container": {"volumeMounts": [{"name": "login", "mountPath": "/login"}]},
    "pod": {"volumes": [{"name": "login", "secret": {"secretName": "login"}}]},
}
EDIT = Edit("ConfigMap/settings", "data.a", "2")


def replaced(app, before):
    living = {
        it["metadata"]["uid"]
        for it in app.objects("pods")
        if "deletionTimestamp" not in it["metadata"]
    }
    return sorted({name.partition("-")[0] for name, uid in before.items() if uid not in living})


def test_an_edit_restarts_the_pods_that_read_it_and_so_does_its_undo(either, carry_out):
    app = either.app
    install(
        app,
        config_map("settings", a="1", b="1"),
        secret("login", password="canary-1"),
        deployment("web", container=READS),
        deployment("other", container=READS_OTHER_KEY),
        stateful_set("db", replicas=1, **MOUNTS),
    )
    pods = app.uids("pods")

    plan = carry_out(either, edits=[EDIT, Edit("Secret/login", "stringData.password", "canary-2")])

    assert replaced(app, pods) == ["db", "web"]
    assert plan.summary.endswith("restart 2 workloads.")
    assert "The pods of Deployment web are restarted." in plan.impact["restarts"]
    pods = app.uids("pods")
    carry_out(either, goal="undo", undo=plan.pk, confirm=["Secret/login"])
    assert replaced(app, pods) == ["db", "web"]
    generation = app.get("deployment", "web")["metadata"]["generation"]
    app.deploy()
    app.kubectl("rollout", "restart", "statefulset/db")
    assert app.get("deployment", "web")["metadata"]["generation"] == generation


def test_other_plans_name_the_pods_that_keep_the_old_config(release, propose, carry_out):
    app, web = release.app, deployment("web", container=READS)
    idle = stateful_set("db", replicas=0, updateStrategy={"type": "OnDelete"})
    release.breaks(
        [config_map("settings", a="1"), web, idle, BLOCKER[0]],
        [config_map("settings", a="2"), web, idle, BLOCKER[1]],
    )
    pods = app.uids("pods")

    plan = propose(release, target=1)
    declined = propose(release, edits=[Edit("ConfigMap/settings", "data.a", "3")], restart=[])

    told = f"The pod {next(iter(pods))} of Deployment web may keep the old ConfigMap settings"
    assert any(each.startswith(told) for each in plan.impact["warnings"])
    assert (plan.impact["restarts"], declined.still_differs[0].startswith(told)) == ([], True)
    for name, why in [
        ("ConfigMap/settings", "Only a Deployment"),
        ("StatefulSet/db", "OnDelete"),
        ("Deployment/none", "No resource has the key"),
    ]:
        with pytest.raises(BadInput, match=why):
            propose(release, target=1, restart=[name])
    plan = carry_out(release, target=1, restart=["Deployment/web"])
    assert replaced(app, pods) == ["web"]
    assert not any("may keep" in each for each in plan.impact["warnings"])
