"""Writing to the audit trail."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone

from audit.chain import digest_of, other_namespaces, storable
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

    `detail["scopes"]` names the namespaces that the entry is about, "" for cluster-scoped.
    """
    release = str(storable(release))
    cluster, namespace = f"{release}/".split("/")[:2]
    with transaction.atomic():
        head = _locked_head()
        entry = Entry(
            id=head.length + 1,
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
        Reach.objects.bulk_create(
            Reach(entry=entry, namespace=name) for name in other_namespaces(entry)
        )
        Head.objects.update(length=entry.pk, digest=entry.digest)
        transaction.on_commit(partial(note_committed, entry))
    return entry


def _locked_head() -> Head:
    while not (head := Head.objects.select_for_update().first()):
        last = Entry.objects.first()
        length, digest = (last.pk, last.digest) if last else (0, "")
        first_head = Head(pk=1, length=length, digest=digest, key_id=key_id(current_keys().signing))
        Head.objects.bulk_create([first_head], ignore_conflicts=True)
    # Read under the lock, which a rotation holds while it changes the key.
    keys = current_keys()
    if head.key_id != key_id(keys.signing):
        if head.key_id in map(key_id, keys.old_signing):
            raise KeyProblem(
                "The signing key has changed. Run `refloat key rotate --signing` to finish that."
            )
        raise KeyProblem(
            f"The audit trail was signed with another key (id {head.key_id}) than the one in "
            f"{source()}. Put that key back; nothing has been changed."
        )
    return head
