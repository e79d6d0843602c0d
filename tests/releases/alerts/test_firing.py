import json
import re
from datetime import timedelta

import pytest
import requests
from django.utils import timezone

from recovery.models import Plan
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import claim_spec, deployment, stateful_set
from refloat.sandbox.processes import Child, free_ports
from refloat.sandbox.realnode import debian
from releases.mirror import firing
from releases.models import Alert, Incident, Release
from tests.support.stack import status_of
from tests.web.api.conftest import LocalApi
from web.slack import commands


def message(*labels, status="firing"):
    return {"alerts": [{"status": status, "labels": {"alertname": "A", **it}} for it in labels]}


@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_a_real_alertmanager_makes_a_serving_release_need_attention(
    app4, mirrored, operator, live_server, tmp_path, wait_for
):
    install(app4, deployment("web"))
    ref, api = mirrored(app4.namespace).ref, LocalApi(operator.user)
    Release.objects.update(condition="serving")
    hook = {"url": f"{live_server.url}/api/v1/alerts/?cluster={app4.cluster.name}"}
    hook["http_config"] = {"authorization": {"credentials": api.token}}
    route = {"receiver": "refloat", "group_wait": "0s", "group_interval": "1s"}
    config = {"route": route, "receivers": [{"name": "refloat", "webhook_configs": [hook]}]}
    (tmp_path / "config").write_text(json.dumps(config))
    root, address = debian.root(("prometheus-alertmanager",)), f"127.0.0.1:{free_ports(1)[0]}"
    program = root / "usr/bin/prometheus-alertmanager"
    flags = [f"--config.file={tmp_path}/config", f"--storage.path={tmp_path}/data"]
    flags += [f"--web.listen-address={address}", "--cluster.listen-address="]
    # Debian's build reads its templates from /usr/share, so it gets one of its own.
    script = 'mount --bind "$0" /usr/share && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, root / "usr/share"]
    server = Child([*private, program, *flags], log=tmp_path / "log")
    labels = {
        "alertname": "HighErrorRate",
        "namespace": app4.namespace,
        "pod": min(app4.uids("pods")),
    }
    alert = {"labels": labels, "annotations": {"summary": "Half of all requests fail."}}

    def send(**more):
        assert requests.post(f"http://{address}/api/v2/alerts", json=[alert | more], timeout=30).ok

    try:
        wait_for(lambda: status_of(f"http://{address}/-/ready") == 200 or not server.running)
        assert server.running, server.last_words()
        send()
        (shown,) = wait_for(lambda: api.get(f"releases/{ref}/?live=false")["alerts"])
        assert (shown["name"], shown["summary"]) == ("HighErrorRate", "Half of all requests fail.")
        assert Release.objects.get().is_troubled
        send(endsAt=timezone.now().isoformat())
        wait_for(lambda: not api.get(f"releases/{ref}/?live=false")["alerts"])
    finally:
        server.kill()
    incident = api.get(f"incidents/{Incident.objects.get().pk}/")
    assert [it["state"] for it in incident["timeline"] if it["kind"] == "alert"] == [
        "firing",
        "resolved",
    ]
    assert incident["closed_at"]
    assert [it["title"] for it in incident["causes"]] == ["The alert HighErrorRate fired"]


def test_each_kind_of_label_leads_to_its_release(app4, new_app, mirrored, operator, client):
    claims = [{"metadata": {"name": "my-data"}, "spec": claim_spec("1Gi")}]
    install(app4, deployment("web"), stateful_set("main-db", volumeClaimTemplates=claims))
    other = new_app(app4.helm, name="other", namespace=app4.namespace)
    install(other, deployment("web-api"))
    here, refs = app4.namespace, {it: mirrored(app4.namespace, it).ref for it in ("app", "other")}
    pod = next(name for name in app4.uids("pods") if name.startswith("web-api"))
    expected = [
        ({"pod": pod}, "other"),
        ({"pod": "web-5d8f7c9b6d-gone1"}, "app"),
        ({"deployment": "web", "pod": pod}, "app"),
        ({"deployment": "absent", "pod": pod}, None),
        ({"persistentvolumeclaim": "my-data-main-db-0"}, "app"),
        ({"pod": "../secrets/a"}, None),
        ({"pod": pod, "severity": "none"}, None),
    ]

    sent = message(*({"namespace": here, **labels} for labels, _ in expected))
    LocalApi(operator.user).post("alerts/", sent)

    found = [each.release and each.release.name for each in Alert.objects.order_by("pk")]
    assert found == [name for _, name in expected]
    client.force_login(operator.user)
    assert (
        client.get("/find/", {"namespace": here, "pod": pod}).url == f"/releases/{refs['other']}/"
    )
    assert "The alert A is firing" in client.get(f"/releases/{refs['app']}/").content.decode()
    Alert.objects.update(last_sent_at=timezone.now() - timedelta(days=2))
    firing.expire_alerts()
    assert {each.firing for each in Release.objects.all()} == {""}


def test_an_alert_that_follows_an_upgrade_leads_back_to_the_revision_before(
    app4, mirrored, operator, client
):
    install(app4, deployment("web", "1"))
    app4.chart("2.0.0", deployment("web", "2"))
    app4.deploy("--wait")
    ref, api = mirrored(app4.namespace).ref, LocalApi(operator.user)
    api.post("alerts/", message({"namespace": app4.namespace, "deployment": "web"}))
    client.force_login(operator.user)

    shown = api.get(f"releases/{ref}/")

    assert (shown["last_good_revision"], shown["revision_to_go_back_to"]) == (2, 1)
    assert [it["title"] for it in shown["suggestions"]] == ["Go back to revision 1"]
    page = client.get(f"/releases/{ref}/?live=1").context
    assert page["leading_ways"][0].target == page["timeline"].last_good.revision.number == 1
    plan = api.post("plans/", shown["suggestions"][0]["request"] | {"reason": "x"}, expect=201)
    assert plan["firing"] == "A"
    page = client.get(f"/plans/{plan['id']}/").content.decode()
    assert re.search(r"Deployment web: <code>\S+web:2</code> → <code>\S+web:1</code>", page)
    commands._propose(operator, Release.objects.get(), back=True, reason="From Slack")
    assert Plan.objects.get(reason="From Slack").target == 1
    for unrelated in (-1, 25):
        Alert.objects.update(since=timezone.now() + timedelta(hours=unrelated))
        assert Release.objects.get().revision_to_go_back_to() == 2


def test_the_store_is_bounded_and_keeps_to_the_tokens_grants(release_row, new_caller, monkeypatch):
    release_row()
    monkeypatch.setattr(firing, "MAX_UNMATCHED", 3)
    api = LocalApi(new_caller("bot", "operator", namespace="shop").user)
    many = ({"namespace": "shop", "job": str(each)} for each in range(5))

    counts = api.post("alerts/?cluster=prod", message(*many, {"namespace": "vault"}, {}))

    assert (counts, len(api.every("alerts/"))) == ({"matched": 0, "unmatched": 5, "ignored": 2}, 3)
    api.post("alerts/?cluster=other", message(), expect=404)
    assert "alerts.0.status" in api.post("alerts/", message({}, status="?"), expect=400)["detail"]
