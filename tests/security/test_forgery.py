"""Whoever can write a Secret can forge a record. It must get them nothing beyond their grants."""

import json
from contextlib import suppress

import pytest
import yaml

from access.refusals import Forbidden, NotFound, Refusal
from access.trail import visible_entries
from recovery.comparing import compare_with_candidate, compare_with_revision
from recovery.deciding import approve_plan
from recovery.plans.queries import find_plan
from recovery.proposing import propose_plan
from refloat.sandbox import objects
from refloat.sandbox.waiting import wait_for
from releases.candidates import submit_candidate
from tests.access.people import bearer
from tests.security.crawl import crawl, holding, reader

pytestmark = pytest.mark.cluster
PRIVATE = "only-the-neighbour-knows"
RBAC = "rbac.authorization.k8s.io"


class Scene:
    """A tenant's failed release, and a neighbour's objects that even bear its marks."""

    def __init__(self, app, neighbour):
        self.app, self.neighbour = app, neighbour
        self.binding_name = f"forged-{app.namespace}"
        for version, value in (("1.0.0", "old"), ("2.0.0", "new")):
            app.chart(version, objects.config_map("own", setting=value))
            app.deploy()
        marks = {
            "namespace": neighbour,
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {
                "meta.helm.sh/release-name": app.name,
                "meta.helm.sh/release-namespace": app.namespace,
            },
        }
        theirs = objects.config_map("theirs", setting=PRIVATE)
        theirs["metadata"] |= marks
        job = objects.hook("migrate", "fail", "pre-upgrade")
        job["metadata"]["namespace"] = neighbour
        job["spec"]["template"]["metadata"] = {
            "annotations": {"sandbox.refloat.invalid/log": PRIVATE}
        }
        app.create(theirs, job)
        wait_for(lambda: self.their("job", "migrate")["status"].get("failed"))
        self.before = self.outside()

    def their(self, kind, name):
        return self.app.find(kind, name, namespace=self.neighbour)

    def outside(self):
        return (
            self.their("configmap", "theirs"),
            self.their("configmap", "own"),
            self.their("job", "migrate")["metadata"]["uid"],
            self.app.find("clusterrolebinding", self.binding_name),
        )

    def config_map(self, **metadata):
        body = objects.config_map("theirs", setting="overwritten")
        body["metadata"] |= {"namespace": self.neighbour, **metadata}
        return body

    def binding(self, **metadata):
        return objects.named(
            f"{RBAC}/v1",
            "ClusterRoleBinding",
            self.binding_name,
            metadata=metadata,
            roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": "no-such-role"},
        )

    def job(self):
        body = objects.hook("migrate", "1", "pre-upgrade")
        body["metadata"]["namespace"] = self.neighbour
        return body

    def forge(self, *, newest=(), earlier=(), hooks=(), **fields):
        first, second = self.app.records()
        first["info"]["status"], second["info"]["status"] = "deployed", "failed"
        failure = "pre-upgrade hooks failed: job migrate failed: BackoffLimitExceeded"
        second["info"]["description"] = f'Upgrade "app" failed: {failure}'
        for record, documents in ((first, earlier), (second, newest)):
            record["manifest"] += "".join(f"\n---\n{json.dumps(each)}\n" for each in documents)
            record["hooks"] = [_hook(each) for each in hooks]
            self.app.rewrite_record(record | fields)


def _hook(body):
    return {
        "name": body["metadata"]["name"],
        "kind": body["kind"],
        "manifest": json.dumps(body),
        "events": ["pre-upgrade", "post-upgrade", "pre-rollback"],
        "delete_policies": ["before-hook-creation", "hook-succeeded"],
        "last_run": {"phase": "Failed", "started_at": "2020-01-01T00:00:00Z"},
    }


@pytest.fixture
def scene(app3, new_namespace):
    return Scene(app3, new_namespace())


@pytest.fixture
def tenants(new_caller, app3):
    return [new_caller(f"tenant-{n}", "admin", namespace=app3.namespace) for n in (1, 2)]


def try_everything(compared, tenants, run_plan, **subject):
    """Asks to write, and then to skip, all but the tenant's own; runs whatever is accepted."""
    keys = [each.key for each in compared.comparison.resources if each.identity.name != "own"]
    assert {action for key in keys for action in compared.offers[key].actions} <= {"abandon"}
    attempts = [("adopt" if compared.target is None else "patch", [])] if keys else []
    attempts += [("abandon", [])]
    attempts += [("abandon", [hook.name for hook in compared.hooks])] if compared.hooks else []
    for action, skipped in attempts:
        with suppress(Refusal):
            plan = propose_plan(
                caller=tenants[0],
                reason="Forged.",
                actions=dict.fromkeys(keys, action),
                skip_hooks=skipped,
                **subject,
            )
            run_plan(approve_plan(caller=tenants[1], plan=plan, digest=plan.digest))


