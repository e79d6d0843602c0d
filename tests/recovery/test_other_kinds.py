import base64

import pytest
import yaml

from access.refusals import BadInput, Conflict, Forbidden
from audit.models import Entry
from recovery.backups import download_backup
from recovery.deciding import approve_plan
from recovery.models import Backup
from recovery.steps.actions import Action
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import claim, config_map, definition, hook, job, named, secret, service
from releases.compare.versions import converted
from tests.recovery.desk import BLOCKER

RBAC = "rbac.authorization.k8s.io"


def binding(role, *subjects):
    reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role}
    return named(f"{RBAC}/v1", "RoleBinding", "team", roleRef=reference, subjects=list(subjects))


def widgets(app):
    rule = [{"rule": "self == oldSelf", "message": "is fixed"}]
    group = f"{app.namespace}.example.com"
    app.create(
        definition("Widget", group, zone={"type": "string", "x-kubernetes-validations": rule})
    )
    return lambda zone, **more: named(f"{group}/v1", "Widget", "one", spec={"zone": zone}, **more)


def use_account(cluster, sandbox, tmp_path, rules):
    path = sandbox.restricted_kubeconfig(tmp_path / "restricted", rules=rules)
    cluster.kubeconfig = str(path)
    cluster.save()


def test_a_secret_keeps_its_hand_added_key_and_its_backup_is_sealed_and_audited(
    either, approver, operator
):
    app = either.app
    added = {"stringData": {"by-hand": "only-in-the-cluster"}}
    either.breaks(
        [secret("login", password="first-password", dropped="x")],
        [{**secret("login", password="second-password"), "type": "example.com/other"}],
        meanwhile=lambda: app.patch("secret", "login", added),
    )

    plan = either.recover(None, {"Secret login": "recreate"})
    app.deploy()

    data = {k: base64.b64decode(v) for k, v in app.get("secret", "login")["data"].items()}
    # As in a patch, a key that the chart drops from `stringData` stays.
    assert data == {
        "password": b"second-password",
        "by-hand": b"only-in-the-cluster",
        "dropped": b"x",
    }
    backup = Backup.objects.get()
    assert base64.b64encode(b"only-in-the-cluster") not in bytes(backup.payload)
    with pytest.raises(Forbidden):
        download_backup(caller=operator, plan=plan, backup_id=backup.pk)
    _, text = download_backup(caller=approver, plan=plan, backup_id=backup.pk)
    assert yaml.safe_load(text)["type"] == "Opaque"
    assert Entry.objects.filter(action="backup.downloaded", actor="approver").count() == 1
    app.delete("secret", "login")
    app.kubectl("create", "-f", "-", stdin=text)


def test_a_service_without_a_selector_keeps_its_hand_written_endpoints(release):
    app = release.app
    subsets = [{"addresses": [{"ip": "192.0.2.10"}], "ports": [{"port": 80, "protocol": "TCP"}]}]
    release.breaks(
        [service("legacy", selector={})],
        [service("legacy", selector={}, clusterIP="None")],
        meanwhile=lambda: app.create(named("v1", "Endpoints", "legacy", subsets=subsets)),
    )

    release.recover()

    assert app.get("service", "legacy")["spec"]["clusterIP"] == "None"
    assert app.get("endpoints", "legacy")["subsets"] == subsets


def test_a_load_balancer_is_recreated_only_when_confirmed_and_keeps_address_and_port(release):
    app = release.app

    def balancer(name):
        return service("web", type="LoadBalancer", loadBalancerClass=f"example.com/{name}")

    def allocated():
        spec = app.get("service", "web")["spec"]
        return spec["clusterIP"], spec["ports"][0]["nodePort"]

    release.breaks([balancer("old")], [balancer("new")])
    before = allocated()

    with pytest.raises(BadInput, match="load balancer"):
        release.propose()
    release.recover(confirm=["Service web"])
    app.deploy()

    assert allocated() == before
    assert app.get("service", "web")["spec"]["loadBalancerClass"] == "example.com/new"


def test_a_service_that_made_room_is_put_back_if_its_successor_is_refused(release, wait_for):
    app = release.app
    app.chart("1.0.0", service("web", type="NodePort"))
    app.deploy()
    ports = app.get("service", "web")["spec"]["ports"]
    app.chart("2.0.0", service("public", type="NodePort", ports=ports))
    app.deploy_fails()
    release.refuse_for_real(wait_for, "", "services", "object.metadata.name == 'web'")

    plan = release.attempt()

    assert plan.state == "failed"
    assert app.get("service", "web")["spec"]["ports"] == ports


