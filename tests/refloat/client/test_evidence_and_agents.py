import asyncio
import json
import re
import shlex
from dataclasses import replace

import pytest
from mcp import Client, StdioServerParameters

from access.refusals import Forbidden
from audit.models import Entry
from recovery.models import Plan
from recovery.proposing_batches import propose_batch
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.node.logs import LOG
from refloat.sandbox.objects import config_map, deployment
from releases.acknowledging import acknowledge
from releases.models import Incident
from tests.recovery.desk import BLOCKER


def test_the_terminal_has_the_evidence_and_commands_to_paste(refloat, app3, mirrored):
    web = deployment("web", "{{ .Values.tag }}")
    web["spec"]["template"]["metadata"]["annotations"] = {LOG: "listening"}
    app3.chart("1.0.0", web, config_map("settings", port="80"))
    app3.deploy("--set", "tag=v1")
    app3.wait_ready()
    app3.chart("2.0.0", web, config_map("settings", port=80))
    app3.deploy_fails("--set", "tag=v2")
    app3.wait_ready()
    mirrored(app3.namespace)

    shown = refloat("show", "app").stdout

    assert 'tag: "v1" → "v2"' in shown
    assert "Running" in refloat("pods", "app").stdout
    assert refloat("logs", "app").stdout == "listening\n"
    commands = [shlex.split(it)[1:] for it in shown.splitlines() if "refloat propose" in it]
    proposed = [refloat(*each).stdout for each in commands]
    assert sorted(Plan.objects.values_list("target", flat=True)) == [1, 2]
    assert not any("apiVersion" in each for each in proposed)
    assert "--quote ConfigMap/settings data.port" in shown
    assert ("brings back what revision 2 tried" in shown, "An edit" in shown) == (True, False)


def test_the_terminal_says_who_has_it_and_what_was_rejected(
    refloat, reviewer, app4, mirrored, operator
):
    install(app4, BLOCKER[0])
    fail_upgrade(app4, BLOCKER[1], because="immutable")
    mirrored(app4.namespace)
    acknowledge(caller=operator, incident=Incident.objects.get(), note="Looking")
    back = ("propose", "app", "--back", "--reason", "x", "-o", "name")
    reviewer("reject", refloat(*back).stdout.strip(), "--reason", "Not at night")

    again = refloat(*back).stdout.strip()

    assert re.search(r"operator took it \w+ ago. Looking", reviewer("show", "app").stdout)
    assert "Not at night" in reviewer("show", again).stdout


def test_the_terminal_asks_for_a_choice_only_once_helm_has_ended(refloat, app4, mirrored):
    app4.chart("1.0.0", config_map("settings", port={"a": "map"}))
    app4.deploy_fails()
    mirrored(app4.namespace)
    assert "you have to choose" in refloat("show", "app").stdout

    [record] = app4.records()
    app4.rewrite_record(record | {"info": record["info"] | {"status": "pending-install"}})

    assert mirrored(app4.namespace).health == "in_progress"
    assert "you have to choose" not in refloat("show", "app").stdout


def test_the_log_of_a_healthy_pod_says_that_the_failing_one_has_none(
    refloat, app4, mirrored, wait_for
):
    app4.chart("1.0.0", deployment("web"), deployment("db", "broken"))
    app4.deploy()
    wait_for(lambda: "ImagePullBackOff" in app4.kubectl("get", "pods"))
    app4.kubectl("rollout", "status", "deployment/web")
    mirrored(app4.namespace)

    assert re.match(r"Pod db-\S+ has no log yet.*\nPod web-", refloat("logs", "app").stderr)


def test_a_models_client_proposes_and_can_do_no_more(terminal, admin, app4, mirrored):
    app4.chart("1.0.0", config_map("settings", mode="{{ .Values.mode }}"))
    app4.deploy("--set", "mode=fast")
    ref = mirrored(app4.namespace).ref
    program = StdioServerParameters(
        command="refloat", args=["mcp"], env=terminal(admin).environment
    )

    async def talk():
        async with Client(program) as client:
            tools = (await client.list_tools()).tools

            def propose(mode):
                asked = {
                    "release": "app",
                    "reason": "Slower",
                    "request": {"values": {"mode": mode}},
                }
                return client.call_tool("propose_plan", asked)

            listed = await client.call_tool("list_releases", {"search": "app"})
            return tools, listed, await propose("slow"), await propose("{{ .Values }}")

    tools, listed, proposed, revealing = asyncio.run(talk())

    assert [it.name for it in tools if not it.annotations.read_only_hint] == ["propose_plan"]
    assert json.loads(listed.content[0].text)["results"][0]["id"] == ref
    plan = json.loads(proposed.content[0].text)
    assert (plan["state"], plan["may"]["break_glass"]) == ("proposed", False)
    assert Entry.objects.get(action="plan.proposed").via == plan["via"] == "mcp"
    assert (revealing.is_error, "approver role" in revealing.content[0].text) == (True, True)


def test_an_agent_proposes_no_batch(admin, release_row):
    with pytest.raises(Forbidden, match="no batch"):
        propose_batch(
            caller=replace(admin, is_agent=True), releases=[release_row().ref], reason="x"
        )
