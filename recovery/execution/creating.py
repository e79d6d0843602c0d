"""Creating an object once, never over someone else's; and putting a backup back."""

from dataclasses import replace

from django.utils import timezone

from recovery.execution.errors import Interrupted, StepFailed, is_transient
from recovery.execution.run import RETRY_SECONDS, Run, ticks
from recovery.steps.approved import created_by
from recovery.steps.base import ObjectStep
from releases.compare.restoring import restorable
from releases.kube.client import APPLY, MERGE_PATCH, KubeError, Reply, Write
from releases.kube.fields import value_at, with_value
from releases.kube.identity import Json
from releases.kube.managed import entries_of
from releases.workloads import kinds
from releases.workloads.readiness import assess


def create_once(run: Run, step: ObjectStep, body: Json) -> None:
    """Notes the new object's `uid`, or the server's `refusal`."""
    if "uid" in run.notes:
        return None
    if (live := run.read(step.path)) is None:
        note_creating(run, step, body)
        reply = create_when_freed(run, _only_if_absent(run.comparer.creation(step.identity, body)))
        if reply.ok:
            return run.note(uid=reply.body["metadata"]["uid"], written=True)
        if reply.status != 409 or (live := run.read(step.path)) is None:
            return run.note(refusal=run.masked(reply.message))
    elif "creating_since" in run.notes and _has_manager(live, run.comparer.style.manager):
        # The reply to an earlier attempt was lost.
        return run.note(uid=live["metadata"]["uid"], written=True)
    raise Interrupted(created_by(step.identity, live))


def wait_until_served(run: Run, step: ObjectStep, body: Json) -> None:
    """A new CRD's kind is served a moment later."""
    if kinds.kind_of(step.identity) == kinds.DEFINITION:
        run.wait(lambda: assess(run.read(step.path) or body).reason)
        run.forget_discovery()


def note_creating(run: Run, step: ObjectStep, body: Json) -> None:
    """Before a create. A Job that removes itself must not be taken for one never created."""
    now, since = timezone.now().timestamp(), run.notes.get("creating_since")
    lifetime = value_at(body, ("spec", "ttlSecondsAfterFinished"))
    if since and isinstance(lifetime, int) and now - since >= lifetime:
        raise StepFailed(
            f"{step.identity} may have run and been removed while the worker was away, so it is "
            "not started again. Check, then plan again."
        )
    run.note(creating_since=since or now)


def create_refusal(run: Run, step: ObjectStep, body: Json) -> str:
    """Rehearses a create beside the object that it is to replace; empty if it would pass."""
    reply = run.client.rehearse(Write("POST", step.collection, body))
    if not reply.ok and is_transient(error := KubeError(reply.message, reply.status)):
        raise error
    return "" if reply.status == 409 or _awaits_room(reply) else reply.message


def put_back(run: Run, step: ObjectStep, backup: Json) -> str:
    """Says how it went."""
    name, body = step.identity, restorable(backup)
    outcome = f"{name} was put back from its backup"
    if kinds.kind_of(name) == kinds.JOB:
        body = with_value(body, ("spec", "suspend"), True)
        outcome += ", suspended so that it does not run again"
    if (live := run.read(step.path)) is None:
        query = {"fieldManager": "refloat"}
        reply = create_when_freed(run, Write("POST", step.collection, body, query=query))
        if not reply.ok:
            return f"{name} could not be put back from its backup. {reply.message}"
        live = reply.body
    # A create gives every field to its sender, which the next server-side apply would run into.
    if (managers := backup["metadata"].get("managedFields")) and _has_manager(live, "refloat"):
        patch = {"metadata": {"uid": live["metadata"]["uid"], "managedFields": managers}}
        run.write(Write("PATCH", step.path, patch, MERGE_PATCH))
    return f"{outcome}."


def _only_if_absent(write: Write) -> Write:
    """An apply would also change an object that has just appeared. The server ignores a
    resourceVersion when it creates, and refuses this old one when it would update."""
    if write.content_type != APPLY:
        return write
    return replace(write, body=with_value(write.body, ("metadata", "resourceVersion"), "1"))


def _has_manager(live: Json, manager: str) -> bool:
    entries = entries_of(live)
    return not entries or any(each["manager"] == manager for each in entries)


def _awaits_room(reply: Reply) -> bool:
    return any(words in reply.message for words in ("already allocated", "exceeded quota"))


def create_when_freed(run: Run, write: Write) -> Reply:
    """A deleted Service's address and ports, and a deleted object's quota, are freed late."""
    for _ in ticks(RETRY_SECONDS):
        reply = run.write(write)
        if not _awaits_room(reply):
            break
    return reply
