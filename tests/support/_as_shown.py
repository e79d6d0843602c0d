"""What `run_plan` checks after every plan that ran to its end: the cluster is as the plan's page
showed it. It reads the page's own rows and the cluster, not what the worker concluded."""

import re
from contextlib import suppress

import yaml

from recovery.stored.script import Script
from releases.helm.manifest import documents_in
from releases.helm.storage import OWNER_SELECTOR, Storage
from releases.kube.builtin import PODS
from releases.kube.client import KubeError
from releases.kube.fields import Named, leaves, value_at
from releases.kube.quantity import same_amount
from releases.masking.hiding import HIDDEN
from releases.models import Cluster

# An autoscaler or a controller may set these at any time.
MOVING = (("spec", "replicas"), ("metadata", "annotations", "deployment.kubernetes.io/revision"))
ROLLING = ("ReplicaSet", "StatefulSet", "DaemonSet")


def pods_of(plan):
    """Names by UID, of the workloads' pods that the plan could name when it was proposed."""
    proposed = plan.created_at.strftime("%Y-%m-%dT%H:%M:%SZ")
    with suppress(KubeError, Cluster.DoesNotExist):
        client = Cluster.objects.get(name=plan.cluster).connect()
        return {
            each["uid"]: each["name"]
            for each in (pod["metadata"] for pod in client.items(PODS.collection(plan.namespace)))
            if value_at(each, ("ownerReferences", 0, "kind")) in ROLLING
            if "deletionTimestamp" not in each and each["creationTimestamp"] < proposed
        }
    return {}


def check_as_shown(plan, pods_before):
    cluster = Cluster.objects.get(name=plan.cluster)
    assert [it for it in plan.outcome["deviations"] if not it.startswith("The plan said")] == []
    _check_objects(plan, cluster.connect())
    _check_pods(plan, pods_before)
    if plan.revision and plan.direction != "uninstall":
        _check_record(plan, cluster)


def _check_objects(plan, client):
    objects = Script.unsealed(bytes(plan.script)).shown.objects
    paths = {each.identity.key: each.api.path_of(each.identity) for each in objects}
    for resource in (each for each in plan.resources if each["key"] in paths):
        name, live = f"{resource['kind']} {resource['name']}", client.get(paths[resource["key"]])
        if resource["action"] == "prune":
            assert live is None or "deletionTimestamp" in live["metadata"], name
            continue
        if live is None and resource["kind"] == "Job":
            continue
        for change in (each for each in resource["changes"] if each["applied"]):
            path = tuple(Named(**it) if isinstance(it, dict) else it for it in change["steps"])
            if change["target"] is None and resource["kind"] != "Service" and path not in MOVING:
                assert not value_at(live, path), (name, change["path"])
            for leaf in leaves(change["target"]):
                _check_value(name, live, (*path, *leaf), value_at(change["target"], leaf))
        created = plan.steps.filter(resource_key=resource["key"]).exclude(manifest="")
        for body in (yaml.safe_load(each.manifest) for each in created):
            for path in leaves(body):
                _check_value(name, live, path, value_at(body, path))


def _check_value(name, live, path, shown):
    if shown and HIDDEN[:-1] not in str(shown) and path not in MOVING:
        found = value_at(live, path)
        assert found == shown or same_amount(found, shown), (name, path)


def _check_pods(plan, before):
    now = pods_of(plan)
    announced = set(re.findall(r"[\w.-]*\w", " ".join(plan.impact["restarts"])))
    gone = {name for uid, name in before.items() if uid not in now}
    is_scaled = any(" is scaled to " in it for each in plan.impact.values() for it in each)
    assert is_scaled or gone <= announced, f"Not announced: {gone - announced}"


def _check_record(plan, cluster):
    """No other revision's chart and values explain more of the manifest than the recorded ones."""
    storage = Storage(cluster.storage_driver, plan.namespace)
    selector = f"{OWNER_SELECTOR},name={plan.name}"
    records = {}
    for stored in cluster.connect().items(storage.collection_path, labelSelector=selector):
        with suppress(ValueError):
            records[storage.record_of(stored).version] = storage.record_of(stored)
    new = records.pop(plan.revision)
    if rendering := plan.choices.get("rendering"):
        assert new.chart_version == rendering["version"]
    elif plan.target in records:
        # An abandoned resource keeps its old document, which the plan says.
        target = records[plan.target]
        assert new.raw["chart"] == target.raw["chart"]
        assert new.values == target.values
    elif plan.choices.get("undo") and records:
        bodies = [each.body for each in documents_in(new.manifest)]

        def explained(record):
            return sum(each.body in bodies for each in documents_in(record.manifest))

        earlier = [each for each in records.values() if each.version < plan.newest] or [new]
        sources = [
            it for it in earlier if (it.chart_version, it.values) == (new.chart_version, new.values)
        ]
        assert max(map(explained, sources)) == max(map(explained, earlier))
