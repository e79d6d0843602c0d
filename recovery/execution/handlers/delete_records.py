"""The end of an uninstall: without its records the release is gone, and its name is free."""

from recovery.execution.errors import StepFailed
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.steps.delete_records import DeleteRecords
from releases.compare.writes import deletion
from releases.helm.storage import OWNER_SELECTOR, Storage, split_object_name


def carry_out(run: Run, step: DeleteRecords) -> str:
    storage = Storage(run.cluster.storage_driver, run.plan.namespace)
    own = storage.path(run.plan.name, step.revision)
    # Once the last delete is sent, any other record belongs to a new installation.
    if not run.notes.get("sent"):
        if not run.must_finish:
            run.stop_if_due()
            run.note(must_finish=True)
        for number in _earlier(run, step, storage):
            _back_up_and_delete(run, step, storage.path(run.plan.name, number))
        run.record.require_current()
        run.note(sent=True)
    stored = run.client.get(own)
    if stored and stored["metadata"]["uid"] == run.plan.record_uid:
        run.must(deletion(own, uid=run.plan.record_uid), tolerating=(404, 409))
    return "The release is uninstalled."


def _earlier(run: Run, step: DeleteRecords, storage: Storage) -> list[int]:
    selector = f"{OWNER_SELECTOR},name={run.plan.name}"
    pages = run.client.pages(storage.collection_path, metadata_only=True, labelSelector=selector)
    names = (each["metadata"]["name"] for page in pages for each in page.get("items") or ())
    found = filter(None, map(split_object_name, names))
    return sorted(at for name, at in found if name == run.plan.name and at < step.revision)


def _back_up_and_delete(run: Run, step: DeleteRecords, path: str) -> None:
    for _ in ticks(RETRY_SECONDS):
        if (stored := run.client.get(path)) is None:
            return
        run.back_up(stored)
        preconditions = {key: stored["metadata"][key] for key in ("uid", "resourceVersion")}
        if run.must(deletion(path, **preconditions), tolerating=(404, 409)).status != 409:
            return
    raise StepFailed("One of the release's records keeps changing, so it could not be deleted.")
