"""A broken release as an operator meets it, and the checks that every recovery has to pass."""

import json
import threading
from contextlib import contextmanager, suppress

import pytest

from refloat.sandbox.cases import CASES
from refloat.sandbox.errors import SandboxError
from refloat.sandbox.waiting import wait_for
from tests.support.api import Api

KINDS = (
    "configmaps",
    "secrets",
    "services",
    "serviceaccounts",
    "persistentvolumeclaims",
    "deployments",
    "replicasets",
    "statefulsets",
    "daemonsets",
    "jobs",
    "pods",
    "roles",
    "rolebindings",
)


def case(name, *, helm=None):
    """Gives the test `release`, broken in this way, under each Helm that the case applies to.

    One `helm` will do for a plan that patches and creates nothing, since that is where they differ.
    """
    given = [under(name, major) for major in ([helm] if helm else CASES[name].helms)]
    return pytest.mark.parametrize("release", given, indirect=True)


def under(name, major, *more):
    return pytest.param((name, major), *more, id=f"{name}-helm{major}")


class Broken:
    """Resources are named `Kind/name`, and outside the release's namespace `Kind/name@suffix`."""

    def __init__(self, app, stack):
        self.app = app
        self.operator = Api(stack.url, stack.token("operator"))
        self.approver = Api(stack.url, stack.token("approver"))
        self.admin = Api(stack.url, stack.token("admin"))
        self.plan = None

    def shown_as(self, health, *, last_good):
        """Waits for the mirror, and returns what the API says of the release."""
        newest = self.app.records()[-1]["version"]
        return self.operator.release(
            self.app.id, health=health, revision=newest, last_good_revision=last_good
        )

    def diff(self, target):
        return self.by_name(self.operator.diff(self.app.id, target))

    def by_name(self, comparison):
        def name(resource):
            place = (resource["namespace"] or "").removeprefix(self.app.namespace).lstrip("-")
            return f"{resource['kind']}/{resource['name']}" + (f"@{place}" if place else "")

        return {name(resource): resource for resource in comparison["resources"]}

    def propose(self, target, actions=None, *, expect=201, **lists):
        """`lists` are `confirm` and `take_fields`."""
        keys = (
            {name: each["key"] for name, each in self.diff(target).items()}
            if actions or lists
            else {}
        )
        return self.operator.propose(
            self.app.id,
            target=target,
            actions={keys[name]: action for name, action in (actions or {}).items()},
            expect=expect,
            **{field: [keys[name] for name in names] for field, names in lists.items()},
        )

    def recover(self, target, actions=None, *, approver=None, **lists):
        """Proposes, has another person approve, and holds the result to the common checks."""
        revisions = [record["version"] for record in self.app.records()]
        volumes = self.volumes()
        self.plan = (approver or self.approver).run(self.propose(target, actions, **lists))

        history = self.app.history()
        new = revisions[-1] + 1
        assert [entry["revision"] for entry in history] == [*revisions, new]
        assert history[-1]["status"] == "deployed"
        assert {entry["status"] for entry in history[:-1]} <= {"superseded", "failed"}
        assert volumes.items() <= self.volumes().items()
        self.app.wait_ready()
        with suppress(TimeoutError):  # the garbage collector may still be at work
            wait_for(lambda: not self.ownerless(), 30)
        assert self.ownerless() == []
        self.shown_as("healthy", last_good=new)
        return self.plan

    def refuses(self, target, name, *actions):
        """These actions are not on offer, and asking for one anyway changes nothing."""
        diff = self.diff(target)
        assert not set(actions) & set(diff[name]["actions"])
        others = {other: "abandon" for other in diff if "abandon" in diff[other]["actions"]}
        for action in actions:
            self.refuses_plan(target, others | {name: action}, confirm=[name])

    def refuses_plan(self, target, actions=None, **lists):
        before = self.state(), self.app.records()
        refusal = self.propose(target, actions, expect=400, **lists)
        assert (self.state(), self.app.records()) == before
        assert self.operator.get("plans/", release=self.app.id)["results"] == []
        return refusal["detail"]

    def upgrades_to(self, *manifests):
        """Real Helm carries on from the recovery."""
        self.app.chart("9.0.0", *manifests)
        self.app.deploy()
        self.app.wait_ready()
        assert self.app.statuses().count("deployed") == 1

    def same_chart_does_as_foretold(self, *flags):
        """Tries the chart that broke the release once more. True if it failed again."""
        # With all its checks, since its verdict is what the plan is held to.
        self.app.flags = []
        if self.plan["will_fail_again"]:
            self.app.deploy_fails(*flags)
        else:
            self.app.deploy(*flags)
        return bool(self.plan["will_fail_again"])

    @contextmanager
    def keeping(self, *kinds):
        """The objects of these kinds are the same ones afterwards."""
        before = {kind: self.living(kind) for kind in kinds}
        assert all(before.values())
        yield
        assert {kind: self.living(kind) for kind in kinds} == before

    @contextmanager
    def untouched(self, *kinds):
        """No object of these kinds, by default of any kind, comes, goes or changes."""
        before = self.state(*kinds)
        assert before
        yield
        assert self.state(*kinds) == before

    @contextmanager
    def watching(self, *kinds):
        """Yields a list that afterwards holds every watch event of these kinds, in etcd's order."""
        watches = [Watch(self.app, kind) for kind in kinds]
        events = []
        yield events
        events += sorted((event for each in watches for event in each.finish()), key=_moment)

    def living(self, kind):
        listed = (each["metadata"] for each in self.app.objects(kind, "owner!=helm"))
        return {each["name"]: each["uid"] for each in listed if "deletionTimestamp" not in each}

    def state(self, *kinds):
        def essence(item):
            kept = ("uid", "generation", "labels", "annotations", "ownerReferences")
            return item | {"status": None, "metadata": [item["metadata"].get(key) for key in kept]}

        return {
            f"{kind}/{item['metadata']['name']}": essence(item)
            for kind in kinds or KINDS
            for item in self.app.objects(kind, "owner!=helm")
            if "deletionTimestamp" not in item["metadata"]
            and item["metadata"]["name"] != "kube-root-ca.crt"
        }

    def volumes(self):
        """By claim, the UIDs of the claim and its volume, if neither is on its way out."""
        found = {}
        for claim in self.app.objects("pvc"):
            pair = [claim["metadata"], self.app.get("pv", claim["spec"]["volumeName"])["metadata"]]
            if not any("deletionTimestamp" in each for each in pair):
                found[pair[0]["name"]] = [each["uid"] for each in pair]
        return found

    def ownerless(self):
        owners = ("deployments", "replicasets", "statefulsets", "daemonsets", "jobs")
        alive = {uid for kind in owners for uid in self.living(kind).values()}
        return [
            f"{kind}/{item['metadata']['name']}"
            for kind in ("replicasets", "pods")
            for item in self.app.objects(kind)
            if not alive & {owner["uid"] for owner in item["metadata"].get("ownerReferences", [])}
        ]


