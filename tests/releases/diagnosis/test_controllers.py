"""Each controller's kinds, on a control plane apart: their names are fixed and cluster-wide."""

import re

import pytest
import yaml

from access.caller import Caller
from access.grants import give_grant
from access.refusals import BadInput, Conflict, Forbidden
from audit.models import Entry
from audit.trail import SYSTEM
from recovery import pausing
from recovery.comparing import compare_with_revision
from recovery.deciding import approve_plan
from recovery.git.sources import Proposed, add_git_repository, proposed_source
from recovery.pausing import pause_release, resume_release
from recovery.proposing import propose_plan
from refloat.sandbox import controlplane
from refloat.sandbox.app import App, Helm
from refloat.sandbox.objects import config_map, definition, job, named
from releases.clusters import add_cluster
from releases.controllers.detect import find_controller
from releases.controllers.fleet import release_name
from releases.mirror.refresh import refresh_release
from releases.models import Fix
from releases.pauses import check_paused, observe_controller
from tests.web.api.conftest import LocalApi

pytestmark = [pytest.mark.django_db, pytest.mark.slow]

FLUX = "helm.toolkit.fluxcd.io"
KUSTOMIZE, SOURCE = "kustomize.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"
FLEET = "fleet.cattle.io"
UNMANAGED = "helmcharts.helm.cattle.io/unmanaged"
PAUSE = "example.com/pause"
KINDS = [
    ("HelmRelease", FLUX, "v2", "helmreleases"),
    ("HelmChart", "helm.cattle.io", "v1", "helmcharts"),
    ("GitRepo", FLEET, "v1alpha1", "gitrepos"),
    ("BundleDeployment", FLEET, "v1alpha1", "bundledeployments"),
    ("Kustomization", KUSTOMIZE, "v1", "kustomizations"),
    ("GitRepository", SOURCE, "v1", "gitrepositories"),
    ("Cache", "example.com", "v1", "caches"),
]


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controllers")
    with controlplane.control_plane(folder / "plane", name="controllers") as plane:
        definitions = []
        for kind, group, version, plural in KINDS:
            definitions.append(made := definition(kind, group))
            made["metadata"]["name"] = f"{plural}.{group}"
            made["spec"]["names"]["plural"] = plural
            anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
            made["spec"]["versions"][0] |= {
                "name": version,
                "schema": {"openAPIV3Schema": anything},
            }
        App(plane, "default", Helm(3), folder).create(*definitions)
        plane.create_namespace("fleet-local")
        yield plane


@pytest.fixture
def app(app3):
    return app3


def install(app, *, labels=None, annotations=None):
    about = {"apiVersion": "v2", "name": "app", "version": "1.0.0", "annotations": annotations}
    settings = config_map("settings")
    settings["metadata"]["labels"] = labels or {}
    app.chart("1.0.0", settings, files={"Chart.yaml": yaml.safe_dump(about)})
    app.deploy()


def under_flux(app, home, **spec):
    place = {"targetNamespace": app.namespace, "storageNamespace": app.namespace}
    spec = {"releaseName": "app", **place, **spec}
    app.create(named(f"{FLUX}/v2", "HelmRelease", "shop", metadata={"namespace": home}, spec=spec))
    install(app, labels={f"{FLUX}/name": "shop", f"{FLUX}/namespace": home})


def under_operator(app, owner=None):
    [made] = app.create(owner or named("example.com/v1", "Cache", "app"))
    install(app)
    app.chart("2.0.0", config_map("settings", port=80))
    app.deploy_fails()
    reference = {key: made[key] for key in ("apiVersion", "kind")} | {
        "name": made["metadata"]["name"],
        "uid": made["metadata"]["uid"],
        "controller": True,
    }
    app.patch("secret", "sh.helm.release.v1.app.v2", {"metadata": {"ownerReferences": [reference]}})


def under_k3s(app, home):
    spec = {"chart": "app", "targetNamespace": app.namespace}
    app.create(
        named("helm.cattle.io/v1", "HelmChart", "app", metadata={"namespace": home}, spec=spec)
    )
    install(app)


