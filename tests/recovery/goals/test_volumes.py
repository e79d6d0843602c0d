"""Ways in which a plan could make Kubernetes delete a volume."""

import pytest

from access.refusals import BadInput
from recovery.choices.edits.edit import Edit
from recovery.recipes.volumes import loss_from_patching
from refloat.sandbox.cases.case import install
from refloat.sandbox.objects import claim, config_map, named, stateful_set
from tests.recovery.desk import BLOCKER, descriptions
from tests.recovery.storage import database


def owned_by(owner, obj):
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": [reference]}}


def test_what_owns_a_claim_is_not_pruned_nor_uninstalled(release, propose):
    app, names = release.app, ("direct", "indirect", "plain")
    release.breaks([*map(config_map, names), BLOCKER[0]], [BLOCKER[1]])
    direct, indirect = (app.get("configmap", name) for name in names[:2])
    [between] = app.create(owned_by(indirect, stateful_set("db", replicas=0)))
    app.create(owned_by(direct, claim("one", "1Mi")), owned_by(between, claim("two", "1Mi")))

    for fields in ({}, {"goal": "uninstall", "confirm": ["uninstall"]}):
        actions = {each["name"]: each["action"] for each in propose(release, **fields).resources}
        assert [actions[name] for name in names] == ["abandon", "abandon", "prune"]
    with pytest.raises(BadInput, match="it owns claims"):
        propose(release, actions={"ConfigMap/direct": "prune"})


def test_an_edit_cannot_hand_a_claim_to_the_garbage_collector(release, propose):
    install(release.app, claim("data", "1Mi"))
    absent = {"apiVersion": "v1", "kind": "ConfigMap", "name": "absent", "uid": "1"}
    edit = Edit("PersistentVolumeClaim/data", "metadata.ownerReferences", [absent])

    with pytest.raises(BadInput, match="gives it an owner"):
        propose(release, edits=[edit], actions={edit.resource: "patch"})


def test_a_hook_whose_volumes_would_go_with_it_is_never_deleted(release, propose):
    app, [db] = release.app, database()
    db["metadata"]["annotations"] = {
        "helm.sh/hook": "pre-delete",
        "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
    }
    install(app, config_map("settings"), db)
    uninstall = {"goal": "uninstall", "confirm": ["uninstall"]}
    assert not any("Delete the hook" in it for it in descriptions(propose(release, **uninstall)))

    app.create(db)
    with pytest.raises(BadInput, match="its volumes would go with it"):
        propose(release, **uninstall)


def test_a_hook_that_comes_to_own_a_claim_is_neither_cleaned_up_nor_replaced(
    release, propose, after_write
):
    app, db = release.app, config_map("db")
    db["metadata"]["annotations"] = {
        "helm.sh/hook": "pre-rollback",
        "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
    }
    release.breaks([BLOCKER[0], db], [BLOCKER[1]])
    after_write(
        "POST",
        "/configmaps",
        lambda: app.create(owned_by(app.get("configmap", "db"), claim("data", "1Mi"))),
    )

    plan = release.recover(1)

    assert any("it owns claims" in step.result for step in plan.steps.all())
    assert app.find("configmap", "db")
    with pytest.raises(BadInput, match="would delete ConfigMap db, and it owns claims"):
        release.propose(1)


def volume(policy, phase, uid="a"):
    spec = {"persistentVolumeReclaimPolicy": policy, "claimRef": {"name": "data", "uid": uid}}
    return named("v1", "PersistentVolume", "disk", spec=spec, status={"phase": phase})


@pytest.mark.parametrize(
    ("live", "after", "destroys"),
    [
        (volume("Retain", "Released"), volume("Delete", "Released"), True),
        (volume("Delete", "Bound"), volume("Delete", "Bound", uid="b"), True),
        (volume("Retain", "Bound"), volume("Delete", "Bound"), False),
        (volume("Delete", "Released"), volume("Retain", "Released"), False),
    ],
)
def test_a_patch_to_a_volume(live, after, destroys):
    assert bool(loss_from_patching(live, after)) == destroys