class Watch:
    def __init__(self, app, kind):
        self.app, self.kind, self.finished = app, kind, False
        listing = app.api.request("GET", app.path(kind))
        name = {"kind": listing["kind"].removesuffix("List")}
        self.events = [{"type": "ADDED", "object": name | item} for item in listing["items"]]
        version = listing["metadata"]["resourceVersion"]
        threading.Thread(target=self._follow, args=[version], daemon=True).start()

    def _follow(self, version):
        with suppress(SandboxError):
            for event in self.app.api.watch(self.app.path(self.kind), version):
                if self.finished:
                    return
                self.events.append(event)

    def finish(self):
        def versions(items):
            return {item["metadata"]["resourceVersion"] for item in items}

        wait_for(
            lambda: (
                versions(self.app.objects(self.kind)) == versions([[], *states(self.events)][-1])
            ),
            what=f"the watch on {self.kind} to catch up",
        )
        self.finished = True
        return self.events


def _moment(event):
    return int(event["object"]["metadata"]["resourceVersion"])


def states(events):
    """The objects that exist after each event."""
    existing = {}
    for event in list(events):
        uid = event["object"]["metadata"]["uid"]
        existing[uid] = event["object"]
        if event["type"] == "DELETED":
            del existing[uid]
        yield list(existing.values())


def first(events, kind, condition):
    """The position of the first event of this kind that meets the condition."""
    found = [
        position
        for position, event in enumerate(events)
        if event["object"]["kind"] == kind and condition(event["type"], event["object"])
    ]
    assert found, f"No such event among {[(e['type'], e['object']['kind']) for e in events]}"
    return found[0]


def verdicts(diff):
    return {name: resource["verdict"] for name, resource in diff.items()}


def flagged(resource):
    return {change["path"] for change in resource["changes"] if change["immutable"]}


def flagged_only_under(resource, prefix):
    paths = flagged(resource)
    return bool(paths) and all(path.startswith(prefix) for path in paths)


def container(workload):
    return workload["spec"].get("template", workload)["spec"]["containers"][0]


def tag(workload):
    return container(workload)["image"].rpartition(":")[2]


def words(answer):
    return json.dumps(answer, ensure_ascii=False)
