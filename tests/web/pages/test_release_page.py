"""What the release's page does with refusals, lost evidence and outages, without a browser."""

import re

from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import config_map, deployment, service
from releases.diagnosis.cause import Cause
from releases.incidents import open_incident, remember_causes
from releases.models import Release
from tests.security.crawl import Markup


def frozen(mode):
    return config_map("settings", mode=mode) | {"immutable": True}


def fields_of(response, *ticked):
    """What a browser would send, once the boxes with these names are ticked."""
    sent = {}
    for tag, it in Markup(response.content.decode()).elements:
        is_choice = it.get("type") in ("checkbox", "radio")
        if tag == "input" and (not is_choice or "checked" in it or it["name"] in ticked):
            sent.setdefault(it["name"], []).append(it.get("value") or "")
    return sent


def test_a_danger_is_confirmed_with_a_checkbox_that_outlives_another_refusal(
    client, operator, app3, mirrored
):
    install(app3, frozen("slow"), deployment("web"), service("web"))
    fail_upgrade(app3, frozen("quick"), service("web"), because="immutable")
    path = f"/releases/{mirrored(app3.namespace).ref}/"
    client.force_login(operator.user)
    assert fields_of(client.get(f"{path}?live=1"))["target"] == ["1"], "The safe way opens first."
    form = fields_of(client.get(f"{path}?live=1&target=2")) | {"reason": "It is retired."}

    refused = client.post(path, form)
    text = refused.content.decode()
    assert refused.status_code == 400
    assert re.search("I accept this risk.*Service web", text)
    assert "(key " not in text

    refused = client.post(path, fields_of(refused, "confirm") | {"timeout": "soon"})
    assert "whole number of seconds" in refused.content.decode()

    proposed = client.post(path, fields_of(refused) | {"timeout": " 90 "}, follow=True)
    plan = proposed.context["plan"]
    assert (plan.reason, plan.timeout) == ("It is retired.", 90)


def test_a_cause_stays_on_the_page_after_its_evidence_is_gone(client, viewer, app3, mirrored):
    install(app3, frozen("slow"))
    fail_upgrade(app3, frozen("quick"), because="immutable")
    release = mirrored(app3.namespace)
    titles = [f"Deployment web ran out of memory, after {n} restarts" for n in (3, 4)]
    for title in titles:
        remember_causes(release, [Cause("not_ready", title, "", "")])
    client.force_login(viewer.user)

    page = client.get(f"/releases/{release.ref}/?live=1")

    now, *earlier = (each.title for each in page.context["causes"])
    assert earlier == titles[1:]
    assert page.content.decode().count("Seen earlier in this incident") == 1
    assert now in [each["title"] for each in open_incident(release).causes]


def test_a_wrong_value_leads_with_its_fix_and_a_viewer_gets_no_link_that_would_refuse(
    client, operator, viewer, app3, mirrored
):
    install(app3, config_map("settings", port="80"))
    fail_upgrade(app3, config_map("settings", port=8080), because="string")
    path = f"/releases/{mirrored(app3.namespace).ref}/?live=1"
    client.force_login(operator.user)

    page = client.get(path).context

    [fix], (_, back, *_) = page["leading_ways"], page["other_ways"]
    assert (fix.detail, back.target) == ("Quote data.port of ConfigMap settings.", 1)
    assert [it.way for it in page["other_ways"]] == ["finish", "back", "deploy", "uninstall"]
    assert {client.get(it.url).status_code for it in page["ways"] if it.url} == {200}
    client.force_login(viewer.user)
    assert [it.way for it in client.get(path).context["ways"]] == ["finish", "back"]


def test_only_a_value_that_worked_is_offered_back_and_a_new_label_stays_folded(
    client, operator, app4, mirrored
):
    labelled = config_map("labelled") | {
        "metadata": {"name": "labelled", "labels": {"v": "{{ .Values.v }}"}}
    }
    app4.chart("1.0.0", labelled, frozen("{{ .Values.v }}"))
    app4.deploy("--set", "v=first")
    app4.deploy_fails("--set", "v=second")
    path = f"/releases/{mirrored(app4.namespace).ref}/"
    client.force_login(operator.user)
    assert "Set it back" in client.get(path).text
    app4.patch("configmap", "labelled", {"metadata": {"labels": {"v": "second"}}})
    [card] = client.get(f"{path}?target=1&live=1").context["cards"]
    assert (card.state, card.is_open) == ("patchable", False)

    app4.deploy("--set", "v=first")
    mirrored(app4.namespace)

    page = client.get(path).text
    assert ("second" in page, "Set it back" in page) == (True, False)


def test_nothing_is_green_while_the_stored_condition_lags_behind_an_outage(
    client, viewer, app3, mirrored
):
    install(app3, deployment("web"), service("web"))
    path = f"/releases/{mirrored(app3.namespace).ref}/"
    Release.objects.update(condition="serving")
    app3.delete("service", "web")
    client.force_login(viewer.user)

    page = client.get(f"{path}?live=1")
    sent = {"outage": fields_of(page)["outage"]}
    poll = client.get(path, sent, headers={"HX-Request": "true", "HX-Target": "history"})

    assert [it.way for it in page.context["leading_ways"]] == ["reapply"]
    assert "Predicted afterwards:</span> <strong>serving." in page.text
    for answer in (page, poll):
        text = answer.content.decode().partition('id="recovery"')[0]
        assert "Down</span>" in text
        assert not re.search(r'class="[^"]*\bgood"', text.replace("icon-good", ""))
