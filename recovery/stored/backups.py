"""Copies of the objects that a plan patches or deletes."""

import json

from audit.keyring import seal, unseal
from recovery.models import Backup, Plan
from releases.kube.identity import Json


def back_up(plan: Plan, live: Json, *, keep_earlier: bool = False) -> None:
    metadata = live["metadata"]
    store = plan.backups.get_or_create if keep_earlier else plan.backups.update_or_create
    store(
        uid=metadata["uid"],
        defaults={
            "kind": live["kind"],
            "namespace": metadata.get("namespace", ""),
            "name": metadata["name"],
            "payload": seal(json.dumps(live).encode()),
        },
    )


def backed_up(plan: Plan, uid: str) -> Json | None:
    backup = plan.backups.filter(uid=uid, expired=False).first()
    return content_of(backup) if backup else None


def content_of(backup: Backup) -> Json:
    content: Json = json.loads(unseal(bytes(backup.payload)))
    return content
