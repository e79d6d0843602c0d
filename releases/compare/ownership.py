"""Writes that change who owns an object or its fields, and no value."""

from releases.compare.objects import RELEASE_NAME, with_preconditions
from releases.kube.client import MERGE_PATCH, Write
from releases.kube.identity import Json
from releases.kube.managers import entries_of, holders, is_own, union, without

DEFAULT_MANAGER = "helm"


def manager_of(live: Json) -> str | None:
    """The deploying program's name: it is whoever stamped the ownership marks."""
    stampers = sorted(holders(live, RELEASE_NAME), key=lambda each: each.operation)
    names = (each.manager for each in stampers)
    return next((it for it in names if not it.startswith(("kubectl", "before-first-apply"))), None)


def folding_write(path: str, live: Json, manager: str) -> Write | None:
    """A repair leaves an Update entry beside the manager's Apply entry, and the next apply would
    conflict with it. This makes them one."""
    entries = entries_of(live)
    if not any(is_own(each, manager, "Update") for each in entries):
        return None
    own = [it for it in entries if is_own(it, manager, "Update") or is_own(it, manager, "Apply")]
    fields: Json = {}
    for entry in own:
        fields = union(fields, entry.get("fieldsV1") or {})
    folded = {**own[-1], "operation": "Apply", "fieldsV1": fields}
    return _setting(path, live, [*(each for each in entries if each not in own), folded])


def handing_write(path: str, live: Json, applied: Json, manager: str) -> Write | None:
    """Gives the manager what a forced apply, whose dry-run answered `applied`, would give it.
    The other managers keep the fields that the chart does not render."""
    own = next(each for each in entries_of(applied) if is_own(each, manager, "Apply"))
    others = [each for each in entries_of(live) if not is_own(each, manager, "Apply")]
    left = [{**it, "fieldsV1": without(it.get("fieldsV1") or {}, own["fieldsV1"])} for it in others]
    if left == others and len(others) < len(entries_of(live)):
        return None
    return _setting(path, live, [*(each for each in left if each["fieldsV1"]), own])


def _setting(path: str, live: Json, entries: list[Json]) -> Write:
    patch = {"metadata": {"managedFields": entries}}
    return Write(
        "PATCH", path, with_preconditions(patch, live, "uid", "resourceVersion"), MERGE_PATCH
    )
