"""Decides which of the nine verdicts one resource gets."""

from dataclasses import replace
from itertools import chain

from releases.compare.blind import as_if_different, as_if_equal, guesses, with_given_values
from releases.compare.context import Rehearsal, Unchecked
from releases.compare.creating import deletion_refusal, judge_missing
from releases.compare.definitions import fields_to_come
from releases.compare.drift import Drift
from releases.compare.existing import Existing
from releases.compare.inventory import Entry, current_record
from releases.compare.judgement import Judgement
from releases.compare.objects import is_marked
from releases.compare.ownership import other_owner
from releases.compare.replacing import with_given
from releases.compare.result import Patch, Subject, Verdict
from releases.compare.services import extra_holders, node_ports, without_ports
from releases.compare.webhooks import after_own_webhook
from releases.compare.writes import guarded
from releases.kube.fields import Path, is_under, path_text, restored, value_at
from releases.kube.identity import Identity, Json
from releases.masking.secrets import secrets_of

_WRITABLE = (Verdict.IN_SYNC, Verdict.PATCHABLE)


def judge(rehearsal: Rehearsal, entry: Entry) -> Judgement | None:
    """None for a resource of the base alone that is gone, or no longer this release's."""
    subject, live, desired = rehearsal.context.subject, rehearsal.live, entry.desired
    if live is None and expires(subject, desired):
        return Judgement(Verdict.IN_SYNC, "It has run, and was removed as it asks to be.")
    if live is None:
        return None if desired is None else _missing(rehearsal, entry, desired)
    owned = is_marked(live, subject.name, subject.namespace)
    if desired is None:
        return _extra(rehearsal, entry, live) if owned else None
    if live["metadata"].get("deletionTimestamp"):
        held = ", ".join(live["metadata"].get("finalizers") or ()) or "its grace period"
        raise Unchecked(
            f"It is being deleted, and waits for {held}. Compare again once it is gone."
        )
    found = _blindly(rehearsal, entry, live, desired)
    return found if owned else _unowned(rehearsal, entry, live, found)


def expires(subject: Subject, desired: Json | None) -> bool:
    """Whether it is a Job that the good revision started, and that deletes itself when done."""
    good = subject.last_good
    if desired is None or good is None or subject.target.number != good.version:
        return False
    is_job = (desired["apiVersion"], desired["kind"]) == ("batch/v1", "Job")
    return is_job and value_at(desired, ("spec", "ttlSecondsAfterFinished")) is not None


def _drift(rehearsal: Rehearsal, entry: Entry, live: Json, desired: Json) -> Drift:
    shape = rehearsal.context.schemas.shape(rehearsal.writes.api.api_version, entry.identity.kind)
    return Drift(rehearsal.context, entry, live, desired, shape)


def _missing(rehearsal: Rehearsal, entry: Entry, desired: Json) -> Judgement:
    later = fields_to_come(rehearsal.context, rehearsal.writes.api, desired)
    known = restored(desired, {}, chain(*later.values()))
    absent = Judgement(Verdict.MISSING, "It is not in the cluster.")
    try:
        found = judge_missing(rehearsal, entry, known)
    except Unchecked as error:
        if (blocked := after_own_webhook(rehearsal.context, entry, str(error), absent)) is None:
            raise
        return blocked
    if found.verdict == Verdict.REJECTED:
        found = after_own_webhook(rehearsal.context, entry, found.reason, absent) or found
    return _after_definition(found, later)


def _existing(rehearsal: Rehearsal, entry: Entry, live: Json, desired: Json) -> Judgement:
    later = fields_to_come(rehearsal.context, rehearsal.writes.api, desired)
    paths = list(chain(*later.values()))
    found = _as_declared(rehearsal, entry, live, restored(desired, {}, paths))
    if paths and found.verdict in _WRITABLE:
        outcome = restored(found.outcome, desired, paths)
        found = replace(
            found,
            verdict=Verdict.PATCHABLE,
            reason="It can be changed in place once its CRD has been.",
            outcome=outcome,
            patch=Patch(guarded(rehearsal.writes.update(live, outcome), live), None, outcome),
        )
    return _after_definition(_with_given(found, desired, paths), later)


def _after_definition(found: Judgement, later: dict[Identity, list[Path]]) -> Judgement:
    notes = (
        f"{', '.join(map(path_text, paths[:5]))} cannot be checked before {name} is patched."
        for name, paths in later.items()
    )
    return replace(found, after=(*found.after, *later), unchecked=(*found.unchecked, *notes))