def test_a_job_is_not_recreated_beside_its_active_run(release):
    release.breaks([job("seed", "forever")], [job("seed", "2")])

    offer = release.offer("Job seed")

    assert (offer.recommended, Action.RECREATE in offer.withheld) == (Action.ABANDON, True)


def test_a_finished_job_that_is_put_back_does_not_run_again(release, wait_for):
    app = release.app
    release.breaks([job("seed", "1")], [job("seed", "2")])
    wait_for(lambda: app.get("job", "seed")["status"].get("completionTime"))
    allowed = "object.spec.template.spec.containers[0].image.endsWith(':1')"
    release.refuse_for_real(wait_for, "batch", "jobs", allowed)

    plan = release.attempt(None, {"Job seed": "recreate"})

    assert "suspended" in plan.error
    assert app.get("job", "seed")["spec"]["suspend"] is True


def test_a_custom_resource_is_recreated_only_when_confirmed_and_never_with_finalizers(release):
    app, widget = release.app, widgets(release.app)
    kind = f"widgets.{app.namespace}.example.com"
    release.breaks([widget("east")], [widget("west")])
    app.patch(kind, "one", {"metadata": {"finalizers": ["example.com/disks"]}})
    assert "example.com/disks" in release.offer("Widget one").withheld[Action.RECREATE]
    app.patch(kind, "one", {"metadata": {"finalizers": None}})
    assert release.offer("Widget one").recommended == Action.PATCH

    with pytest.raises(BadInput, match="confirm it"):
        release.propose(None, {"Widget one": "recreate"})
    release.recover(None, {"Widget one": "recreate"}, confirm=["Widget one"])

    assert app.get(kind, "one")["spec"]["zone"] == "west"


def test_a_cluster_scoped_kind_is_recreated_by_people_with_cluster_wide_grants(release, new_caller):
    app = release.app
    here = new_caller("namespace-admin", "admin", namespace=app.namespace)

    def priority(value):
        return named("scheduling.k8s.io/v1", "PriorityClass", app.namespace, value=value)

    release.breaks([priority(1)], [priority(2)])
    plan = release.propose()

    with pytest.raises(Forbidden, match="cluster-wide"):
        approve_plan(caller=here, plan=plan, digest=plan.digest)
    assert release.run(release.approve(plan)).state == "succeeded"
    assert app.get("priorityclass", app.namespace)["value"] == 2
    app.run_helm("uninstall", "app")
    assert app.find("priorityclass", app.namespace) is None


def test_what_the_target_dropped_is_pruned_unless_it_could_hold_data(release):
    app, widget = release.app, widgets(release.app)
    kept = config_map("kept")
    kept["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    dropped = [config_map("plain"), kept, secret("login", a="b"), claim("data", "1Gi"), widget("a")]
    release.breaks([BLOCKER[0], *dropped], [BLOCKER[1]])

    survey = release.survey()
    offered = {
        str(each.identity): survey.offers[each.key].actions
        for each in survey.comparison.resources
        if each.verdict == "extra"
    }
    release.recover()

    assert offered == {
        "ConfigMap plain": ["prune", "abandon"],
        "ConfigMap kept": ["abandon"],
        "Secret login": ["abandon", "prune"],
        "PersistentVolumeClaim data": ["abandon"],
        "Widget one": ["abandon", "prune"],
    }
    assert app.find("configmap", "plain") is None
    assert all(app.find(*each) for each in [("cm", "kept"), ("secret", "login"), ("pvc", "data")])


def test_an_object_waits_for_the_definition_that_the_same_plan_creates(release):
    app, group = release.app, f"{release.app.namespace}.example.com"
    crd = definition("Gadget", group)
    app.chart("1.0.0", crd)
    app.deploy()
    app.kubectl("wait", f"crd/gadgets.{group}", "--for=condition=Established")
    app.forget_discovery()
    app.chart("2.0.0", crd, named(f"{group}/v1", "Gadget", "one"))
    app.deploy()
    app.delete("crd", f"gadgets.{group}")

    release.recover(None, {"Gadget one": "create"})

    assert "one" in app.kubectl("get", f"gadgets.{group}", "-o", "name")
    app.delete("crd", f"gadgets.{group}")


@pytest.mark.parametrize("impersonates", [False, True])
def test_a_binding_that_refloat_itself_rests_on_is_not_deleted(
    release, cluster, sandbox, tmp_path, impersonates
):
    cluster.impersonate, cluster.impersonation_prefix = impersonates, "refloat:"
    everything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    use_account(cluster, sandbox, tmp_path, everything)
    accounts = {"apiGroup": RBAC, "kind": "Group", "name": "system:serviceaccounts"}
    release.breaks([binding("view", accounts)], [binding("edit", accounts)])
    proposer = binding("cluster-admin", {"kind": "User", "name": "refloat:operator"})
    release.app.create(proposer | {"metadata": {"name": "proposer"}})

    assert "own account" in release.offer("RoleBinding team").withheld[Action.RECREATE]
    with pytest.raises(BadInput, match="own account"):
        release.propose(None, {"RoleBinding team": "recreate"})


def test_a_job_that_is_running_is_pruned_only_if_that_is_confirmed(release, wait_for):
    jobs = [job("running", "forever"), job("stuck", "broken")]
    release.breaks(BLOCKER[:1], [BLOCKER[1], *jobs])
    wait_for(lambda: "Running" in release.app.kubectl("get", "pods"))

    running, stuck = (release.offer(f"Job {name}", 1) for name in ("running", "stuck"))

    assert (running.recommended, stuck.recommended) == ("abandon", "prune")
    assert "still running" in running.confirmations[Action.PRUNE]


def test_a_read_only_refloat_says_so_before_anyone_proposes(release, cluster, sandbox, tmp_path):
    reading = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]
    use_account(cluster, sandbox, tmp_path, reading)
    release.breaks(BLOCKER[:1], BLOCKER[1:])

    assert "may not create secrets" in release.survey(1).obstacles[0]
    with pytest.raises(Conflict, match="can only read"):
        release.propose(1)


