"""Writing to the audit trail."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from audit.chain import digest_of, reach_of, storable
from audit.checkpoint import note_committed
from audit.keys import KeyProblem, current_keys, key_id, source
from audit.models import Entry, Head, Reach


@dataclass(frozen=True)
class Actor:
    name: str
    via: str = ""
    address: str = ""


# Brackets cannot occur in a user's name, so nobody can pass for these.
SYSTEM = Actor("(refloat)")
COMMAND_LINE = Actor("(command line)")


def record(
    *,
    actor: Actor,
    action: str,
    release: str = "",
    plan: str = "",
    detail: dict[str, Any] | None = None,
) -> Entry:
    """Joins the caller's transaction, and holds the chain until that ends: lock other rows first.

    `detail["scopes"]` names the namespaces that the entry speaks of, "" for cluster-scoped.
    """
    release = str(storable(release))
    cluster, namespace = f"{release}/".split("/")[:2]
    signing_key = key_id(current_keys().signing)
    with transaction.atomic():
        head = _take_next_place(signing_key)
        entry = Entry(
            id=head.length,
            at=timezone.now(),
            actor=storable(actor.name),
            via=storable(actor.via),
            address=storable(actor.address),
            action=action,
            release=release,
            cluster=cluster,
            namespace=namespace,
            plan=str(plan),
            detail=storable(detail or {}),
            previous=head.digest,
        )
        entry.digest = digest_of(entry)
        entry.save()
        Reach.objects.bulk_create(Reach(entry=entry, namespace=name) for name in reach_of(entry))
        Head.objects.update(digest=entry.digest)
        transaction.on_commit(partial(note_committed, entry))
    return entry


def _take_next_place(signing_key: str) -> Head:
    # Writing before reading takes the lock on both databases.
    while not Head.objects.update(length=F("length") + 1):
        last = Entry.objects.first()
        length, digest = (last.pk, last.digest) if last else (0, "")
        first_head = Head(pk=1, length=length, digest=digest, key_id=signing_key)
        Head.objects.bulk_create([first_head], ignore_conflicts=True)
    head = Head.objects.get()
    if head.key_id != signing_key:
        raise KeyProblem(
            f"The audit trail was signed with another key (id {head.key_id}) than the one in "
            f"{source()}. Put that key back; nothing has been changed."
        )
    return head
