"""Reads the steps of a script in format 1, where each had a dict of arguments.

They hold no approved state, so they go by the object's UID alone.
"""

import re

from releases.kube.identity import Json

_RENAMED = {"body": "manifest", "outcome": "summary"}
_CONDITIONAL = ("adopt", "delete_leftover", "patch", "prune", "recreate")


def upgraded_steps(steps: list[Json]) -> list[Json]:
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