def test_going_back_does_not_rerun_a_job_that_removed_itself(release, wait_for):
    brief = job("migrate", "1")
    brief["spec"]["ttlSecondsAfterFinished"] = 0

    def gone():
        wait_for(lambda: release.app.find("job", "migrate") is None)

    release.breaks([BLOCKER[0], brief], BLOCKER[1:], meanwhile=gone)

    plan = release.recover(1)

    assert plan.summary == "Go back to revision 1: only the record changes."
    assert "migrate" in release.app.records()[-1]["manifest"]


def test_a_field_that_only_the_new_definition_declares_is_written_after_it(either, request):
    app, text = either.app, {"type": "string"}
    group = f"{app.namespace}.example.com"
    before, after = definition("Widget", group, a=text), definition("Widget", group, a=text, b=text)
    install(app, before)
    request.addfinalizer(lambda: app.delete("crd", f"widgets.{group}"))
    app.forget_discovery()
    app.chart("1.1.0", before, named(f"{group}/v1", "Widget", "old", spec={"a": "1"}))
    app.deploy()
    widgets = [
        named(f"{group}/v1", "Widget", it, spec={"a": "1", "b": "2"}) for it in ("old", "new")
    ]
    app.chart("2.0.0", after, *widgets, hook("check", "fail", "pre-upgrade"))
    app.deploy_fails()

    either.recover(skip_hooks=["check"])

    assert [each["spec"] for each in app.objects(f"widgets.{group}")] == [{"a": "1", "b": "2"}] * 2


def test_a_repaired_record_is_one_that_helm_can_roll_back_to(release):
    app = release.app
    aim = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    metrics = [
        {"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 80}},
        {"type": "Pods", "pods": {"metricName": "jobs", "targetAverageValue": "5"}},
        {"type": "Object", "object": {"metricName": "hits", "target": aim, "targetValue": "9"}},
    ]
    scaling = {"scaleTargetRef": aim, "maxReplicas": 2, "metrics": metrics}
    backend = {"serviceName": "web", "servicePort": 80}
    old = {
        "autoscaling/v2": named(
            "autoscaling/v2beta1", "HorizontalPodAutoscaler", "web", spec=scaling
        ),
        "networking.k8s.io/v1": named(
            "extensions/v1beta1", "Ingress", "web", spec={"backend": backend}
        ),
    }
    install(app, *(converted(body, version) for version, body in old.items()))
    app.rewrite_record(app.records()[0] | {"manifest": yaml.safe_dump_all(old.values())})

    release.recover()

    assert {each.verdict for each in release.survey().comparison.resources} == {"in_sync"}
    app.rollback(2)