def _as_declared(rehearsal: Rehearsal, entry: Entry, live: Json, desired: Json) -> Judgement:
    holders = extra_holders(rehearsal.context, entry.identity, desired)
    held = [port for each in holders.values() for port in node_ports(each).values()]
    drift = _drift(rehearsal, entry, live, without_ports(desired, held))
    existing = Existing(rehearsal, drift)
    try:
        found = existing.judge()
    except Unchecked as error:
        found = Judgement(Verdict.UNKNOWN, str(error), existing.as_merged())
    if found.verdict in (Verdict.UNKNOWN, Verdict.REJECTED) and found.outcome:
        write = guarded(rehearsal.writes.update(live, found.outcome), live)
        patch = Patch(write, None, found.outcome)
        differs = Judgement(Verdict.PATCHABLE, "It differs.", found.outcome, patch=patch)
        found = after_own_webhook(rehearsal.context, entry, found.reason, differs) or found
    if found.verdict not in _WRITABLE and len(entry.recent_history) < len(entry.history):
        # What an old failure left is removed only where that is possible in place.
        recent = replace(entry, history=entry.recent_history)
        if _drift(rehearsal, recent, live, drift.desired).merged != drift.merged:
            return _as_declared(rehearsal, recent, live, desired)
    # Rehearsed without the ports, which are not free yet.
    ports = [path for path, port in node_ports(desired).items() if port in held]
    found = _with_given(found, desired, ports)
    if holders and found.verdict in _WRITABLE:
        names = ", ".join(map(str, holders))
        write = guarded(rehearsal.writes.update(live, drift.merged_with(desired)), live)
        outcome = restored(found.outcome, desired, ports)
        found = replace(
            found,
            verdict=Verdict.PATCHABLE,
            reason=f"It can be changed in place once {names} is pruned.",
            outcome=outcome,
            patch=Patch(write, None, outcome),
            helm_refusal=f"it needs a port that {names} holds, and Helm deletes last",
        )
    return replace(found, origin=lambda: drift.origin, after=(*found.after, *holders))


def _blindly(rehearsal: Rehearsal, entry: Entry, live: Json, desired: Json) -> Judgement:
    """Judges what a user supplied as if each secret value differed, so that the answer is the same
    whether or not it does."""
    context = rehearsal.context
    paths = []
    if supplied := context.blind_paths(entry):
        hidden = guesses(desired, live, context.secrets | secrets_of(objects=[live]))
        paths = [path for path in hidden if any(is_under(path, each) for each in supplied)]
    if not paths:
        return _existing(rehearsal, entry, live, desired)
    made_up = as_if_different(desired, live, paths)
    found = _existing(rehearsal, entry, live, made_up)

    def with_real_write(patch: Patch | None) -> Patch | None:
        if patch is None or patch.write is None:
            return patch
        body = with_given_values(patch.write.body, made_up, desired)
        return replace(patch, write=replace(patch.write, body=body))

    patch, forced_patch = with_real_write(found.patch), with_real_write(found.forced_patch)
    if found.verdict in _WRITABLE and not found.helm_refusal:
        found = replace(found, verdict=Verdict.PATCHABLE, reason="It can be written in place.")
    # A plan takes the way that works whatever the values are.
    elif context.is_candidate or found.verdict in (Verdict.REJECTED, Verdict.UNKNOWN):
        equal = _existing(rehearsal, entry, live, as_if_equal(desired, live, paths))
        if equal.verdict in _WRITABLE and not equal.helm_refusal:
            reason = (
                "It is accepted only if its secret values equal the live ones, which Refloat does "
                "not tell. `refloat preflight` does, with your own access to the cluster. "
                f"Otherwise: {found.reason}"
            )
            found = Judgement(Verdict.UNKNOWN, reason, found.outcome, origin=found.origin)
        else:
            found = replace(equal, outcome=restored(equal.outcome, found.outcome, paths))
        # Its write would hold the live values, not the given ones.
        patch = found.patch and replace(found.patch, write=None) if context.is_candidate else None
        forced_patch = None
    names = ", ".join(map(path_text, paths[:5])) + (" and more" if len(paths) > 5 else "")
    return replace(
        _with_given(found, desired, paths),
        blind=tuple(paths),
        patch=patch,
        forced_patch=forced_patch,
        unchecked=(
            *found.unchecked,
            f"Secret values are not compared with the live ones: {names}.",
        ),
    )


def _with_given(found: Judgement, desired: Json, paths: list[Path]) -> Judgement:
    return replace(
        found,
        replacement=with_given(found.replacement, desired, paths),
        forced_replacement=with_given(found.forced_replacement, desired, paths),
    )


def _unowned(rehearsal: Rehearsal, entry: Entry, live: Json, adopted: Judgement) -> Judgement:
    context = rehearsal.context
    owner = other_owner(context.client, context.subject, live)
    reason = "It exists without this release's ownership marks."
    if owner:
        reason = f"It exists and belongs to the release {owner}."
    # Helm checks the marks only of what is new to the release.
    current = current_record(context.subject)
    is_new = not any(past.record is current for past in entry.history)
    if adopted.verdict not in (*_WRITABLE, Verdict.CONFLICT):
        reason += f" Adopting it would not be enough: {adopted.reason}"
    return replace(
        adopted,
        verdict=Verdict.UNOWNED,
        reason=reason,
        patch=adopted.forced_patch or adopted.patch,
        forced_patch=None,
        replacement=None,
        forced_replacement=None,
        owned_by=owner,
        helm_refusal=reason if is_new or adopted.verdict not in _WRITABLE else adopted.helm_refusal,
        origin=None,
    )


def _extra(rehearsal: Rehearsal, entry: Entry, live: Json) -> Judgement:
    last = entry.history[-1]
    found = Judgement(
        Verdict.EXTRA,
        f"It is in revision {last.record.version}, but not in the target.",
        origin=_drift(rehearsal, entry, live, last.body).origin,
    )
    try:
        refusal = deletion_refusal(rehearsal, "Background")
    except Unchecked as error:
        if (blocked := after_own_webhook(rehearsal.context, entry, str(error), found)) is None:
            raise
        return blocked
    blocked = after_own_webhook(rehearsal.context, entry, refusal, found)
    return blocked or replace(found, delete_refusal=refusal)
