"""Downloading a plan's backups, and letting them expire."""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from access.caller import Caller
from access.refusals import Conflict, Forbidden, NotFound
from access.roles import Role
from audit.keyring import seal
from audit.trail import SYSTEM
from recovery.models import Backup, Plan
from recovery.plans.authority import require
from recovery.plans.lifecycle import audit
from recovery.stored.backups import content_of
from releases.compare.restoring import restorable
from releases.helm.manifest import dump_yaml


def download_backup(*, caller: Caller, plan: Plan, backup_id: int) -> tuple[str, str]:
    """A file name, and unmasked YAML that `kubectl create -f` takes."""
    require(caller, Role.APPROVER, plan.cluster, plan.writes_in)
    if not caller.is_person:
        raise Forbidden("A backup may hold secrets, so a bot fetches one only for a person.")
    backup = next((each for each in plan.backups.all() if each.pk == backup_id), None)
    if backup is None:
        raise NotFound(f"Plan {plan.pk} has no such backup.")
    if backup.expired:
        raise Conflict(
            f"The backup of {backup} has expired (REFLOAT_BACKUP_RETENTION_DAYS).", code="expired"
        )
    text = dump_yaml(restorable(content_of(backup)))
    detail = {"kind": backup.kind, "namespace": backup.namespace, "name": backup.name}
    audit(plan, "backup.downloaded", actor=caller.actor, detail=detail)
    return f"plan-{plan.pk}-backup-{backup.pk}.yaml", text


def expire_backups() -> int:
    """Drops the content of the backups of plans that ended long ago, and returns how many."""
    if (days := settings.REFLOAT_BACKUP_RETENTION_DAYS) <= 0:
        return 0
    old = Backup.objects.filter(plan__finished_at__lt=timezone.now() - timedelta(days=days))
    count = 0
    for plan in Plan.objects.filter(pk__in=old.filter(expired=False).values("plan")).defer(
        "script"
    ):
        with transaction.atomic():
            dropped = plan.backups.filter(expired=False).update(expired=True, payload=seal(b""))
            if dropped:
                audit(plan, "backup.expired", actor=SYSTEM, detail={"backups": dropped})
        count += dropped
    return count
