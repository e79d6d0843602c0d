"""Where the failure changed nothing, going back writes one revision and touches no object."""

import pytest

from refloat.sandbox.cases import hooks, resources, storage, workloads
from refloat.sandbox.objects import claim, config_map, deployment
from tests.recovery.cases.broken import under, verdicts

# The Helm, the health shown beforehand, and a later chart that changes what the failed one
# tried to. Other tests have these cases under both Helms.
NOTHING_TO_UNDO = {
    "daemonset-selector": (3, "failed", [workloads.agent("app", "2")]),
    "duplicate-env": (4, "failed", [workloads.web_with_env(("MODE", "quick"), ("ZONE", "west"))]),
    "forced-rollback-loop": (4, "looping", storage.claim_and_config("level: debug")),
    "immutable-configmap": (3, "failed", resources.frozen_settings("slow", "2")),
    "pvc-malformed-class": (4, "failed", [claim("data", "1Gi", storageClassName="standard")]),
    "pvc-storage-class": (3, "failed", storage.web_on_disk("standard", "2")),
    "rollback-resource-not-found": (3, "failed", [config_map("legacy", mode="newer")]),
    "statefulset-claim-size": (4, "failed", [workloads.db_with_disks("1Gi", "2")]),
    "strategy-recreate": (4, "failed", [deployment("web", "2")]),
    "stuck-uninstalling": (3, "stuck", hooks.drained_web("2")),
    "unquoted-number": (4, "failed", resources.with_pin("5678")),
}


@pytest.mark.parametrize(
    ("release", "health", "later"),
    [under(name, *row) for name, row in NOTHING_TO_UNDO.items()]
    # Here the next upgrade merges a list, which each Helm does in its own way.
    + [under("duplicate-env", 3, *NOTHING_TO_UNDO["duplicate-env"][1:])],
    indirect=["release"],
)
def test_going_back_only_mends_the_record(release, health, later):
    release.shown_as(health, last_good=1)
    assert set(verdicts(release.diff(1)).values()) == {"in_sync"}
    # A failed hook's Job is no part of the release, and may be cleared away.
    kinds = ("configmaps", "secrets", "pvc", "deployments", "statefulsets", "daemonsets")
    pods = release.app.uids("pods", "!job-name")
    with release.untouched(*kinds):
        release.recover(1)
    assert release.app.uids("pods", "!job-name") == pods
    records = release.app.records()
    assert records[-1]["manifest"] == records[0]["manifest"]
    release.upgrades_to(*later)