def restricted(app, tmp_path, verbs, groups):
    """The release, as seen by a Refloat whose account has these rights beyond the core group."""
    rules = [
        {"apiGroups": [""], "resources": ["*"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": groups, "resources": ["*"], "verbs": verbs},
    ]
    kubeconfig = app.cluster.restricted_kubeconfig(tmp_path / "restricted", rules=rules)
    cluster = add_cluster(actor=SYSTEM, name="restricted", kubeconfig=str(kubeconfig))
    return refresh_release(cluster=cluster, namespace=app.namespace, name="app")


def actions():
    entries = Entry.objects.filter(action__startswith="release.").order_by("id")
    return [entry.action for entry in entries]


def test_a_release_deployed_by_hand_has_no_controller(app, mirrored, operator):
    install(app)
    release = mirrored(app.namespace)
    assert find_controller(release) is None
    with pytest.raises(Conflict, match="No controller"):
        pause_release(caller=operator, release=release, reason="To see.")


def test_flux_is_suspended_as_its_own_client_would_and_resumed(app, mirrored, operator):
    under_flux(app, app.namespace)
    release = mirrored(app.namespace)
    assert (find_controller(release).name, find_controller(release).paused) == ("flux", False)

    for _ in range(2):
        assert pause_release(caller=operator, release=release, reason="It loops.").paused
    suspended = app.get(f"helmreleases.{FLUX}", "shop")
    assert suspended["spec"]["suspend"] is True
    fields = {it["manager"]: it["fieldsV1"] for it in suspended["metadata"]["managedFields"]}
    assert fields["flux-client-side-apply"] == {"f:spec": {"f:suspend": {}}}

    resumed = resume_release(caller=operator, release=release, reason="Git is corrected.")
    assert resumed.paused is False
    assert "upgrades over" in resumed.resume_warning
    assert "suspend" not in app.get(f"helmreleases.{FLUX}", "shop")["spec"]
    assert actions() == ["release.paused", "release.resumed"]
    entry = Entry.objects.get(action="release.paused")
    assert (entry.actor, entry.release) == (operator.actor.name, release.ref)
    assert entry.detail["reason"] == "It loops."


def test_a_pause_is_remembered_until_anyone_resumes_the_controller(app, mirrored, operator):
    def paused_by():
        check_paused(release.cluster)
        return mirrored(app.namespace).paused_by

    under_flux(app, app.namespace)
    release = mirrored(app.namespace)
    pause_release(caller=operator, release=release, reason="It loops.")
    assert paused_by() == "operator"
    app.patch(f"helmreleases.{FLUX}", "shop", {"spec": {"suspend": False}})
    assert paused_by() == ""
    pause_release(caller=operator, release=release, reason="It loops.")
    resume_release(caller=operator, release=release, reason="Git is corrected.")
    assert mirrored(app.namespace).paused_at is None

    app.patch(f"helmreleases.{FLUX}", "shop", {"spec": {"suspend": True}})
    compare_with_revision(caller=operator, release=release, target=release.revision)
    assert paused_by() == ""
    assert "Flux" in mirrored(app.namespace).paused_controller


@pytest.mark.parametrize("strategy", ["rollback", "uninstall"])
def test_resuming_flux_warns_of_what_a_failed_upgrade_would_do(app, mirrored, strategy):
    under_flux(app, app.namespace, upgrade={"remediation": {"retries": 3, "strategy": strategy}})
    warning = find_controller(mirrored(app.namespace)).resume_warning
    assert "no revision to roll back to" in warning
    assert "forces conflicts" in warning
    assert ("uninstall the release" in warning) == (strategy == "uninstall")


def test_no_plan_is_made_while_flux_runs_and_flux_is_not_resumed_under_a_plan(
    app, mirrored, operator, approver, run_plan
):
    under_flux(app, app.namespace)
    app.chart("2.0.0", config_map("settings", port=80))
    app.deploy_fails()
    release = mirrored(app.namespace)
    back = {"caller": operator, "ref": release.ref, "target": 1, "reason": "Go back."}
    with pytest.raises(Conflict, match=r"Pause it first.*flux suspend"):
        propose_plan(**back, confirm=["controller"])

    shown = LocalApi(operator.user).get(f"releases/{release.ref}/")
    assert shown["controller"]["paused"] is False
    assert shown["suggestions"][0]["risks"][0].startswith("Pause Flux")

    pause_release(caller=operator, release=release, reason="It failed.")
    plan = propose_plan(**back)
    approve_plan(caller=approver, plan=plan, digest=plan.digest)
    with pytest.raises(Conflict, match="is queued"):
        resume_release(caller=operator, release=release, reason="Too soon.")

    app.patch(f"helmreleases.{FLUX}", "shop", {"spec": {"suspend": False}})
    assert run_plan(plan).state == "stale"


@pytest.mark.parametrize(
    ("spec", "seconds"),
    [
        ({"timeout": "20m"}, 1200),
        ({"timeout": "10m", "upgrade": {"timeout": "1h30m"}}, 5400),
        ({"timeout": "soon", "rollback": {"timeout": "1s"}}, 300),
    ],
)
def test_a_plan_waits_as_long_as_flux_would(app, mirrored, operator, settings, spec, seconds):
    settings.REFLOAT_WAIT_SECONDS = 300
    under_flux(app, app.namespace, suspend=True, **spec)
    plan = propose_plan(caller=operator, ref=mirrored(app.namespace).ref, reason="Apply again.")
    assert plan.timeout == seconds


def test_a_chart_that_only_mentions_fluxs_labels_is_not_under_flux(app, mirrored):
    rule = f"matchLabels:\n  {FLUX}/name: shop\n  {FLUX}/namespace: shop\n"
    app.chart("1.0.0", config_map("rules", rule=rule))
    app.deploy()
    assert find_controller(mirrored(app.namespace)) is None


def test_pausing_needs_a_reason_and_a_grant_on_the_controllers_namespace(
    app, mirrored, new_namespace, viewer, new_caller
):
    under_flux(app, home := new_namespace())
    release = mirrored(app.namespace)
    tenant = new_caller("tenant", "operator", namespace=app.namespace)
    for caller in (viewer, tenant):
        with pytest.raises(Forbidden):
            pause_release(caller=caller, release=release, reason="It loops.")
    give_grant(actor=SYSTEM, user=tenant.user, role="operator", namespace=home)
    entitled = Caller.of(tenant.user)
    with pytest.raises(BadInput, match="reason"):
        pause_release(caller=entitled, release=release, reason=" ")
    assert "suspend" not in app.get(f"helmreleases.{FLUX}", "shop", namespace=home)["spec"]
    assert pause_release(caller=entitled, release=release, reason="It loops.").paused


@pytest.mark.parametrize(
    "other",
    [{"releaseName": "bank"}, {"storageNamespace": "bank"}, {"kubeConfig": {"secretRef": {}}}],
    ids=["release", "namespace", "cluster"],
)
def test_labels_that_name_another_releases_helmrelease_give_no_switch(
    app, mirrored, operator, other
):
    under_flux(app, app.namespace, suspend=True, **other)
    release = mirrored(app.namespace)
    assert (find_controller(release).switchable, find_controller(release).paused) == (False, None)
    with pytest.raises(Conflict, match="flux resume helmrelease shop"):
        resume_release(caller=operator, release=release, reason="To see.")
    assert app.get(f"helmreleases.{FLUX}", "shop")["spec"]["suspend"] is True


def test_flux_is_found_by_the_name_that_it_gives_a_release(new_app, helm3, namespace, mirrored):
    app = new_app(helm3, name=f"{namespace}-shop", namespace=namespace)
    under_flux(app, namespace, releaseName=None)
    assert find_controller(mirrored(namespace, app.name)).switchable


def test_an_operator_is_paused_by_the_annotation_that_is_set_for_it(
    app, mirrored, operator, settings
):
    under_operator(app)
    release = mirrored(app.namespace)
    unknown = find_controller(release)
    assert (unknown.name, unknown.switchable, unknown.paused) == ("helm-operator", False, None)
    assert "example.com=ANNOTATION to REFLOAT_PAUSE_ANNOTATIONS" in unknown.pause_instructions

    settings.REFLOAT_PAUSE_ANNOTATIONS = ["any/pause", f"Cache.example.com={PAUSE}"]
    assert pause_release(caller=operator, release=release, reason="It loops.").paused
    assert app.get("caches.example.com", "app")["metadata"]["annotations"] == {PAUSE: "true"}
    assert resume_release(caller=operator, release=release, reason="Fixed.").paused is False


@pytest.mark.parametrize(
    "owner", [named("example.com/v1", "Cache", "bank"), config_map("app")], ids=["name", "kind"]
)
def test_an_owner_that_is_not_the_releases_resource_is_never_annotated(
    app, mirrored, operator, settings, owner
):
    settings.REFLOAT_PAUSE_ANNOTATIONS = [PAUSE]
    under_operator(app, owner)
    with pytest.raises(Conflict, match="no switch"):
        pause_release(caller=operator, release=mirrored(app.namespace), reason="To see.")
    assert actions() == []


def test_operator_sdk_has_no_switch_so_a_plan_needs_it_confirmed(app, mirrored, operator, settings):
    settings.REFLOAT_PAUSE_ANNOTATIONS = [PAUSE]
    under_operator(app)
    label = {"helm.sdk.operatorframework.io/chart": "app"}
    app.patch("configmap", "settings", {"metadata": {"labels": label}})
    release = mirrored(app.namespace)
    controller = find_controller(release)
    assert (controller.name, controller.switchable) == ("operator-sdk", False)
    assert "--replicas=0" in controller.pause_instructions

    back = {"caller": operator, "ref": release.ref, "target": 1, "reason": "Go back."}
    with pytest.raises((BadInput, Conflict), match="operator-sdk"):
        propose_plan(**back)
    assert propose_plan(**back, confirm=["controller"]).state == "proposed"


def test_k3s_is_found_by_a_helmchart_for_that_namespace_alone(
    app, new_app, helm3, mirrored, operator, new_namespace
):
    under_k3s(app, home := new_namespace())
    install(namesake := new_app(helm3))
    assert find_controller(mirrored(namesake.namespace)) is None

    release = mirrored(app.namespace)
    assert "uninstalls" in find_controller(release).if_running
    assert pause_release(caller=operator, release=release, reason="It failed.").paused
    chart = app.get("helmcharts.helm.cattle.io", "app", namespace=home)
    assert chart["metadata"]["annotations"] == {UNMANAGED: "true"}
    assert resume_release(caller=operator, release=release, reason="Fixed.").paused is False


@pytest.mark.parametrize("may_read_jobs", [True, False])
def test_k3s_is_not_paused_while_that_would_delete_its_running_job(
    app, mirrored, operator, wait_for, tmp_path, may_read_jobs
):
    under_k3s(app, app.namespace)
    running = job("helm-install-app", "forever")
    running["spec"]["backoffLimit"] = 0
    app.create(running)
    wait_for(lambda: app.objects("pods"))
    rights = (["get", "list", "patch"], ["helm.cattle.io"])
    release = mirrored(app.namespace) if may_read_jobs else restricted(app, tmp_path, *rights)

    with pytest.raises(Conflict, match="helm-install-app is still running Helm"):
        pause_release(caller=operator, release=release, reason="It loops.")
    assert "annotations" not in app.get("helmcharts.helm.cattle.io", "app")["metadata"]

    app.patch("job", "helm-install-app", {"spec": {"activeDeadlineSeconds": 1}})
    wait_for(lambda: not find_controller(release).pause_obstacle)
    assert pause_release(caller=operator, release=release, reason="It loops.").paused


def test_helmcharts_that_cannot_be_read_are_not_taken_for_absent(app, tmp_path):
    install(app)
    controller = find_controller(restricted(app, tmp_path, ["get"], ["apps"]))
    assert (controller.name, controller.paused, controller.switchable) == ("k3s", None, False)


def test_a_refused_pause_is_audited_and_says_how_to_do_it_by_hand(app, tmp_path, operator):
    under_k3s(app, app.namespace)
    release = restricted(app, tmp_path, ["get", "list"], ["helm.cattle.io"])
    with pytest.raises(Forbidden, match=f"annotate helmcharts.helm.cattle.io app {UNMANAGED}=true"):
        pause_release(caller=operator, release=release, reason="It failed.")
    assert actions() == ["release.pause_failed"]


def bundle_deployment(app, name, options):
    """As Fleet leaves it after a timeout or an immutable StatefulSet: with no release."""
    labels = {f"{FLEET}/bundle-namespace": "fleet-local", f"{FLEET}/repo-name": name}
    fields = {"metadata": {"labels": labels}, "spec": {"options": options}, "status": {}}
    app.create(
        named(f"{FLEET}/v1alpha1", "GitRepo", name, metadata={"namespace": "fleet-local"}),
        named(f"{FLEET}/v1alpha1", "BundleDeployment", name, **fields),
    )


def test_fleet_has_a_switch_only_for_a_bundle_that_names_the_release(app, mirrored):
    install(app, annotations={f"{FLEET}/bundle-id": "shop-app"})
    release = mirrored(app.namespace)
    remote = find_controller(release)
    assert (remote.name, remote.switchable, remote.paused) == ("fleet", False, None)
    assert "metadata.name=shop-app" in remote.pause_instructions

    bundle_deployment(app, "shop-app", {})
    named_so = {"helm": {"releaseName": "app"}}
    for options, matches in [
        ({"defaultNamespace": app.namespace}, False),
        (named_so, True),
        ({"namespace": "elsewhere"}, False),
        ({"namespace": app.namespace, "defaultNamespace": "elsewhere"}, True),
    ]:
        app.patch(f"bundledeployments.{FLEET}", "shop-app", {"spec": {"options": options}})
        assert find_controller(release).switchable == matches, options


def test_fleet_counts_as_paused_only_once_its_bundle_deployment_is(
    app, mirrored, operator, monkeypatch
):
    def repo():
        return app.get(f"gitrepos.{FLEET}", "app", namespace="fleet-local").get("spec") or {}

    def fleet_follows(seconds):
        paused = {"spec": {"paused": repo().get("paused")}}
        app.patch(f"bundledeployments.{FLEET}", "app", paused)

    install(app, annotations={f"{FLEET}/bundle-id": "app"})
    bundle_deployment(app, "app", {"defaultNamespace": app.namespace})
    release = mirrored(app.namespace)
    asked = {"caller": operator, "release": release, "reason": "It failed."}

    with monkeypatch.context() as patched:
        patched.setattr(pausing, "FOLLOW_SECONDS", 0)
        waiting = pause_release(**asked)
        assert (repo(), waiting.paused) == ({"paused": True}, False)
        assert "has not paused its BundleDeployment yet" in waiting.if_running
        resume_release(**asked)
        assert repo() == {}

    monkeypatch.setattr(pausing, "sleep", fleet_follows)
    assert pause_release(**asked).paused
    assert resume_release(**asked).paused is False
    assert actions() == ["release.paused", "release.resumed"] * 2


def test_fleet_names_a_release_after_its_bundle():
    assert release_name("shop-app") == "shop-app"
    assert re.fullmatch("shop-v1-2-[0-9a-f]{8}", release_name("shop-v1.2"))
    assert re.fullmatch("a{47}-[0-9a-f]{5}", release_name("a" * 54))


def test_flux_names_the_source_and_would_deploy_the_failure_again(app, mirrored, approver):
    under_flux(app, app.namespace, suspend=True)
    git = {"url": "ssh://git@git.example.invalid:22/team/deploy.git", "ref": {"branch": "prod"}}
    spec = {"path": "./apps", "sourceRef": {"kind": "GitRepository", "name": "deploy"}}
    app.create(
        named(f"{KUSTOMIZE}/v1", "Kustomization", "apps", spec=spec),
        named(f"{SOURCE}/v1", "GitRepository", "deploy", spec=git),
    )
    labels = {f"{KUSTOMIZE}/name": "apps", f"{KUSTOMIZE}/namespace": app.namespace}
    app.patch(f"helmreleases.{FLUX}", "shop", {"metadata": {"labels": labels}})
    url = "https://git.example.invalid/team/deploy"
    add_git_repository(actor=approver.actor, url=url, kind="github", token="a-token")
    release = mirrored(app.namespace)
    names = {"cluster": release.cluster.name, "namespace": app.namespace, "name": "app"}
    Fix.objects.create(plan=1, state="open", payload=b"", **names)

    assert proposed_source(approver, release) == Proposed(url, "prod", "apps/")
    assert "will deploy the failure again" in observe_controller(release).resume_warning