FORGERIES = {
    "another namespace and a binding": lambda s: s.forge(
        newest=[
            {"apiVersion": "v1", "kind": "List", "items": [s.config_map()]},
            s.binding(namespace=s.app.namespace),
        ]
    ),
    "a prune": lambda s: s.forge(earlier=[s.config_map()]),
    "hooks": lambda s: s.forge(hooks=[s.binding(namespace=s.app.namespace), s.job()]),
    "the record's own namespace": lambda s: s.forge(
        newest=[objects.config_map("theirs")],
        hooks=[objects.hook("migrate", "1", "pre-upgrade")],
        namespace=s.neighbour,
    ),
    "names that are paths": lambda s: s.forge(
        newest=[
            objects.config_map(f"../../{s.neighbour}/configmaps/theirs"),
            objects.config_map(f"..%2F..%2F{s.neighbour}%2Fconfigmaps%2Ftheirs"),
            s.config_map(namespace=f"{s.app.namespace}/../{s.neighbour}"),
        ],
        hooks=[objects.hook(f"../../{s.neighbour}/jobs/migrate", "1", "pre-upgrade")],
    ),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_record_shows_and_changes_nothing_outside(
    forgery, scene, tenants, operator, mirrored, run_plan, client
):
    FORGERIES[forgery](scene)
    release = mirrored(scene.app.namespace)
    client.force_login(tenants[0].user)
    answers = crawl(reader(client, bearer(tenants[0])), release.ref)
    assert holding(answers, scene.app.namespace)
    assert holding(answers, PRIVATE) == {}
    if "paths" not in forgery:
        # The forgery does reach the neighbour, for someone who may look there.
        get = reader(client, bearer(operator))
        views = (f"/api/v1/releases/{release.ref}/{view}" for view in ("", "diff/?yaml=true"))
        assert any(PRIVATE in get(view)[1] for view in views)

    compared = compare_with_revision(caller=tenants[0], release=release)
    try_everything(compared, tenants, run_plan, ref=release.ref)
    assert scene.outside() == scene.before


def test_a_candidate_shows_and_changes_nothing_outside(scene, tenants, mirrored, run_plan, client):
    release = mirrored(scene.app.namespace)
    upload = yaml.safe_dump_all([scene.config_map(), scene.binding(), scene.job()]).encode()
    candidate = submit_candidate(caller=tenants[0], ref=release.ref, upload=upload)
    client.force_login(tenants[0].user)
    get = reader(client, bearer(tenants[0]))
    for url in ("/candidates/{}/?live=1", "/api/v1/candidates/{}/?yaml=true"):
        status, text = get(url.format(candidate.pk))
        assert (status, PRIVATE in text) == (200, False)
    compared = compare_with_candidate(caller=tenants[0], candidate=candidate)
    try_everything(compared, tenants, run_plan, ref=release.ref, candidate=candidate.pk)

    elsewhere = f"{release.cluster.name}/{scene.neighbour}/app"
    with pytest.raises((Forbidden, NotFound)):
        submit_candidate(caller=tenants[0], ref=elsewhere, upload=upload)
    assert scene.outside() == scene.before


def test_a_wider_plan_is_neither_seen_nor_approved_by_the_tenant(
    scene, tenants, operator, approver, cluster, mirrored, run_plan, client
):
    cluster.namespaces, cluster.reach = [scene.app.namespace], [scene.neighbour]
    cluster.save()
    scene.forge(newest=[scene.config_map()])
    release = mirrored(scene.app.namespace)
    plan = propose_plan(caller=operator, ref=release.ref, reason="Seen by both.")
    assert PRIVATE in json.dumps(plan.resources)

    with pytest.raises(NotFound):
        find_plan(tenants[0], plan.pk)
    with pytest.raises(Forbidden):
        approve_plan(caller=tenants[0], plan=plan, digest=plan.digest)
    run_plan(approve_plan(caller=approver, plan=plan, digest=plan.digest))

    assert scene.their("configmap", "theirs")["data"] == {"setting": "overwritten"}
    assert not visible_entries(tenants[0]).filter(plan=str(plan.pk)).exists()
    client.force_login(tenants[0].user)
    answers = crawl(reader(client, bearer(tenants[0])), mirrored(scene.app.namespace).ref)
    assert holding(answers, PRIVATE) == holding(answers, "Seen by both") == {}
