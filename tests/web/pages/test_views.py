"""What the pages do with the database alone."""

import html
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from recovery.models import Plan, Scope
from refloat.sandbox.cases import CASES
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import config_map, hook, named
from releases.models import Cluster, Release

HTMX = {"HX-Request": "true"}


@pytest.fixture
def unreachable(db, tmp_path):
    return Cluster.objects.create(name="edge", kubeconfig=str(tmp_path / "gone"), context="edge")


def add_release(cluster, name, health="failed", **fields):
    return Release.objects.create(
        cluster=cluster, namespace="shop", name=name, health=health, revision=1, **fields
    )


def add_plan(release, **fields):
    plan = Plan.objects.create(
        cluster=release.cluster.name,
        namespace=release.namespace,
        name=release.name,
        newest=release.revision,
        script=b"",
        expires_at=timezone.now() + timedelta(hours=1),
        **fields,
    )
    Scope.objects.create(plan=plan, namespace=release.namespace, writes=True)
    return plan


def text_of(client, caller, path, status=200, **options):
    client.force_login(caller.user)
    response = client.get(path, **options)
    assert response.status_code == status
    return response.content.decode()


@pytest.mark.parametrize("path", ["/", "/plans/", "/approvals/", "/clusters/"])
def test_a_list_takes_the_same_queries_however_long_it_is(client, admin, path):
    def queries_with(numbers):
        for number in numbers:
            add_plan(add_release(Cluster.objects.create(name=f"c{number}"), f"app{number}"))
        with CaptureQueriesContext(connection) as queries:
            assert f"c{numbers[-1]}" in client.get(path).content.decode()
        return len(queries)

    client.force_login(admin.user)
    assert queries_with(range(2)) == queries_with(range(2, 30)) <= 19


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("", ["cart", "search"]),
        ("all=1", ["cart", "search", "web"]),
        ("q=web", ["web"]),
        ("namespace=shop", ["cart", "search", "web"]),
        ("q=SHOP/car", ["cart"]),
        ("q=quota", ["search"]),
        ("health=healthy", ["web"]),
        ("cause=quota&cluster=edge&namespace=shop", ["search"]),
        ("namespace=elsewhere", []),
        ("page=many&health=nonsense", []),
    ],
)
def test_triage_is_filtered_by_its_address(client, viewer, unreachable, query, names):
    add_release(unreachable, "cart", cause="immutable_field")
    add_release(unreachable, "search", cause="quota", summary="Over the quota")
    add_release(unreachable, "web", "healthy")
    client.force_login(viewer.user)
    rows = client.get(f"/?{query}").context["rows"]
    assert sorted(row["release"].name for row in rows) == names


def test_a_row_of_triage_follows_its_release_its_plan_and_the_clock(
    client, viewer, unreachable, monkeypatch
):
    now = timezone.now()
    release = add_release(unreachable, "cart", condition="down", condition_since=now)
    monkeypatch.setattr(timezone, "now", lambda: now)
    assert ">just now<" in text_of(client, viewer, "/")
    now += timedelta(minutes=5)
    assert ">5 min ago<" in text_of(client, viewer, "/")
    Release.objects.update(summary="Over the <quota>")
    assert "Over the &lt;quota&gt;" in client.get("/").text
    plan = add_plan(release)
    assert f"Plan {plan.pk} is awaiting approval" in text_of(client, viewer, "/")
    Plan.objects.update(state="running")
    assert f"Plan {plan.pk} is running" in text_of(client, viewer, "/")


def test_each_empty_state_says_what_to_do(client, new_caller, admin):
    assert "Ask an admin" in text_of(client, new_caller("newcomer"), "/")
    assert "refloat cluster add" in text_of(client, admin, "/")
    cluster = Cluster.objects.create(name="edge")
    assert "No Helm releases to show" in text_of(client, admin, "/")
    add_release(cluster, "web", "healthy")
    assert "Nothing is broken" in text_of(client, admin, "/")


def test_a_release_whose_cluster_is_down_still_shows_and_keeps_its_form(
    client, operator, new_caller, app3, mirrored, tmp_path
):
    CASES["immutable-configmap"](app3)
    path = f"/releases/{mirrored(app3.namespace).ref}/"
    Cluster.objects.update(kubeconfig=str(tmp_path / "gone"), error="Its kubeconfig is gone.")

    page = text_of(client, operator, f"{path}?live=1")
    assert "ConfigMap settings cannot change" in page
    assert "Its kubeconfig is gone." in page
    assert "The comparison with the cluster failed" in page

    tenant = new_caller("tenant", "operator", namespace=app3.namespace)
    assert "did not answer" in text_of(client, tenant, f"{path}revisions/", 503)

    response = client.post(path, {"do": "propose", "reason": "A long story", "action-a": "patch"})
    assert response.status_code == 503
    assert 'name="reason" value="A long story"' in response.content.decode()
    assert 'name="action-a" value="patch"' in response.content.decode()


