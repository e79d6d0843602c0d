"""After an undo, Helm would own every restored field, and its next apply would drop those that
the chart does not render. This gives each field back to the manager that had it."""

from recovery.execution.errors import StepFailed
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.steps.restore_ownership import RestoreOwnership
from releases.compare.writes import guarded
from releases.kube.client import MERGE_PATCH, Write
from releases.kube.identity import Json
from releases.kube.managed import entries_of, slot_of


def carry_out(run: Run, step: RestoreOwnership) -> str:
    for _ in ticks(RETRY_SECONDS):
        live = run.read(step.path)
        if live is None or live["metadata"]["uid"] != _written_uid(run, step):
            return "Someone else has replaced or deleted it."
        ours = {run.comparer.style.manager, "refloat"}
        # What another manager wrote after the backup stays with that manager.
        theirs = [it for it in entries_of(live) if it["manager"] not in ours]
        entries = {slot_of(it): it for it in theirs} | {
            slot_of(it): it for it in step.entries if _is_no_older(it, theirs)
        }
        body = {"metadata": {"managedFields": list(entries.values())}}
        write = guarded(Write("PATCH", step.path, body, MERGE_PATCH), live)
        if run.must(write, tolerating=(404, 409)).ok:
            return "Done."
    raise StepFailed(f"{step.identity} keeps changing, so its fields could not be given back.")


def _written_uid(run: Run, step: RestoreOwnership) -> str:
    """Of the object that an earlier step created, or else of the one that it patched."""
    rows = run.plan.steps.filter(resource_key=step.identity.key, position__lt=run.row.position)
    created = [each.notes["uid"] for each in rows if "uid" in each.notes]
    name = step.identity
    patched = run.plan.backups.filter(kind=name.kind, namespace=name.namespace, name=name.name)
    return str(created[-1] if created else patched.values_list("uid", flat=True).first())


def _is_no_older(entry: Json, current: list[Json]) -> bool:
    same = (each for each in current if slot_of(each) == slot_of(entry))
    return all(each.get("time", "") <= entry.get("time", "") for each in same)
