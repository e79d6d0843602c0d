from refloat.sandbox.objects import claim_spec, stateful_set
from tests.recovery.real_node.workloads import mounting, shell


def database(size):
    templates = [{"metadata": {"name": "data"}, "spec": claim_spec(size)}]
    return [stateful_set("db", container=mounting("data"), volumeClaimTemplates=templates)]


def test_a_recreated_stateful_set_keeps_its_pods_and_a_setting_made_by_hand(either):
    app = either.app

    def by_hand():
        app.kubectl("set", "env", "sts/db", "MAX_CONN=500")
        app.wait_ready(180)

    either.breaks(database("1Gi"), database("2Gi"), meanwhile=by_hand)
    pods = app.uids("pods")

    plan = either.recover(confirm=["StatefulSet db"])
    app.deploy("--wait")

    assert (plan.impact["restarts"], app.uids("pods")) == ([], pods)
    assert [shell(app, pod, "echo $MAX_CONN").strip() for pod in pods] == ["500", "500"]
