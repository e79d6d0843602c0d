"""The slash commands that propose an edit, a deploy, an undo, an uninstall and a move of data."""

import json
import re
from contextlib import suppress
from typing import Any

from access.caller import Caller
from access.refusals import BadInput
from recovery.choices.available import OTHER_FIELDS
from recovery.choices.edits.edit import Edit
from recovery.goals.uninstall import Uninstall
from recovery.models import Plan
from recovery.planning.confirming import NeedsConfirmation
from recovery.plans.queries import find_plan
from recovery.proposing import propose_plan
from recovery.steps.actions import Action
from releases.candidates import find_candidate
from releases.helm.given_values import UnreadableValues, given_values
from releases.models import Release

EDIT_USAGE = "edit RELEASE KIND/NAME PATH VALUE REASON"
SET_USAGE = "set RELEASE KEY=VALUE REASON"
VERSION_USAGE = "version RELEASE VERSION REASON"
MIGRATE_USAGE = "migrate RELEASE KIND/NAME NAME REASON"

# Slack turns typed quotes into typographic ones.
_QUOTES = str.maketrans("“”", '""')
_EDIT = re.compile(r'(\S+)\s+(\S+)\s+("(?:[^"\\]|\\.)*"|`[^`]*`|\S+)(?:\s+(.*))?', re.DOTALL)
_SET = re.compile(r'([^\s=]+="[^"]*"|`[^`]*=[^`]*`|[^\s=]+=\S*)(?:\s+(.*))?', re.DOTALL)
_CONFIRMED = re.compile(rf"{OTHER_FIELDS}\s+")


def propose_edit(caller: Caller, release: Release, text: str) -> Plan:
    if not (match := _EDIT.fullmatch(text.translate(_QUOTES).strip())):
        raise BadInput(f"Write it as: {EDIT_USAGE}")
    resource, path, value = (each.strip("`") for each in match.groups()[:3])
    edits = [Edit(resource, path, _value(value))]
    reason = match[4] or ""
    confirmed = _CONFIRMED.match(reason)
    try:
        return propose_plan(
            caller=caller,
            ref=release.ref,
            target=_target(release),
            edits=edits,
            confirm=[OTHER_FIELDS] if confirmed else [],
            reason=reason[confirmed.end() if confirmed else 0 :],
        )
    except NeedsConfirmation as refusal:
        if OTHER_FIELDS not in dict(refusal.confirmations):
            raise
        raise BadInput(
            f"{refusal.detail} To confirm, write {OTHER_FIELDS} before REASON."
        ) from None


def propose_values(caller: Caller, release: Release, text: str) -> Plan:
    if not (match := _SET.fullmatch(text.translate(_QUOTES).strip())):
        raise BadInput(f"Write it as: {SET_USAGE}")
    flag = match[1].strip("`")
    try:
        # Quotes make text of a value, as --set-string does.
        quoted = re.fullmatch(r'([^="]+)="(.*)"', flag, re.DOTALL)
        text = "" if quoted is None else re.sub(r"[,{\\]", r"\\\g<0>", quoted[2])
        values = (
            given_values(set_string=[f"{quoted[1]}={text}"])
            if quoted
            else given_values(sets=[flag])
        )
    except UnreadableValues as error:
        raise BadInput(str(error)) from None
    return propose_plan(
        caller=caller,
        ref=release.ref,
        target=_target(release),
        values=values,
        exact_integers=True,
        reason=match[2] or "",
    )


def propose_version(caller: Caller, release: Release, text: str) -> Plan:
    version, reason = (*text.split(maxsplit=1), "", "")[:2]
    if not (version := version.strip("`")):
        raise BadInput(f"Write it as: {VERSION_USAGE}")
    return propose_plan(
        caller=caller,
        ref=release.ref,
        target=_target(release),
        chart_version=version,
        reason=reason,
    )


def propose_migrate(caller: Caller, release: Release, text: str) -> Plan:
    resource, name, reason = (*text.split(maxsplit=2), "", "", "")[:3]
    resource = resource.strip("`")
    if not (expected := resource.partition("/")[2]):
        raise BadInput(f"Write it as: {MIGRATE_USAGE}")
    if name != expected:
        raise BadInput(
            "Whatever uses the data is down while it is copied. To confirm, type the name again: "
            f"migrate {release.ref} {resource} {expected} REASON"
        )
    return propose_plan(
        caller=caller,
        ref=release.ref,
        target=_target(release),
        actions={resource: Action.MIGRATE},
        confirm=[resource],
        reason=reason,
    )


def propose_deploy(caller: Caller, candidate_id: str, reason: str) -> Plan:
    upload = find_candidate(caller, candidate_id)
    return propose_plan(
        caller=caller, ref=upload.ref, goal="deploy", candidate=upload.pk, reason=reason
    )


def propose_undo(caller: Caller, plan_id: str, reason: str) -> Plan:
    plan = find_plan(caller, plan_id)
    return propose_plan(caller=caller, ref=plan.ref, goal="undo", undo=plan.pk, reason=reason)


def propose_uninstall(caller: Caller, release: Release, text: str) -> Plan:
    name, reason = (*text.split(maxsplit=1), "", "")[:2]
    if name != release.name:
        raise BadInput(
            f"To confirm, type its name again: uninstall {release.ref} {release.name} REASON"
        )
    goal = Uninstall.name
    return propose_plan(caller=caller, ref=release.ref, goal=goal, confirm=[goal], reason=reason)


def _target(release: Release) -> int | None:
    return None if release.status == "deployed" else release.revision_to_finish()


def _value(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text