def test_the_tabs_leave_out_what_is_outside_the_grants(
    client, new_caller, viewer, app3, new_namespace, mirrored
):
    foreign = config_map("theirs") | {"metadata": {"name": "theirs", "namespace": new_namespace()}}
    role = named("rbac.authorization.k8s.io/v1", "ClusterRole", f"wide-{app3.namespace}")
    install(app3, config_map("ours", mode="slow"))
    app3.chart("2.0.0", config_map("ours", mode="quick"), foreign, role)
    app3.deploy()
    path = f"/releases/{mirrored(app3.namespace).ref}/"
    tenant = new_caller("tenant", "viewer", namespace=app3.namespace)
    for tab in ("manifest/", "revisions/"):
        narrow, wide = (text_of(client, caller, path + tab) for caller in (tenant, viewer))
        assert "quick" in narrow
        assert [word in narrow for word in ("theirs", "ClusterRole")] == [False, False]
        assert [word in wide for word in ("theirs", "ClusterRole")] == [True, True]
    app3.run_helm("uninstall", "app")


def test_a_tenant_sees_a_resource_whose_api_is_no_longer_served(client, new_caller, app3, mirrored):
    CASES["removed-api-version"](app3)
    tenant = new_caller("tenant", "viewer", namespace=app3.namespace)
    path = f"/releases/{mirrored(app3.namespace).ref}/manifest/"
    assert "extensions/v1beta1" in text_of(client, tenant, path)


def test_hundreds_of_resources_and_a_huge_one_make_a_page_of_bounded_size(
    client, operator, app3, mirrored
):
    def chart(mode):
        text = "".join(f"setting{n} = {mode if n % 9 else n}\n" for n in range(8_000))
        small = (config_map(f"part-{n}", mode=mode) for n in range(200))
        return config_map("huge", text=text), *small

    app3.chart("1.0.0", *chart("slow"))
    app3.deploy()
    app3.chart("2.0.0", *chart("quick"), hook("check", "fail", "pre-upgrade"))
    app3.deploy_fails()
    path = f"/releases/{mirrored(app3.namespace).ref}/"
    page = text_of(client, operator, f"{path}?live=1&target=2")
    assert page.count('value="patch"') == 201
    assert len(page) < 1_500_000
    whole = html.unescape(re.search(r'href="([^"]+)">[\d,]+ more lines', page)[1])
    assert "setting7999 = <mark>quick</mark>" in text_of(client, operator, whole)


def test_a_refusal_is_a_page_or_for_htmx_a_notice(client, outsider, unreachable):
    add_release(unreachable, "cart")
    page = text_of(client, outsider, "/releases/edge/shop/cart/", 404)
    notice = text_of(client, outsider, "/releases/edge/shop/cart/", 404, headers=HTMX)
    assert "no such release" in page
    assert "no such release" in notice
    assert "<html" in page
    assert "<html" not in notice


@pytest.mark.parametrize("query", ["target=two", "target=-1", f"target={'9' * 40}", "seen=1.5"])
def test_a_revision_that_is_no_number_is_explained(client, viewer, unreachable, query):
    add_release(unreachable, "cart")
    assert "whole number" in text_of(client, viewer, f"/releases/edge/shop/cart/?{query}", 400)


def test_an_unknown_address_and_a_crash_have_pages_of_their_own(client, viewer, monkeypatch):
    assert "no page at this address" in text_of(client, viewer, "/nowhere/", 404)
    monkeypatch.setattr("web.pages.triage.visible_releases", None)
    client.raise_request_exception = False
    assert "Refloat hit an error" in text_of(client, viewer, "/", 500)


def test_a_refused_decision_keeps_what_was_typed(client, approver, unreachable):
    plan = add_plan(add_release(unreachable, "cart"))
    client.force_login(approver.user)
    response = client.post(plan.get_absolute_url(), {"do": "reject", "text": "word " * 900})
    assert response.status_code == 400
    assert "word " * 900 in response.content.decode()


def test_text_from_a_cluster_or_a_person_stays_text(client, approver, unreachable):
    markup = "`<img src=x>` <b>"
    release = add_release(unreachable, "cart", summary=markup, chart=markup)
    change = {"path": markup, "live": markup, "target": f"{markup}\n{markup}"}
    resource = {"kind": markup, "name": markup, "verdict": markup, "action": markup}
    plan = add_plan(
        release,
        summary=markup,
        reason=markup,
        impact={"data": [markup], "warnings": [markup]},
        resources=[resource | {"changes": [change]}],
    )
    for path in ("/", "/plans/", "/releases/edge/shop/cart/", plan.get_absolute_url()):
        page = text_of(client, approver, path)
        assert "&lt;img src=x&gt;" in page
        assert "<img src=x>" not in page
