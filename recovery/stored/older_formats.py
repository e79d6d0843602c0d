"""Reads the steps of scripts that earlier versions stored."""

import re

from releases.compare.renewal import keeps_count
from releases.kube.identity import Json

_RENAMED = {"body": "manifest", "outcome": "summary"}
_CONDITIONAL = ("adopt", "delete_leftover", "patch", "prune", "recreate")


def from_format2(steps: list[Json]) -> list[Json]:
    """A step that replaces an object had the target's document and the one before it."""
    return [_unmerged(it) if it["operation"] in ("recreate", "migrate") else it for it in steps]


def _unmerged(old: Json) -> Json:
    step = {name: value for name, value in old.items() if name != "origin"} | {"is_merged": False}
    if old["operation"] == "recreate":
        step["keeps_count"] = keeps_count(old["desired"], old["origin"])
    return step


def from_format1(steps: list[Json]) -> list[Json]:
    """Each had a dict of arguments, and no approved state: it goes by its object's UID alone."""
    uids = {
        str(each["identity"]): each["arguments"]["uid"]
        for each in steps
        if each["operation"] == "recreate"
    }
    return [_upgraded(each, uids.get(str(each["identity"]))) for each in steps]


def _upgraded(old: Json, uid_of_recreated: str | None) -> Json:
    operation = old["operation"]
    step = {_RENAMED.get(name, name): value for name, value in old["arguments"].items()}
    step.pop("protected", None)
    step |= {name: old[name] for name in ("operation", "follows_at_once", "skipped")}
    if old["identity"]:
        step |= {"identity": old["identity"], "api": old["api"]}
    if operation in _CONDITIONAL:
        step["before"] = {"uid": step.pop("uid")}
    if operation in ("label_pods", "grow_claims"):
        step["before"] = {"uid": uid_of_recreated}
    elif operation in ("open_record", "close_record"):
        step["revision"] = re.findall(r"\d+", old["description"])[0]
    elif operation == "patch":
        step["write"] = None
    elif operation == "run_hook" and old["skipped"]:
        step |= {"operation": "skip_hook", "name": old["description"].partition(" hook ")[2]}
    return step
