"""Seeded random releases, in random states."""

import random
from dataclasses import replace

import pytest

from recovery.predict.applying import apply
from recovery.predict.changes import Change, Fate
from recovery.predict.facts import ClusterFacts
from recovery.predict.state import EndState
from releases.kube.identity import Identity
from releases.workloads import kinds
from releases.workloads.expected import from_text, to_text
from releases.workloads.judge import Condition, judge
from releases.workloads.pods import Pod
from tests.recovery.outcome.states import pods_of
from tests.releases.workloads.test_judge import (
    claim,
    custom,
    endpoints,
    named,
    service,
    snapshot_of,
    workload,
)

SEEDS = range(60)
WORST_FIRST = list(Condition)
WAITING = ["", "", "ImagePullBackOff", "CrashLoopBackOff", "ContainerCreating"]


def random_release(seed):
    """Its manifest, its live objects, and its pods."""
    rng, manifest, live, pods = random.Random(seed), [], [], []
    for name in rng.sample("abcde", rng.randint(1, 4)):
        asked, kind = rng.choice([0, 1, 3]), rng.choice(["Deployment", "StatefulSet"])
        wanted = rng.choice([asked, asked, asked, 0])
        ready = rng.choice([wanted, wanted, rng.randint(0, wanted)])
        running = workload(name, kind=kind, wanted=wanted, ready=ready)
        volumes = [{"name": "d", "persistentVolumeClaim": {"claimName": name}}] * rng.randint(0, 1)
        running["spec"]["template"]["spec"] = {"containers": [{"name": name}], "volumes": volumes}
        status = {
            "conditions": [{"type": "Ready", "status": rng.choice(["True", "True", "False"])}]
        }
        selected = rng.choice([name, name, "other"])
        others = [
            service(name, selector={"app": selected}),
            claim(name, rng.choice(["Bound", "Bound", "Pending", "Lost"])),
            named("v1", "ConfigMap", name),
            custom(status) | {"metadata": {"name": name, "namespace": "shop"}},
        ]
        others = rng.sample(others, rng.randint(0, 4))
        manifest += [running | {"spec": running["spec"] | {"replicas": asked}}, *others]
        live += [each for each in (running, *others) if rng.random() > 0.08]
        live.append(endpoints(name, ready=selected == name and (ready > 0 or rng.random() < 0.1)))
        pods += pods_of(running, count=ready)
        pods += pods_of(running, count=wanted - ready, first=ready, waiting=rng.choice(WAITING[2:]))
    return manifest, live, pods


def found_in(health):
    return {(each.identity, each.symptom, each.condition) for each in health.problems}


@pytest.mark.parametrize("seed", SEEDS)
def test_pods_and_events_add_causes_but_never_contradict_the_list(seed):
    manifest, live, pods = random_release(seed)
    cheap = snapshot_of(live, manifest)
    slim = replace(cheap, objects={it: each and each.slim() for it, each in cheap.objects.items()})
    full = replace(cheap, pods={"shop": tuple(map(Pod.of, pods))}, events={"shop": ()})
    assert judge(slim) == judge(cheap)
    assert (judge(full).condition, found_in(judge(full))) == (
        judge(slim).condition,
        found_in(judge(slim)),
    )
    assert from_text(to_text(cheap.expected)) == cheap.expected


@pytest.mark.parametrize("seed", SEEDS)
def test_reading_more_kinds_finds_more_problems_and_takes_none_back(seed):
    manifest, live, _ = random_release(seed)
    full = snapshot_of(live, manifest)
    unread = set(
        random.Random(seed).sample([kinds.CLAIM, kinds.CONFIG_MAP, ("example.com", "Database")], 2)
    )
    kept = {it: each for it, each in full.objects.items() if kinds.kind_of(it) not in unread}
    poorer, fuller = judge(replace(full, objects=kept)), judge(full)
    assert found_in(poorer) <= found_in(fuller)
    assert WORST_FIRST.index(fuller.condition) <= WORST_FIRST.index(poorer.condition)


@pytest.mark.parametrize("seed", SEEDS)
def test_applying_no_steps_changes_nothing(seed):
    manifest, live, pods = random_release(seed)
    now = replace(snapshot_of(live, manifest), pods={"shop": tuple(map(Pod.of, pods))})
    assert apply(EndState("shop", [], ClusterFacts(now)), blocked=()) == now

    # Nor does a plan that writes nothing, and for which nothing that is unready becomes ready.
    objects = {Identity.of(each): each for each in live}
    if all(Identity.of(each) in objects for each in manifest) and judge(now).condition == "serving":
        changes = [
            Change(name := Identity.of(each), Fate.UNCHANGED, objects[name], objects[name], each)
            for each in manifest
        ]
        assert judge(apply(EndState("shop", changes, ClusterFacts(now)), ())).condition == "serving"
