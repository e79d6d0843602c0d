"""A plan that an earlier release stored still finishes."""

import json
import zlib
from pathlib import Path

import pytest
from django.utils import timezone

from audit.keyring import seal
from recovery.models import Plan
from releases.compare.restoring import stable_state
from releases.kube.identity import Identity
from tests.recovery.released_plans.scenario import break_release, uids

# The one that the Service had then.
ADDRESS = "127.96.130.200"


@pytest.fixture(params=[("2ee2cba", 1), ("11b4fa1", 2)], ids=lambda each: each[0])
def queued(release, request):
    """The released script and steps, moved to this test's namespace and objects."""
    app, (commit, format) = release.app, request.param
    break_release(app)
    plan = release.approve(release.propose(skip_hooks=["check"]))
    text = Path(__file__).with_name(f"{commit}.json").read_text()
    text = text.replace("the-namespace", app.namespace)
    text = text.replace(ADDRESS, app.get("service", "web")["spec"]["clusterIP"])
    now = uids(app)
    for name, uid in json.loads(text)["uids"].items():
        text = text.replace(uid, now[name])
    stored = json.loads(text)
    script = stored["script"]
    assert script["format"] == format
    # Helm dates each template, so this run's chart is not byte for byte the stored one.
    script["target"]["chart"] = app.records()[-1]["chart"]
    sealed = seal(zlib.compress(json.dumps(script).encode()))
    choices = {it: plan.choices[it] for it in ("actions", "confirm", "take_fields", "skip_hooks")}
    Plan.objects.update(script=sealed, digest=script["digest"], timeout=None, choices=choices)
    plan.steps.all().delete()
    for row, step in zip(stored["rows"], script["steps"], strict=True):
        key = Identity(**step["identity"]).key if step["identity"] else ""
        plan.steps.create(**row, resource_key=key)
    return plan


@pytest.mark.parametrize("state", ["queued", "running"])
def test_it_finishes(release, queued, after_write, state):
    def die():
        raise SystemExit

    if state == "running":
        after_write("DELETE", "/deployments/", die)
        with pytest.raises(SystemExit):
            release.run(queued)
        # That release did not note its record's UID.
        Plan.objects.update(record_uid="", lease_until=timezone.now())

    assert (release.run(queued).state, queued.error) == ("succeeded", "")
    assert {each.verdict for each in release.survey().comparison.resources} == {"in_sync"}
    assert release.app.statuses() == ["superseded", "failed", "deployed"]
    phases = {it["name"]: it["last_run"]["phase"] for it in release.app.records()[-1]["hooks"]}
    assert phases == {"check": "", "notify": "Succeeded"}


def test_it_still_goes_stale(release, queued):
    release.app.patch("configmap", "settings", {"data": {"by": "hand"}})

    assert release.run(queued).state == "stale"
    assert queued.stale_changes[0].startswith("ConfigMap settings")


def test_the_state_that_its_premises_digest_keeps_its_released_form():
    metadata = {"name": "a", "uid": "1", "generation": 2, "annotations": {"x": "1", "y": "2"}}
    live = {"apiVersion": "v1", "kind": "A", "metadata": metadata, "status": {}}
    rendered = {"metadata": {"annotations": {"x": "", "z": ""}}}

    assert stable_state(live | {"spec": {"replicas": 1, "b": 2}}, rendered, None) == {
        "apiVersion": "v1",
        "kind": "A",
        "metadata": {"name": "a", "annotations": {"x": "1", "z": None}},
        "spec": {"b": 2},
    }
