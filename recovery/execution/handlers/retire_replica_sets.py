from recovery.execution.run import Run
from recovery.recipes.labels import orphaned_from
from recovery.steps.retire_replica_sets import RetireReplicaSets
from releases.compare.writes import deletion
from releases.kube.builtin import REPLICA_SETS


def carry_out(run: Run, step: RetireReplicaSets) -> str:
    retired = [
        each["metadata"]
        for each in orphaned_from(run.client, step.identity)
        # One that was adopted and still has replicas is the new Deployment's current one.
        if not each["metadata"].get("ownerReferences") or each["spec"].get("replicas") == 0
    ]
    for metadata in retired:
        path = REPLICA_SETS.path(step.identity.namespace, metadata["name"])
        run.must(deletion(path, uid=metadata["uid"]), tolerating=(404, 409))
    names = ", ".join(each["name"] for each in retired)
    return f"Removed {names}." if retired else "None was left."
