"""Batches of releases that real Helm broke."""

import pytest

from recovery.batches.overview import overview_of, shapes_of
from recovery.batches.planning import plan_some
from recovery.batches.queries import plans_of
from recovery.batches.running import advance
from recovery.choices.edits.edit import Edit
from recovery.deciding_batches import approve_batch
from recovery.proposing_batches import propose_batch
from refloat.sandbox.cases import CASES
from refloat.sandbox.cases.case import fail_upgrade, install
from refloat.sandbox.objects import config_map, deployment
from tests.support.api import Api


@pytest.fixture
def propose(operator, mirrored):
    def planned(apps, **choices):
        for app in apps:
            mirrored(app.namespace, app.name)
        refs = [app.id for app in apps]
        batch = propose_batch(caller=operator, releases=refs, reason="a test", **choices)
        while plan_some(batch.pk):
            pass
        batch.refresh_from_db()
        return batch

    return planned


@pytest.fixture
def carry_out(approver, run_plan):
    def run(batch):
        approve_batch(caller=approver, batch=batch, digest=batch.digest)
        while plan := plans_of(batch).filter(state="queued").first():
            run_plan(plan)
            advance(batch.pk)
        batch.refresh_from_db()
        return [plan.state for plan in plans_of(batch)]

    return run


def lock(app, value):
    return config_map(f"{app.name}-lock", value=value) | {"immutable": True}


def test_each_shape_is_shown_once_and_a_stale_plan_is_skipped(
    new_app, helm3, helm4, namespace, propose, carry_out, operator
):
    changed, alike, differing = (new_app(helm4, name=it, namespace=namespace) for it in "xyz")
    for app, value in ((changed, "2"), (alike, "2"), (differing, "other")):
        install(app, lock(app, "1"))
        fail_upgrade(app, lock(app, value), because="immutable")
    selector, invalid, healthy = (new_app(helm3) for _ in range(3))
    CASES["deployment-selector"](selector)
    CASES["unquoted-number"](invalid)
    install(healthy, config_map("fine"))

    batch = propose([changed, alike, differing, selector, invalid, healthy])
    left_out = {each.ref: each.left_out for each in overview_of(operator, batch).left_out}
    assert left_out.pop(healthy.id) == "It has no failed upgrade to finish."
    assert "needs a choice" in left_out.pop(invalid.id)
    assert not left_out
    locks, workloads = shapes_of(batch)
    assert [each.ref for each in workloads.members] == [selector.id]
    assert [each.differences for each in locks.members] == [
        [],
        [],
        ['ConfigMap z-lock, data.value: "1" becomes "other"'],
    ]

    changed.rollback(1)
    assert carry_out(batch) == ["stale", "succeeded", "succeeded", "succeeded"]
    assert batch.state == "partial"
    assert differing.get("configmap", "z-lock")["data"] == {"value": "other"}
    assert selector.ready_endpoints("web")


def test_an_edit_that_breaks_the_canary_never_reaches_the_others(
    new_app, helm4, namespace, propose, carry_out
):
    apps = [new_app(helm4, name=name, namespace=namespace) for name in "xy"]
    for app in apps:
        install(app, lock(app, "1"), deployment(f"{app.name}-web"))
        fail_upgrade(app, lock(app, "2"), deployment(f"{app.name}-web"), because="immutable")

    def with_image(image, **more):
        path = "spec.template.spec.containers[{release}-web].image"
        return propose(apps, edits=[Edit("Deployment/{release}-web", path, image)], **more)

    batch = with_image("registry.invalid/web:broken", timeout=3)
    assert carry_out(batch) == ["failed", "cancelled"]
    assert (batch.state, apps[1].statuses()) == ("failed", ["deployed", "failed"])

    assert carry_out(with_image("registry.invalid/web:3", direction="back")) == ["succeeded"] * 2
    for app in apps:
        [container] = app.get("deployment", f"{app.name}-web")["spec"]["template"]["spec"][
            "containers"
        ]
        assert container["image"] == "registry.invalid/web:3"


def test_a_batch_outlives_a_killed_worker(new_stack, new_app, helm4, namespace, wait_for):
    apps = [new_app(helm4, name=name, namespace=namespace) for name in "abc"]
    for app in apps:
        install(app, lock(app, "1"))
        fail_upgrade(app, lock(app, "2"), deployment(app.name, "slow"), because="immutable")
        app.delete("deployment", app.name)
    stack = new_stack(namespaces=[namespace], env={"REFLOAT_LEASE_SECONDS": 3})
    stack.start_all("web", "mirror")
    proposer, approver = (Api(stack.url, stack.token(role)) for role in ("operator", "approver"))
    wait_for(lambda: sum(len(it["releases"]) for it in proposer.every("failures/")) == 3, 120)
    batch = proposer.post(
        "batches/", releases=[app.id for app in apps], reason="a test", expect=201
    )
    assert (batch["state"], batch["digest"], batch["requested"]) == ("planning", "", 3)
    path = f"batches/{batch['id']}/"

    def until(condition):
        return wait_for(lambda: condition(seen := approver.get(path)) and seen, 240)

    worker = stack.start("worker")
    approver.post(f"{path}approve/", digest=until(lambda it: it["digest"])["digest"])
    until(lambda it: it["plans"][0]["state"] != "queued")
    worker.restart()
    ended = until(lambda it: it["state"] != "running")
    assert (ended["state"], ended["error"]) == ("succeeded", "")
    assert [plan["observed"] for plan in ended["plans"]] == ["serving"] * 3
    assert [app.statuses()[2:] for app in apps] == [["deployed"]] * 3
